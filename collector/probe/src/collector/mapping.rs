//! Mapping parts of a program's memfd so that no access can fault.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::ptr::null_mut;
use std::sync::atomic::AtomicU8;

use crate::runtime::system;
use crate::shared::layout::{AREA_ALIGN, Block, Header, SpanBufferMemory};

/// A file of ordinary shared memory that can never shrink.
pub struct SealedFile {
    file: File,
    len_bytes: u64,
}

impl SealedFile {
    pub fn new(file: File) -> Option<Self> {
        let mut system = std::mem::MaybeUninit::<libc::statfs>::zeroed();
        // SAFETY: the calls only ask about the descriptor, and `statfs` is valid when zero.
        let (seals, system) = unsafe {
            libc::fstatfs(file.as_raw_fd(), system.as_mut_ptr());
            (libc::fcntl(file.as_raw_fd(), libc::F_GET_SEALS), system.assume_init())
        };
        // A file of huge pages can be sealed too, and faults when those run out.
        let is_safe = seals >= 0
            && seals & libc::F_SEAL_SHRINK != 0
            && system.f_type == libc::TMPFS_MAGIC as _;
        let len_bytes = file.metadata().ok().filter(|_| is_safe)?.len();
        Some(Self { file, len_bytes })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// `None` unless it all lies within the file.
    pub fn map(&self, area: u32, len_bytes: usize) -> Option<Mapping> {
        let offset = u64::from(area) * AREA_ALIGN as u64;
        if offset.checked_add(len_bytes as u64)? > self.len_bytes {
            return None;
        }
        let start =
            system::map(null_mut(), len_bytes, libc::MAP_SHARED, self.file.as_raw_fd(), offset)?;
        Some(Mapping { start, len_bytes })
    }
}

pub struct Mapping {
    start: *mut u8,
    len_bytes: usize,
}

// SAFETY: the memory is only ever seen as atomics.
unsafe impl Send for Mapping {}

impl Mapping {
    pub fn header(&self) -> &Header {
        assert!(self.len_bytes >= size_of::<Header>());
        // SAFETY: the mapping is large enough and aligned, and the type takes any content.
        unsafe { &*self.start.cast() }
    }

    pub fn block(&self) -> &Block {
        assert!(self.len_bytes >= size_of::<Block>());
        // SAFETY: as above.
        unsafe { &*self.start.cast() }
    }

    pub fn buffer(&self, ring_records: usize) -> SpanBufferMemory<'_> {
        assert!(self.len_bytes >= SpanBufferMemory::len_bytes(ring_records));
        // SAFETY: as above.
        unsafe { SpanBufferMemory::new(self.start, ring_records) }
    }

    pub fn bytes(&self) -> &[AtomicU8] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts(self.start.cast(), self.len_bytes) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: every view of the mapping borrows it.
        unsafe { libc::munmap(self.start.cast(), self.len_bytes) };
    }
}
