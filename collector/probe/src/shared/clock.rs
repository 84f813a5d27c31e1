//! The clocks that records are stamped with.

/// What a tick is. The collector chooses, and turns ticks into nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// CLOCK_MONOTONIC nanoseconds.
    Monotonic,
    /// The x86 time stamp counter; elsewhere the same as `Monotonic`.
    Tsc,
}

impl Clock {
    /// The present time.
    #[inline(always)]
    pub fn ticks(self) -> u64 {
        match self {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the instruction only reads a counter.
            Self::Tsc => unsafe { core::arch::x86_64::_rdtsc() },
            _ => now_ns(libc::CLOCK_MONOTONIC),
        }
    }
}

#[inline]
pub fn now_ns(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec::default();
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
