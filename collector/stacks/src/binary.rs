//! One program or library, held open from the moment that it is seen mapped.

use std::fs::{File, Metadata};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use object::{Object, ObjectSegment, ReadCache};

use crate::debug_file::{self, DebugFile};
use crate::files::path_of;
use crate::unwind_table::UnwindTable;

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

/// Tells one content of a file from the next.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Stamp {
    device: u64,
    inode: u64,
    len_bytes: u64,
    written: (i64, i64),
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            len_bytes: metadata.len(),
            written: (metadata.mtime(), metadata.mtime_nsec()),
        }
    }
}

pub(crate) type Parsed<'a> = object::File<'a, &'a ReadCache<File>>;

/// An address here is one that the linker chose: the file's own, before it is loaded anywhere.
pub(crate) struct Elf {
    file: File,
    stamp: Stamp,
    is_copy: bool,
    /// Offsets in the file, and the address of the first. lld leaves the two apart.
    segments: Vec<(Range<u64>, u64)>,
    entry: u64,
    build_id: Vec<u8>,
    debug_file: Option<DebugFile>,
    unwind_table: OnceLock<Option<UnwindTable>>,
}

impl Elf {
    /// `file` is, or is a copy of, what was at `path` under `root`.
    pub fn new(file: File, is_copy: bool, path: &Path, root: &Path) -> Option<Self> {
        let stamp = Stamp::of(&file.metadata().ok()?);
        parse(&path_of(&file), |parsed| {
            let segments = parsed.segments().map(|segment| {
                let (offset, len_bytes) = segment.file_range();
                (offset..offset.saturating_add(len_bytes), segment.address())
            });
            Some(Self {
                stamp,
                is_copy,
                segments: segments.collect(),
                entry: parsed.entry(),
                build_id: parsed.build_id().ok().flatten().unwrap_or_default().to_vec(),
                debug_file: debug_file::find(parsed, path, root),
                unwind_table: OnceLock::new(),
                file,
            })
        })
    }

    pub fn build_id(&self) -> &[u8] {
        &self.build_id
    }

    /// Any file has the empty id. perf pads a short one with zeros.
    pub fn has_build_id(&self, wanted: &[u8]) -> bool {
        let padding = wanted.strip_prefix(&self.build_id[..]);
        wanted.is_empty() || padding.is_some_and(|padding| padding.iter().all(|&byte| byte == 0))
    }

    pub fn copied_bytes(&self) -> u64 {
        if self.is_copy { self.stamp.len_bytes } else { 0 }
    }

    /// False once it was written over: it then holds other code, and its pages may be gone.
    pub fn is_intact(&self) -> bool {
        self.is_copy || self.file.metadata().is_ok_and(|now| Stamp::of(&now) == self.stamp)
    }

    pub fn path(&self) -> PathBuf {
        path_of(&self.file)
    }

    pub fn debug_path(&self) -> Option<PathBuf> {
        self.debug_file.as_ref()?.verified_path()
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

    pub fn is_at_entry(&self, address: u64) -> bool {
        self.entry != 0 && address.wrapping_sub(self.entry) < ENTRY_BYTES
    }

    pub fn unwind_table(&self) -> Option<&UnwindTable> {
        let load = || {
            let own = self.is_intact().then(|| parse(&self.path(), UnwindTable::load)).flatten();
            own.or_else(|| parse(&self.debug_path()?, UnwindTable::load))
        };
        self.unwind_table.get_or_init(load).as_ref()
    }
}

/// Reads the parts of an ELF file that `read` asks for.
pub(crate) fn parse<T>(path: &Path, read: impl FnOnce(&Parsed<'_>) -> Option<T>) -> Option<T> {
    let cache = ReadCache::new(File::open(path).ok()?);
    read(&object::File::parse(&cache).ok()?)
}
