//! How the programs say that a ring should be read.

use std::os::fd::{AsFd, BorrowedFd};

use aya::maps::{MapData, RingBuf};

/// Its descriptor is readable while [`next`](Iterator::next) has a CPU whose ring is filling up.
pub struct Wakeups(pub(crate) RingBuf<MapData>);

impl Iterator for Wakeups {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        Some(u32::from_ne_bytes(*self.0.next()?.first_chunk()?))
    }
}

impl AsFd for Wakeups {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
