//! The process's memfd. It is large and sparse: only what is mapped and touched costs memory.

use core::ptr::{self, null_mut};
use core::sync::atomic::{AtomicPtr, AtomicU32, Ordering::*};

use super::ownership;
use super::system::{self, Descriptor, KeptDescriptor};
use crate::shared::layout::{AREA_ALIGN, Header, MEMFD_NAME};

const FILE_BYTES: u64 = if usize::BITS == 64 { 1 << 42 } else { 1 << 30 };
const HEADER_AREAS: u32 = size_of::<Header>().div_ceil(AREA_ALIGN) as u32;

pub static FILE: KeptDescriptor = KeptDescriptor::none();
static HEADER: AtomicPtr<Header> = AtomicPtr::new(null_mut());
static AREAS_USED: AtomicU32 = AtomicU32::new(0);
static AREAS_LEN: AtomicU32 = AtomicU32::new(0);

/// A mapped part of the memfd.
#[derive(Clone, Copy)]
pub struct Area {
    /// Its offset, in units of [`AREA_ALIGN`]; 0 if a collector cannot see it.
    pub index: u32,
    pub start: *mut u8,
    pub len_bytes: usize,
}

impl Area {
    /// # Safety
    /// Nothing may use the area afterwards.
    pub unsafe fn unmap(self) {
        // SAFETY: the caller's promise.
        unsafe { libc::munmap(self.start.cast(), self.len_bytes) };
    }
}

/// `None` in a child that has no memory of its own yet.
#[inline]
pub fn header() -> Option<&'static Header> {
    own_or_parents_header().filter(|_| ownership::is_own())
}

#[inline]
pub fn own_or_parents_header() -> Option<&'static Header> {
    // SAFETY: a header stays mapped for ever.
    unsafe { HEADER.load(Acquire).as_ref() }
}

/// Makes a new memfd with an empty header, at the old header's address if there was one.
///
/// Where there can be no memfd the memory is private, which still serves for writing Trace2.
pub fn create() -> Option<&'static Header> {
    FILE.close();
    AREAS_USED.store(HEADER_AREAS, Relaxed);
    AREAS_LEN.store(create_file().unwrap_or(0), Relaxed);
    let (at, len) = (HEADER.load(Relaxed).cast(), size_of::<Header>());
    let shared = FILE.get().and_then(|fd| system::map(at, len, libc::MAP_SHARED, fd, 0));
    let start = shared.or_else(|| {
        FILE.close();
        AREAS_LEN.store(0, Relaxed);
        system::map_private(at, len)
    })?;
    HEADER.store(start.cast(), Release);
    own_or_parents_header()
}

/// Returns how many areas the file has room for.
fn create_file() -> Option<u32> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointers are valid, and the calls touch nothing else in this process.
    unsafe {
        // Growing a file past this limit would kill the program.
        libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit);
        let areas = FILE_BYTES.min(limit.rlim_cur as _) / AREA_ALIGN as u64;
        let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
        let file = Descriptor::new(libc::memfd_create(MEMFD_NAME.as_ptr(), flags))?;
        let seals = libc::F_SEAL_SHRINK | libc::F_SEAL_GROW | libc::F_SEAL_SEAL;
        let ready = areas > u64::from(HEADER_AREAS)
            && libc::ftruncate(file.0, (areas * AREA_ALIGN as u64) as _) == 0
            && libc::fcntl(file.0, libc::F_ADD_SEALS, seals) == 0;
        ready.then(|| FILE.keep(file.0))?;
        Some(areas as u32)
    }
}

/// Maps a new, zeroed area. `at` is null, or an area that is to be replaced.
pub fn allocate(at: *mut u8, len_bytes: usize) -> Option<Area> {
    let areas_len = AREAS_LEN.load(Relaxed);
    if areas_len == 0 {
        return Some(Area { index: 0, start: system::map_private(at, len_bytes)?, len_bytes });
    }
    let areas = u32::try_from(len_bytes.div_ceil(AREA_ALIGN)).ok()?;
    let grow = |used: u32| used.checked_add(areas).filter(|&end| end <= areas_len);
    let index = AREAS_USED.fetch_update(Relaxed, Relaxed, grow).ok()?;
    let offset = u64::from(index) * AREA_ALIGN as u64;
    let start = match FILE.get() {
        Some(fd) => system::map(at, len_bytes, libc::MAP_SHARED, fd, offset)?,
        None if at.is_null() => map_without_descriptor(offset as usize, len_bytes)?,
        None => return None,
    };
    // SAFETY: advice changes no content. A core dump would otherwise fill every hole.
    unsafe { libc::madvise(start.cast(), len_bytes, libc::MADV_DONTDUMP) };
    Some(Area { index, start, len_bytes })
}

/// For a program that closed all its descriptors: `mremap` can make a longer twin of the header.
fn map_without_descriptor(offset: usize, len_bytes: usize) -> Option<*mut u8> {
    let header = ptr::from_ref(header()?).cast_mut().cast();
    // SAFETY: an old size of zero leaves the header mapped, and only the new twin is cut.
    unsafe {
        let twin = libc::mremap(header, 0, offset + len_bytes, libc::MREMAP_MAYMOVE);
        (twin != libc::MAP_FAILED).then(|| {
            libc::munmap(twin, offset);
            twin.cast::<u8>().add(offset)
        })
    }
}
