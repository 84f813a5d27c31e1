//! The CPU time of another process.

/// The nanoseconds for which all threads of `pid` have run, those that have ended included.
/// Unlike the times in `/proc`, it is not rounded to ticks. It needs no privilege.
pub fn of_process_ns(pid: u32) -> Option<u64> {
    let pid = pid.try_into().ok()?;
    let mut clock = 0;
    let mut time = libc::timespec::default();
    // SAFETY: each call writes only through its pointer, which is to a live value of the right type.
    let read = unsafe {
        libc::clock_getcpuclockid(pid, &raw mut clock) == 0
            && libc::clock_gettime(clock, &raw mut time) == 0
    };
    read.then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}
