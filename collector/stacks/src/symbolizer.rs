//! Names for places.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use blazesym::symbolize::source::{self, Source};
use blazesym::symbolize::{self, CodeInfo, Input, Sym};
use rustc_hash::FxHashMap;

use crate::binary::{Binary, Elf};
use crate::jit::{JIT, JitCode, JitMap};
use crate::kallsyms::KernelSymbols;
use crate::named_code::{NamedCode, NamedLine};
use crate::space::{Code, Place};

/// The module of the kernel's own code.
pub const KERNEL: &str = "[kernel]";
const UNKNOWN: &str = "[unknown]";
/// A longer name is cut. Templates can demangle to megabytes.
const MAX_NAME_BYTES: usize = 2048;
/// Where the frame pointers of a thread end, if they are all there.
#[rustfmt::skip]
const ROOT_FUNCTIONS: [&str; 13] = [
    "clone", "clone3", "__clone", "__clone3",
    "_start", "__libc_start_main", "__libc_start_call_main", "libc_start_main_stage2", "main",
    "start_thread", "thread_start", "_dl_start_user", "runtime.goexit.abi0",
];
/// A stripped C library does not name the functions that start threads.
const C_LIBRARIES: [&str; 4] = ["libc.so", "libc-2.", "libpthread", "ld-musl"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CodeKind {
    User,
    Kernel,
    Jit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Named {
    /// The name of the file, without the directory.
    pub module: String,
    pub kind: CodeKind,
    /// The function, and then each one that was inlined into the one before. Never empty.
    pub frames: Vec<FrameName>,
    /// False if the one frame is called `module+0xoffset`. Generated code may get a name later.
    pub has_name: bool,
    /// In the module, as `addr2line` takes it. In the kernel it counts from `_stext`, and so does
    /// not tell where that was loaded. 0 if not known.
    pub address: u64,
    /// That of the module. Empty if not known.
    pub build_id: Vec<u8>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FrameName {
    pub function: String,
    /// Empty if not known.
    pub file: String,
    /// 0 if not known.
    pub line: u32,
}

impl Named {
    /// Whether a chain of frame pointers that ends here is whole.
    pub fn is_root(&self) -> bool {
        ROOT_FUNCTIONS.contains(&self.frames[0].function.as_str())
            || (!self.has_name && C_LIBRARIES.iter().any(|name| self.module.starts_with(name)))
    }

    fn by_runtime(code: &NamedCode, line: u32) -> Self {
        let mut named = Self::new(&shortened(&code.module), CodeKind::Jit, Some(&code.function), 0);
        (named.frames[0].file, named.frames[0].line) = (shortened(&code.file), line);
        named
    }

    fn new(module: &str, kind: CodeKind, function: Option<&str>, offset: u64) -> Self {
        let has_name = function.is_some();
        let function = function.map_or_else(|| format!("{module}+{offset:#x}"), shortened);
        let frames = vec![FrameName { function, ..FrameName::default() }];
        Self { module: module.to_owned(), kind, frames, has_name, address: 0, build_id: Vec::new() }
    }
}

/// It reads each file when that is first needed, and stays on the thread that made it.
pub struct Symbolizer {
    kernel: Option<KernelSymbols>,
    binaries: FxHashMap<u64, (Weak<Binary>, ElfNames)>,
    jit_maps: FxHashMap<u64, (Weak<JitCode>, JitMap)>,
}

impl Symbolizer {
    /// `kallsyms` is `/proc/kallsyms`, or a copy from the boot that was recorded.
    pub fn new(kallsyms: Option<&Path>) -> Self {
        let (binaries, jit_maps) = Default::default();
        Self { kernel: kallsyms.map(KernelSymbols::open), binaries, jit_maps }
    }

    /// What runtimes have written about their code is read again when it is next needed.
    pub fn expect_new_code(&mut self) {
        self.jit_maps.values_mut().for_each(|(_, map)| map.is_stale = true);
    }

    /// Replaces each place in generated code by the function that was there at that time, if its
    /// runtime has told.
    pub fn date_generated_code(&mut self, places: &mut [Place], time_ns: u64) {
        for place in places {
            if let Code::Jit(code) = &place.code
                && let Some((named, line)) = self.name_generated(code, place.offset, time_ns)
            {
                *place = Place::named(&named, line);
            }
        }
    }

    fn name_generated(
        &mut self,
        code: &Arc<JitCode>,
        address: u64,
        time_ns: u64,
    ) -> Option<NamedLine> {
        let new = || (Arc::downgrade(code), JitMap::new());
        self.jit_maps.entry(code.id).or_insert_with(new).1.name(code, address, time_ns)
    }

    /// Each call looks the place up anew, so remember the result by [`Place::key`].
    pub fn name(&mut self, place: &Place) -> Named {
        let offset = place.offset;
        match &place.code {
            Code::Kernel => {
                let symbol = self.kernel.as_mut().and_then(|symbols| symbols.find(offset));
                let module = symbol.and_then(|symbol| symbol.module).unwrap_or(KERNEL);
                let named =
                    Named::new(module, CodeKind::Kernel, symbol.map(|symbol| symbol.name), offset);
                let text_start = self.kernel.as_ref().and_then(KernelSymbols::text_start);
                match text_start.filter(|_| named.has_name && named.module == KERNEL) {
                    Some(start) => Named { address: offset.wrapping_sub(start), ..named },
                    None => named,
                }
            }
            Code::Binary(binary) => self.name_in_binary(binary, offset),
            Code::Jit(code) => match self.name_generated(code, offset, 0) {
                Some((named, line)) => Named::by_runtime(&named, line),
                None => Named { address: offset, ..Named::new(JIT, CodeKind::Jit, None, offset) },
            },
            Code::Named(named) => Named::by_runtime(named, offset as u32),
            Code::Unmapped => Named::new(UNKNOWN, CodeKind::User, Some(UNKNOWN), 0),
        }
    }

    /// The same for many places. The kernel prints its names on another thread while debug files
    /// are read on this one: each takes longer than a short recording.
    pub fn name_all(&mut self, places: &[&Place]) -> Vec<Named> {
        let is_in_kernel = |place: &Place| matches!(place.code, Code::Kernel);
        let highest =
            places.iter().filter(|place| is_in_kernel(place)).map(|place| place.offset).max();
        let mut kernel = self.kernel.take();
        let in_user_code: Vec<Option<Named>> = std::thread::scope(|scope| {
            if let Some((symbols, address)) = kernel.as_mut().zip(highest)
                && !symbols.has_read_past(address)
            {
                // Without the thread, they are read below.
                let _ = std::thread::Builder::new()
                    .spawn_scoped(scope, move || symbols.read_past(address));
            }
            places.iter().map(|place| (!is_in_kernel(place)).then(|| self.name(place))).collect()
        });
        self.kernel = kernel;
        let all = in_user_code.into_iter().zip(places);
        all.map(|(named, place)| named.unwrap_or_else(|| self.name(place))).collect()
    }

    /// Frees what was read of files that no place or process refers to any more.
    pub fn forget_unused(&mut self) {
        self.binaries.retain(|_, (binary, _)| binary.strong_count() > 0);
        self.jit_maps.retain(|_, (code, _)| code.strong_count() > 0);
    }

    fn name_in_binary(&mut self, binary: &Arc<Binary>, offset: u64) -> Named {
        let unnamed = |offset| Named::new(&binary.name, CodeKind::User, None, offset);
        let elf = binary.elf.as_ref();
        let Some((elf, address)) =
            elf.and_then(|elf| Some((elf, elf.address_from_offset(offset)?)))
        else {
            return unnamed(offset);
        };
        let new = || (Arc::downgrade(binary), ElfNames::new(elf, true));
        let (_, names) = self.binaries.entry(binary.id).or_insert_with(new);
        let named = match elf.is_intact().then(|| names.frames(address)).flatten() {
            Some(frames) => Named { frames, has_name: true, ..unnamed(0) },
            // The start of its function keeps the samples of one nameless function together.
            None => {
                let start = elf.unwind_table().and_then(|table| table.function_start(address));
                unnamed(start.unwrap_or(address))
            }
        };
        Named { address, build_id: elf.build_id().to_vec(), ..named }
    }
}

/// blazesym, for one binary. It tells files apart by path, and ours are those of descriptors.
pub(crate) struct ElfNames {
    symbolizer: symbolize::Symbolizer,
    /// The best first. One that cannot be read is dropped.
    sources: Vec<Source<'static>>,
}

impl ElfNames {
    pub fn new(elf: &Elf, with_dwarf: bool) -> Self {
        let source = |path: &PathBuf, debug_syms| {
            Source::Elf(source::Elf { debug_syms, ..source::Elf::new(path) })
        };
        let paths: Vec<PathBuf> = elf.symbol_paths();
        let dwarf = with_dwarf.then(|| Some(source(&elf.dwarf_path()?, true))).flatten();
        let sources = dwarf.into_iter().chain(paths.iter().map(|path| source(path, false)));
        let builder =
            symbolize::Symbolizer::builder().enable_auto_reload(false).enable_demangling(false);
        Self { symbolizer: builder.build(), sources: sources.collect() }
    }

    pub fn frames(&mut self, address: u64) -> Option<Vec<FrameName>> {
        let mut index = 0;
        while let Some(source) = self.sources.get(index) {
            let look_up = || {
                let found =
                    self.symbolizer.symbolize_single(source, Input::VirtOffset(address)).ok()?;
                Some(found.as_sym().filter(|symbol| surely_covers(symbol)).map(frames_of))
            };
            // Debug information that trips up its reader must not end the recording.
            match catch_unwind(AssertUnwindSafe(look_up)) {
                Ok(Some(Some(frames))) => return Some(frames),
                Ok(Some(None)) => index += 1,
                Ok(None) | Err(_) => drop(self.sources.remove(index)),
            }
        }
        None
    }
}

/// blazesym stretches a symbol without a size up to the next one.
fn surely_covers(symbol: &Sym<'_>) -> bool {
    !symbol.name.is_empty()
        && (symbol.size.is_some() || symbol.code_info.is_some() || symbol.offset == 0)
}

fn frames_of(symbol: &Sym<'_>) -> Vec<FrameName> {
    let frame = |function: &str, source: Option<&CodeInfo<'_>>| FrameName {
        // glibc gives the functions that it calls itself a second name.
        function: shortened(&demangled(function.strip_prefix("__GI_").unwrap_or(function))),
        file: source
            .map(|source| shortened(&source.to_path().to_string_lossy()))
            .unwrap_or_default(),
        line: source.and_then(|source| source.line).unwrap_or(0),
    };
    let inlined = symbol.inlined.iter().filter(|inlined| !inlined.name.is_empty());
    std::iter::once(frame(&symbol.name, symbol.code_info.as_deref()))
        .chain(inlined.map(|inlined| frame(&inlined.name, inlined.code_info.as_ref())))
        .collect()
}

/// blazesym would take the C functions `f` and `d` for the mangled types `float` and `double`.
fn demangled(name: &str) -> String {
    let rust = || Some(format!("{:#}", rustc_demangle::try_demangle(name).ok()?));
    let cpp = || cpp_demangle::Symbol::new(name).ok()?.demangle().ok();
    let demangled = name.starts_with('_').then(|| rust().or_else(cpp));
    demangled.flatten().unwrap_or_else(|| name.to_owned())
}

fn shortened(name: &str) -> String {
    name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_owned()
}
