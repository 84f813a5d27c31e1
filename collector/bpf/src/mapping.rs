//! A BPF array, mapped into this process.

#![allow(unsafe_code)]

use std::ops::Deref;
use std::os::fd::AsFd;
use std::ptr::{NonNull, null_mut};

use aya::Ebpf;
use aya::maps::{Map, MapError};
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};

use crate::error::Error;
use crate::layout::{Cpu, Slot, WatchedThread, Word};

/// An element that the kernel may write at any time.
///
/// # Safety
/// It is made of atomic integers alone.
pub unsafe trait Shared: Sync {}

// SAFETY: see the struct.
unsafe impl Shared for Cpu {}
// SAFETY: see the struct.
unsafe impl Shared for Slot {}
// SAFETY: see the struct.
unsafe impl Shared for Word {}
// SAFETY: see the struct.
unsafe impl Shared for WatchedThread {}

pub struct Mapping<T: Shared>(NonNull<[T]>);

// SAFETY: the mapping belongs to this value alone, and any thread may unmap it.
unsafe impl<T: Shared> Send for Mapping<T> {}
// SAFETY: it only lends out `&T`, which is `Sync`.
unsafe impl<T: Shared> Sync for Mapping<T> {}

impl<T: Shared> Mapping<T> {
    pub fn new(object: &Ebpf, name: &str) -> Result<Self, Error> {
        let Some(Map::Array(array)) = object.map(name) else { panic!("{name} is no array") };
        let info = array.info().map_err(|error: MapError| Error::failed("map an array", error))?;
        assert_eq!(info.value_size() as usize, size_of::<T>(), "the elements of {name}");
        let len = info.max_entries() as usize;
        let (access, fd) = (ProtFlags::READ | ProtFlags::WRITE, array.fd().as_fd());
        // The kernel has the pages already. This spares a ring's reader a fault for each.
        let flags = MapFlags::SHARED | MapFlags::POPULATE;
        // SAFETY: the kernel chooses the address, so the mapping replaces no other.
        let start = unsafe { mmap(null_mut(), len * size_of::<T>(), access, flags, fd, 0) };
        let start = start.map_err(|cause| Error::failed("map an array", cause))?;
        let start = NonNull::new(start.cast()).expect("mmap never chooses address 0");
        Ok(Self(NonNull::slice_from_raw_parts(start, len)))
    }
}

impl<T: Shared> Deref for Mapping<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: it is mapped while `self` lives and aligned to a page, and any bytes are a `T`.
        unsafe { self.0.as_ref() }
    }
}

impl<T: Shared> Drop for Mapping<T> {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and no reference into it outlives `self`.
        let _ = unsafe { munmap(self.0.as_ptr().cast(), self.0.len() * size_of::<T>()) };
    }
}
