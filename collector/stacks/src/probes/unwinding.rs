//! Tells the libraries whose exceptions may pass through a program's functions, and the files that
//! may load such a library later.

use std::path::Path;

use object::{Object, ObjectSymbol};

use crate::open::{Parsed, open_regular, parse, path_of};

/// C++ calls the first two, and LuaJIT and Rust the last.
const UNWINDERS: [&str; 3] = ["__cxa_throw", "__cxa_begin_catch", "_Unwind_RaiseException"];
const OPERATOR_NEW: &str = "_Znwm";
const LOADERS: [&str; 2] = ["dlopen", "dlmopen"];

/// What the dynamic symbols of a program or a library show.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Unwinding {
    /// The C++ runtime and allocators, which define `operator new`, do so only for other C++ code.
    pub throws_or_catches: bool,
    pub loads_plugins: bool,
}

impl Unwinding {
    /// `None` if it is no ELF file that can be read.
    pub fn read(path: &Path) -> Option<Self> {
        parse(&path_of(&open_regular(path)?), |elf| Some(Self::of(elf)))
    }

    pub(super) fn of(elf: &Parsed<'_>) -> Self {
        let has = |names: &[&str], is_import: bool| {
            let mut symbols = elf.dynamic_symbols().filter(|it| it.is_undefined() == is_import);
            symbols.any(|it| it.name().is_ok_and(|name| names.contains(&name)))
        };
        Self {
            throws_or_catches: has(&UNWINDERS, true) && !has(&[OPERATOR_NEW], false),
            loads_plugins: has(&LOADERS, true),
        }
    }
}
