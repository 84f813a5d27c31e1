//! Copies in memory of what naming needs of a file, within one bound for the whole process.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use object::read::elf::{ElfFile, FileHeader, SectionHeader};
use object::{ReadCache, elf};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Resource, getrlimit};

use crate::open::{Parsed, parse, path_of};

/// The most for all copies together.
pub(crate) const ALL_COPIES_BYTES: u64 = 256 << 20;

static COPIED_BYTES: AtomicU64 = AtomicU64::new(0);

pub(crate) fn copied_bytes() -> u64 {
    COPIED_BYTES.load(Relaxed)
}

/// A file in memory that has some parts of another at their own offsets, and holes between them.
pub(crate) struct SparseCopy {
    pub file: File,
    len_bytes: u64,
}

impl SparseCopy {
    /// `None` if all copies together would then pass `limit_bytes`.
    pub fn new(mut original: &File, parts: &[Range<u64>], limit_bytes: u64) -> Option<Self> {
        let mut copy =
            Self::with_room(len_of(parts), original.metadata().ok()?.len(), limit_bytes)?;
        for part in parts {
            original.seek(SeekFrom::Start(part.start)).ok()?;
            copy.file.seek(SeekFrom::Start(part.start)).ok()?;
            io::copy(&mut original.take(part.end - part.start), &mut copy.file).ok()?;
        }
        Some(copy)
    }

    /// A hole of `end` bytes, of which `len_bytes` will be filled.
    fn with_room(len_bytes: u64, end: u64, limit_bytes: u64) -> Option<Self> {
        // Growing a file past this limit raises SIGXFSZ.
        if getrlimit(Resource::Fsize).current.is_some_and(|limit| end > limit) {
            return None;
        }
        let file = empty_file()?;
        let grow = |all: u64| all.checked_add(len_bytes).filter(|&all| all <= limit_bytes);
        COPIED_BYTES.fetch_update(Relaxed, Relaxed, grow).ok()?;
        let copy = Self { file, len_bytes };
        copy.file.set_len(end).ok().map(|()| copy)
    }

    pub fn of_bytes(bytes: &[u8]) -> Option<Self> {
        let len_bytes = bytes.len() as u64;
        let mut copy = Self::with_room(len_bytes, len_bytes, ALL_COPIES_BYTES)?;
        copy.file.write_all(bytes).ok().map(|()| copy)
    }
}

impl Drop for SparseCopy {
    fn drop(&mut self) {
        COPIED_BYTES.fetch_sub(self.len_bytes, Relaxed);
    }
}

pub(crate) fn empty_file() -> Option<File> {
    memfd_create("ringscope-binary", MemfdFlags::CLOEXEC).ok().map(File::from)
}

pub(crate) fn len_of(parts: &[Range<u64>]) -> u64 {
    parts.iter().fold(0, |sum, part| sum.saturating_add(part.end - part.start))
}

/// The parts of an ELF file that are neither code nor data.
#[derive(Default)]
pub(crate) struct Parts {
    /// Headers, symbols and unwind tables.
    pub tables: Vec<Range<u64>>,
    pub dwarf: Vec<Range<u64>>,
}

impl Parts {
    pub fn of(file: &File) -> Option<Self> {
        parse(&path_of(file), |parsed| match parsed {
            Parsed::Elf32(elf) => Some(Self::of_elf(elf)),
            Parsed::Elf64(elf) => Some(Self::of_elf(elf)),
            _ => None,
        })
    }

    pub fn all(&self) -> Vec<Range<u64>> {
        [&self.tables[..], &self.dwarf].concat()
    }

    fn of_elf<'a, H: FileHeader>(file: &ElfFile<'a, H, &'a ReadCache<File>>) -> Self {
        let (header, endian, sections) =
            (file.elf_header(), file.endian(), file.elf_section_table());
        let part = |start: u64, len_bytes: u64| start..start.saturating_add(len_bytes);
        let mut parts = Self::default();
        parts.tables.extend([
            part(0, size_of::<H>() as u64),
            part(header.e_phoff(endian).into(), size_of_val(file.elf_program_headers()) as u64),
            part(header.e_shoff(endian).into(), size_of_val(sections.iter().as_slice()) as u64),
        ]);
        for section in sections.iter() {
            let Some((start, len_bytes)) = section.file_range(endian) else { continue };
            let name = sections.section_name(endian, section).unwrap_or_default();
            match (name, section.sh_type(endian)) {
                (
                    b".eh_frame" | b".eh_frame_hdr" | b".debug_frame" | b".gnu_debuglink"
                    | b".gnu_debugdata",
                    _,
                ) => &mut parts.tables,
                _ if name.starts_with(b".debug_") || name.starts_with(b".zdebug_") => {
                    &mut parts.dwarf
                }
                (_, elf::SHT_PROGBITS | elf::SHT_REL | elf::SHT_RELA) => continue,
                _ => &mut parts.tables,
            }
            .push(part(start, len_bytes));
        }
        parts
    }
}
