//! Keeps the first naming of stacks out of a busy machine's first seconds.
//!
//! Reading the kernel's and the libraries' symbols takes some tenths of a second, once. Where no CPU
//! is free, that would be a large part of a short recording, and would show in it.

use std::time::{Duration, Instant};

use procfs::{CurrentSI, KernelStats};

/// A live view waits for about half a second.
const FLUSH_INTERVALS: u32 = 25;
const LONGEST: Duration = Duration::from_secs(10);

pub struct Postponement {
    until: Instant,
    looked_at: Instant,
    idle: Option<Duration>,
}

impl Postponement {
    pub fn new(flush_interval: Duration) -> Self {
        let now = Instant::now();
        Self {
            until: now + LONGEST.min(flush_interval * FLUSH_INTERVALS),
            looked_at: now,
            idle: idle_time(),
        }
    }

    /// Whether it is still early, and no CPU could have been spared since the last call. The
    /// last idle one is where the program's next thread would run.
    pub fn goes_on(&mut self) -> bool {
        if Instant::now() >= self.until {
            return false;
        }
        let elapsed = std::mem::replace(&mut self.looked_at, Instant::now()).elapsed();
        let before = std::mem::replace(&mut self.idle, idle_time());
        before
            .zip(self.idle)
            .is_some_and(|(before, now)| now.saturating_sub(before) < elapsed * 3 / 2)
    }
}

/// Of all CPUs together.
fn idle_time() -> Option<Duration> {
    let total = KernelStats::current().ok()?.total;
    Some(total.idle_duration() + total.iowait_duration().unwrap_or_default())
}
