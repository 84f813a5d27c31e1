//! The clocks that records are stamped with.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// What the time namespace of this process adds to CLOCK_MONOTONIC, modulo 2^64.
static NAMESPACE_OFFSET_NS: AtomicU64 = AtomicU64::new(0);

/// What a tick is. The collector chooses, and turns ticks into nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// Nanoseconds of the kernel's CLOCK_MONOTONIC.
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
            _ => kernel_now_ns(),
        }
    }
}

pub fn set_namespace_offset(offset_ns: i64) {
    NAMESPACE_OFFSET_NS.store(offset_ns as u64, Relaxed);
}

/// CLOCK_MONOTONIC outside all time namespaces, which is the clock of a recording.
#[inline]
pub fn kernel_now_ns() -> u64 {
    now_ns(libc::CLOCK_MONOTONIC).wrapping_sub(NAMESPACE_OFFSET_NS.load(Relaxed))
}

#[inline]
pub fn now_ns(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec::default();
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
