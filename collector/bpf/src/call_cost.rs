//! Measures what the kernel takes to call a program, which that program cannot time itself.

use ringscope_perf::now_ns;
use rustix::fs::{FlockOperation, MemfdFlags, flock, memfd_create};

/// Its program returns at once while recording is off. It is rare, and is easy to reach without any effect.
pub const TRACEPOINT: &str = "flock_lock_inode";

const TRIALS: usize = 8;
const CALLS_PER_TRIAL: u64 = 32;

/// The time of a system call that passes [`TRACEPOINT`] once, in the best of a few trials.
pub fn of_passing_ns() -> Option<u64> {
    let file = memfd_create("ringscope", MemfdFlags::CLOEXEC).ok()?;
    flock(&file, FlockOperation::LockShared).ok()?;
    let trial = |_| {
        let start_ns = now_ns();
        for _ in 0..CALLS_PER_TRIAL {
            let _ = flock(&file, FlockOperation::LockShared);
        }
        (now_ns() - start_ns) / CALLS_PER_TRIAL
    };
    (0..TRIALS).map(trial).min()
}
