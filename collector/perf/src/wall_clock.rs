//! How well the machine knows the time of day.

/// The kernel's bound on the wall clock's error; `None` unless a time service keeps it in step.
pub fn max_error_ns() -> Option<u64> {
    // SAFETY: `timex` is plain numbers, and with no mode set the call only fills it in.
    let (state, timex) = unsafe {
        let mut timex: libc::timex = std::mem::zeroed();
        (libc::adjtimex(&mut timex), timex)
    };
    let max_error_us = u64::try_from(timex.maxerror).ok()?;
    (0..libc::TIME_ERROR).contains(&state).then_some(max_error_us.max(1) * 1000)
}
