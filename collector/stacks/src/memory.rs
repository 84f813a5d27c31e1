//! The memory of a running process. Reading it neither stops nor wakes the process.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

pub struct Memory(File);

impl Memory {
    /// It takes the right to trace the process.
    pub fn open(pid: u32) -> io::Result<Self> {
        File::open(format!("/proc/{pid}/mem")).map(Self)
    }

    pub(crate) fn bytes(&self, address: u64, len_bytes: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; len_bytes];
        self.0.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
    }

    pub(crate) fn word(&self, base: u64, offset: impl Into<u64>) -> Option<u64> {
        let mut bytes = [0; 8];
        self.0.read_exact_at(&mut bytes, base.wrapping_add(offset.into())).ok()?;
        Some(u64::from_le_bytes(bytes))
    }
}

/// The `N` bytes at `offset` of a struct, as a number. 0 past its end.
pub(crate) fn field<const N: usize>(bytes: &[u8], offset: impl Into<u64>) -> u64 {
    let found = bytes.get(offset.into() as usize..).and_then(<[u8]>::first_chunk::<N>);
    found.map_or(0, |it| it.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}
