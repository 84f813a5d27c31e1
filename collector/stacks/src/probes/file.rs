//! A program or a library that is to be probed.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use object::{Architecture, Object, ObjectSection, ObjectSegment, ObjectSymbol};
use rustc_hash::FxHashMap;

use super::frames::Frames;
use super::functions::{self, ProbedFunction};
use super::unwinding::Unwinding;
use super::usdt::{self, UsdtProbe};
use crate::debug_file;
use crate::open::{Parsed, open_regular, parse, path_of};

/// A program with a symbol that begins with one of these may switch stacks or read return addresses:
/// for exceptions, coroutines, signals, or the collector of OCaml, Haskell, Lisp, Erlang or a JIT.
const STACK_READERS: &str = "__gxx_personality __cxa_throw _Unwind_ unw_ makecontext swapcontext setcontext \
    make_fcontext sigaltstack coroutine_transfer co_switch aco_ __morestack luaJIT_ caml_ hs_init \
    call_into_lisp enif_ mono_ jl_";
/// These versions of Linux make a system call in a return probe, for which a seccomp filter kills the process.
const KERNELS_WITH_FILTERED_RETURN: [&str; 3] = ["6.11.", "6.12.", "6.13."];
/// No compiler makes a larger function.
const MAX_FUNCTION_BYTES: u64 = 16 << 20;

pub struct ProbeFile {
    pub file: File,
    /// By address, those of a separate debug file too.
    pub functions: Vec<ProbedFunction>,
    pub probes: Vec<UsdtProbe>,
    /// It has a full symbol table, or a debug file has.
    pub has_all_symbols: bool,
    pub is_x86: bool,
    /// Its Go code keeps no register for the goroutine.
    pub has_old_go: bool,
    /// It is a whole program, in which nothing shows that return addresses are ever looked at.
    pub allows_return_probes: bool,
    /// It calls `dlopen`.
    pub loads_plugins: bool,
    /// The names of the libraries that it was linked with.
    pub libraries: Vec<PathBuf>,
    pub(super) frames: Frames,
    /// What the function at an address calls, as far as that was needed.
    pub(super) callees: RefCell<FxHashMap<u64, Vec<u64>>>,
    /// The sections of stubs that jump into libraries.
    pub(super) stubs: Vec<Range<u64>>,
    /// Addresses, and the offset in the file of the first.
    segments: Vec<(Range<u64>, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProbeFileError {
    NotReadable,
    NotElf,
    OtherArchitecture,
}

impl ProbeFile {
    /// `way` leads to the file that is called `path` under `root`, where its debug file may be too.
    pub fn open(way: &Path, path: &Path, root: &Path) -> Result<Self, ProbeFileError> {
        let file = open_regular(way).ok_or(ProbeFileError::NotReadable)?;
        let read = |elf: &Parsed<'_>| {
            let native = if cfg!(target_arch = "aarch64") {
                Architecture::Aarch64
            } else {
                Architecture::X86_64
            };
            Some(match elf.architecture() == native {
                true => Ok(Self::new(file.try_clone().ok()?, elf, path, root)),
                false => Err(ProbeFileError::OtherArchitecture),
            })
        };
        parse(&path_of(&file), read).unwrap_or(Err(ProbeFileError::NotElf))
    }

    fn new(file: File, elf: &Parsed<'_>, path: &Path, root: &Path) -> Self {
        let go = functions::has_recent_go(elf);
        let mut functions = functions::from_symbols(elf, go.is_some());
        let mut has_all_symbols = elf.symbol_table().is_some();
        if !has_all_symbols {
            let debug_file = debug_file::find(elf, path, root);
            let of_debug_file =
                debug_file.as_ref().and_then(|it| it.tables_path()).and_then(|path| {
                    parse(&path, |debug| Some(functions::from_symbols(debug, go.is_some())))
                });
            let more = of_debug_file
                .or_else(|| functions::from_go_table(elf).filter(|_| go == Some(true)));
            has_all_symbols = more.is_some();
            functions.extend(more.into_iter().flatten());
        }
        let frames = Frames::new(elf).unwrap_or_default();
        for function in functions.iter_mut().filter(|it| it.addresses.is_empty()) {
            let start = function.addresses.start;
            function.addresses =
                frames.extent_at(start).filter(|it| it.start == start).unwrap_or(start..start);
        }
        functions.sort_by(|a, b| (a.addresses.start, &a.name).cmp(&(b.addresses.start, &b.name)));
        functions.dedup_by(|a, b| (a.addresses.start, &a.name) == (b.addresses.start, &b.name));

        let symbols = elf.symbols().chain(elf.dynamic_symbols()).filter_map(|it| it.name().ok());
        let is_library =
            path.file_name().is_some_and(|name| name.to_string_lossy().contains(".so"));
        let readers: Vec<&str> = STACK_READERS.split(' ').collect();
        let reads_stack = |name: &str| readers.iter().any(|it| name.starts_with(it));
        let (kernel, is_x86) =
            (rustix::system::uname(), elf.architecture() == Architecture::X86_64);
        let allows_return_probes = is_x86
            && elf.section_by_name(".interp").is_some()
            && !is_library
            && go.is_none()
            && elf.section_by_name(".gcc_except_table").is_none()
            && !symbols.chain(functions.iter().map(|it| it.symbol.as_str())).any(reads_stack)
            && !KERNELS_WITH_FILTERED_RETURN
                .iter()
                .any(|it| kernel.release().to_bytes().starts_with(it.as_bytes()));
        let stubs = elf
            .sections()
            .filter(|it| it.name().is_ok_and(|name| name.starts_with(".plt") || name == ".iplt"));
        let segment = |it: object::Segment<'_, '_, _>| {
            let (offset, len_bytes) = it.file_range();
            (it.address()..it.address().saturating_add(len_bytes), offset)
        };
        let libraries = elf.import_libraries().into_iter().flatten().flatten();
        Self {
            file,
            functions,
            probes: usdt::probes(elf),
            has_all_symbols,
            is_x86,
            has_old_go: go == Some(false),
            allows_return_probes,
            loads_plugins: Unwinding::of(elf).loads_plugins,
            libraries: libraries.map(|it| OsStr::from_bytes(it.name()).into()).collect(),
            frames,
            callees: RefCell::default(),
            stubs: stubs.map(|it| it.address()..it.address().saturating_add(it.size())).collect(),
            segments: elf.segments().map(segment).collect(),
        }
    }

    /// Where an address is in the file, which is how a uprobe names it.
    pub fn offset_of(&self, address: u64) -> Option<u64> {
        let (addresses, offset) = self.segments.iter().find(|(it, _)| it.contains(&address))?;
        offset.checked_add(address - addresses.start)
    }

    /// The function around an address, with or without a symbol.
    pub(super) fn extent_at(&self, address: u64) -> Option<Range<u64>> {
        let after = self.functions.partition_point(|it| it.addresses.start <= address);
        let named = self.functions[..after].last().filter(|it| it.addresses.contains(&address));
        named.map(|it| it.addresses.clone()).or_else(|| self.frames.extent_at(address))
    }

    pub(super) fn read(&self, addresses: &Range<u64>) -> Option<Vec<u8>> {
        let len_bytes = addresses
            .end
            .checked_sub(addresses.start)
            .filter(|it| (1..=MAX_FUNCTION_BYTES).contains(it))?;
        let mut bytes = vec![0; len_bytes as usize];
        self.file.read_exact_at(&mut bytes, self.offset_of(addresses.start)?).ok()?;
        Some(bytes)
    }
}
