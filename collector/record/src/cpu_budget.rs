//! Keeps a thread that polls `/proc` to a small share of a CPU, however much there is to read.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

pub struct CpuBudget {
    share_divisor: u32,
    /// So much may be spent at once, so that a short recording is polled at the full rate.
    burst: Duration,
    spent: Duration,
    spent_at: Instant,
}

impl CpuBudget {
    /// One part in `share_divisor` of a CPU.
    pub fn new(share_divisor: u32, burst: Duration) -> Self {
        Self { share_divisor, burst, spent: Duration::ZERO, spent_at: Instant::now() }
    }

    /// Counts the time since [`thread_cpu_time`] gave `before`. Returns how long to rest.
    pub fn spend_since(&mut self, before: Duration) -> Duration {
        let earned =
            std::mem::replace(&mut self.spent_at, Instant::now()).elapsed() / self.share_divisor;
        self.spent = self.spent.saturating_sub(earned) + (thread_cpu_time() - before);
        self.spent.saturating_sub(self.burst) * self.share_divisor
    }
}

pub fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
