//! One program or library, with its debug file.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use object::{Object, ObjectSegment};

use crate::copy::SparseCopy;
use crate::jvm::TableSymbols;
use crate::kept_file::{KeptFile, Use};
use crate::open::{parse, path_of};
use crate::python_layout::{self, Build};
use crate::unwind_table::UnwindTable;
use crate::{debug_file, mini_debug};

/// The code at an entry point calls what never returns within this many bytes.
const ENTRY_BYTES: u64 = 96;

pub(crate) struct Binary {
    pub id: u64,
    /// The file's name, without the directory.
    pub name: String,
    /// `None` if the file was not found, or is no ELF file.
    pub elf: Option<Elf>,
}

impl Binary {
    pub fn new(id: u64, path: &Path, elf: Option<Elf>) -> Self {
        let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
        Self { id, name, elf }
    }
}

/// An address here is one that the linker chose: the file's own, before it is loaded anywhere.
pub(crate) struct Elf {
    file: KeptFile,
    /// Offsets in the file, and the address of the first. lld leaves the two apart.
    segments: Vec<(Range<u64>, u64)>,
    entry: u64,
    build_id: Vec<u8>,
    debug_file: Option<KeptFile>,
    unwind_table: OnceLock<Option<UnwindTable>>,
    mini_debug: OnceLock<Option<SparseCopy>>,
    pub python: Option<Build>,
    pub jvm: Option<TableSymbols>,
}

impl Elf {
    /// `file` is what was at `path` under `root`, and `ways` may lead to it later.
    pub fn new(file: File, path: &Path, root: &Path, ways: Vec<PathBuf>, how: Use) -> Option<Self> {
        let elf = parse(&path_of(&file), |parsed| {
            let segments = parsed.segments().map(|segment| {
                let (offset, len_bytes) = segment.file_range();
                (offset..offset.saturating_add(len_bytes), segment.address())
            });
            Some(Self {
                segments: segments.collect(),
                entry: parsed.entry(),
                build_id: parsed.build_id().ok().flatten().unwrap_or_default().to_vec(),
                debug_file: debug_file::find(parsed, path, root),
                unwind_table: OnceLock::new(),
                mini_debug: OnceLock::new(),
                python: python_layout::is_candidate(parsed, path)
                    .then(|| Build::find(parsed))
                    .flatten(),
                jvm: path.ends_with("libjvm.so").then(|| TableSymbols::find(parsed)).flatten(),
                file: KeptFile::new(&file, path, ways)?,
            })
        })?;
        elf.file.secure(Some(file), how);
        elf.secure(how);
        Some(elf)
    }

    pub fn build_id(&self) -> &[u8] {
        &self.build_id
    }

    /// Any file has the empty id. perf pads a short one with zeros.
    pub fn has_build_id(&self, wanted: &[u8]) -> bool {
        let padding = wanted.strip_prefix(&self.build_id[..]);
        wanted.is_empty() || padding.is_some_and(|padding| padding.iter().all(|&byte| byte == 0))
    }

    pub fn secure(&self, how: Use) {
        self.files().for_each(|file| file.secure(None, how));
    }

    pub fn is_held_open(&self) -> bool {
        self.files().any(KeptFile::is_held_open)
    }

    pub fn is_intact(&self) -> bool {
        self.files().all(KeptFile::is_intact)
    }

    /// Where symbols can be read, the best first.
    pub fn symbol_paths(&self) -> Vec<PathBuf> {
        let unpack = || mini_debug::unpack(&self.file.tables_path()?);
        let packed = self.mini_debug.get_or_init(unpack).iter().map(|copy| path_of(&copy.file));
        self.files().rev().filter_map(KeptFile::tables_path).chain(packed).collect()
    }

    pub fn dwarf_path(&self) -> Option<PathBuf> {
        self.files().rev().find_map(KeptFile::dwarf_path)
    }

    fn files(&self) -> impl DoubleEndedIterator<Item = &KeptFile> {
        std::iter::once(&self.file).chain(&self.debug_file)
    }

    pub fn address_from_offset(&self, offset: u64) -> Option<u64> {
        let (offsets, address) =
            self.segments.iter().find(|segment| segment.0.contains(&offset))?;
        address.checked_add(offset - offsets.start)
    }

    pub fn offset_from_address(&self, address: u64) -> Option<u64> {
        self.segments.iter().find_map(|(offsets, start)| {
            let offset = offsets.start.checked_add(address.checked_sub(*start)?)?;
            offsets.contains(&offset).then_some(offset)
        })
    }

    /// What is added to its addresses in a process that has these `offsets` of its code at `start`.
    pub fn bias(&self, start: u64, offsets: Range<u64>) -> Option<u64> {
        // A mapping begins and ends with whole pages, which other segments may share.
        let middle = offsets.start.midpoint(offsets.end);
        Some(
            start
                .wrapping_add(middle - offsets.start)
                .wrapping_sub(self.address_from_offset(middle)?),
        )
    }

    pub fn is_at_entry(&self, address: u64) -> bool {
        self.entry != 0 && address.wrapping_sub(self.entry) < ENTRY_BYTES
    }

    pub fn unwind_table(&self) -> Option<&UnwindTable> {
        let load = || {
            let mut intact = self.files().filter(|file| file.is_intact());
            intact.find_map(|file| parse(&file.tables_path()?, UnwindTable::load))
        };
        self.unwind_table.get_or_init(load).as_ref()
    }
}
