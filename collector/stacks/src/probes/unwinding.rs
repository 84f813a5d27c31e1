//! Tells the libraries whose exceptions may pass through a program's functions.

use std::path::Path;

use object::{Object, ObjectSymbol};

use crate::open::{Parsed, open_regular, parse, path_of};

/// C++ calls the first two, and LuaJIT and Rust the last.
const UNWINDERS: [&str; 3] = ["__cxa_throw", "__cxa_begin_catch", "_Unwind_RaiseException"];
const OPERATOR_NEW: &str = "_Znwm";

/// Whether this library throws or catches exceptions. `None` if it is no ELF file that can be read.
/// The C++ runtime and allocators, which define `operator new`, do so only for other C++ code.
pub fn library_unwinds(path: &Path) -> Option<bool> {
    let unwinds = |elf: &Parsed<'_>| {
        let has = |names: &[&str], is_import: bool| {
            let mut symbols = elf.dynamic_symbols().filter(|it| it.is_undefined() == is_import);
            symbols.any(|it| it.name().is_ok_and(|name| names.contains(&name)))
        };
        Some(has(&UNWINDERS, true) && !has(&[OPERATOR_NEW], false))
    };
    parse(&path_of(&open_regular(path)?), unwinds)
}
