//! What a recording costs, in CPU time.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::threads;

/// The CPU time that a recording has taken.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Cost {
    /// What the recorder's threads used. Recordings that overlap in one process each count all.
    pub recorder: Duration,
    /// An estimate of what writing events and taking samples added to the recorded tasks.
    pub kernel: Duration,
    /// How many CPUs were recorded.
    pub cpu_count: usize,
}

impl Cost {
    /// Its part, from 0 to 1, of the time that the recorded CPUs had in `duration`.
    pub fn share_of(&self, duration: Duration) -> f64 {
        let available = duration.mul_f64(self.cpu_count as f64).max(Duration::from_nanos(1));
        (self.recorder + self.kernel).div_duration_f64(available).min(1.0)
    }
}

/// Adds up the cost, from its making on.
pub struct Meter {
    recorder_before_ns: u64,
    recorder_at_end_ns: OnceLock<u64>,
    kernel_ns: AtomicU64,
}

impl Default for Meter {
    fn default() -> Self {
        Self {
            recorder_before_ns: threads::cpu_time_ns(),
            recorder_at_end_ns: OnceLock::new(),
            kernel_ns: AtomicU64::new(0),
        }
    }
}

impl Meter {
    pub fn add_kernel_ns(&self, time_ns: u64) {
        self.kernel_ns.fetch_add(time_ns, Ordering::Relaxed);
    }

    /// The recording has ended. What its threads do from here on slows nothing that it shows.
    pub fn stop(&self) {
        self.recorder_at_end_ns.get_or_init(threads::cpu_time_ns);
    }

    pub fn read(&self, cpu_count: usize) -> Cost {
        let until_ns = self.recorder_at_end_ns.get().copied().unwrap_or_else(threads::cpu_time_ns);
        let recorder_ns = until_ns.saturating_sub(self.recorder_before_ns);
        let kernel = Duration::from_nanos(self.kernel_ns.load(Ordering::Relaxed));
        Cost { recorder: Duration::from_nanos(recorder_ns), kernel, cpu_count }
    }
}
