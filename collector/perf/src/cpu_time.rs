//! The CPU time of another process or thread.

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

/// The same for one thread of this process.
pub fn of_own_thread_ns(tid: i32) -> Option<u64> {
    /// The low bits of a clock's id that say: the scheduler's count, for one thread.
    const THREAD_SCHEDULER_CLOCK: i32 = 6;

    let mut time = libc::timespec::default();
    // SAFETY: the call writes only through its pointer, which is to a live value of the right type.
    let read =
        unsafe { libc::clock_gettime(!tid << 3 | THREAD_SCHEDULER_CLOCK, &raw mut time) == 0 };
    read.then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}
