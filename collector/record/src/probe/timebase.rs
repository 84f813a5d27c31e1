//! Turns the ticks of records into CLOCK_MONOTONIC.
//!
//! Both clocks are read together again and again, and a tick is always placed between two such
//! pairs. So the result follows every adjustment of the kernel's clock, and is the same function
//! for all threads, which keeps their events in one order.

use std::time::Duration;

use ringscope_perf::now_ns;
use ringscope_probe::collector::Clock;

/// Beyond this the older pairs are thinned out.
const MAX_PAIRS: usize = 4096;
/// Gives the counter's rate to about one part in ten thousand.
const CALIBRATION: Duration = Duration::from_millis(1);

pub struct Timebase {
    clock: Clock,
    /// Ticks and nanoseconds, both ascending. Never empty.
    pairs: Vec<(u64, u64)>,
    /// The stretch that the last tick lay in.
    stretch: Stretch,
}

#[derive(Default)]
struct Stretch {
    start_ticks: u64,
    len_ticks: u64,
    start_ns: u64,
    /// With 32 bits after the point.
    ns_per_tick: u64,
}

impl Timebase {
    /// The kernel uses the time stamp counter only if it is steady, and the same on all CPUs.
    pub fn new() -> Self {
        let source =
            std::fs::read("/sys/devices/system/clocksource/clocksource0/current_clocksource");
        let uses_tsc = source.is_ok_and(|name| name.trim_ascii() == b"tsc");
        let clock = if uses_tsc { Clock::Tsc } else { Clock::Monotonic };
        Self { clock, pairs: vec![read_pair(clock)], stretch: Stretch::default() }
    }

    pub fn clock(&self) -> Clock {
        self.clock
    }

    pub fn ticks_from_duration(&mut self, duration: Duration) -> u64 {
        if duration.is_zero() {
            return 0;
        }
        std::thread::sleep(CALIBRATION);
        let ((first_ticks, first_ns), (ticks, ns)) = (self.pairs[0], read_pair(self.clock));
        let rate = ticks.wrapping_sub(first_ticks) as f64 / (ns - first_ns) as f64;
        (duration.as_nanos() as f64 * rate) as u64
    }

    /// Ticks outside the recording are moved to its start or to now.
    #[inline]
    pub fn ns_from_ticks(&mut self, ticks: u64) -> u64 {
        let Stretch { start_ticks, len_ticks, start_ns, ns_per_tick } = self.stretch;
        match ticks.wrapping_sub(start_ticks) {
            offset if offset < len_ticks => start_ns + scale(offset, ns_per_tick),
            _ => self.ns_in_other_stretch(ticks),
        }
    }

    #[cold]
    fn ns_in_other_stretch(&mut self, ticks: u64) -> u64 {
        if self.pairs.last().is_some_and(|&(last, _)| last <= ticks) {
            self.add_pair();
        }
        let next = self.pairs.partition_point(|&(at, _)| at <= ticks);
        let (start_ticks, start_ns) = self.pairs[next.saturating_sub(1)];
        let Some(&(end_ticks, end_ns)) = self.pairs.get(next).filter(|_| next > 0) else {
            return start_ns;
        };
        let len_ticks = end_ticks - start_ticks;
        let ns_per_tick = ((u128::from(end_ns - start_ns) << 32) / u128::from(len_ticks)) as u64;
        self.stretch = Stretch { start_ticks, len_ticks, start_ns, ns_per_tick };
        start_ns + scale(ticks - start_ticks, ns_per_tick)
    }

    pub fn add_pair(&mut self) {
        let pair = read_pair(self.clock);
        // The counter may start again after the machine has slept.
        if self.pairs.last().is_some_and(|&(ticks, _)| pair.0 < ticks) {
            self.pairs.clear();
            self.stretch = Stretch::default();
        }
        if self.pairs.len() == MAX_PAIRS {
            // Those with the closest neighbours go, so that old stretches stay even and short.
            let older = &self.pairs[..MAX_PAIRS / 2];
            let spacing_ns = (older[older.len() - 1].1 - older[0].1) / (MAX_PAIRS as u64 / 4) + 1;
            let newer = self.pairs.split_off(MAX_PAIRS / 2);
            self.pairs.dedup_by(|later, kept| later.1 - kept.1 < spacing_ns);
            self.pairs.extend(newer);
        }
        self.pairs.push(pair);
    }
}

#[inline]
fn scale(ticks: u64, ns_per_tick: u64) -> u64 {
    ((u128::from(ticks) * u128::from(ns_per_tick)) >> 32) as u64
}

/// The best of a few attempts, since any one may be interrupted.
fn read_pair(clock: Clock) -> (u64, u64) {
    if clock == Clock::Monotonic {
        let ns = now_ns();
        return (ns, ns);
    }
    let attempts = [(); 3].map(|()| {
        let (before, ns, after) = (clock.ticks(), now_ns(), clock.ticks());
        let width = after.wrapping_sub(before);
        (width, before.wrapping_add(width / 2), ns)
    });
    let (_, ticks, ns) = attempts.into_iter().min().unwrap_or_default();
    (ticks, ns)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_keep_their_order_and_stay_within_the_recording() {
        let before_ns = now_ns();
        let mut timebase = Timebase::new();
        let mut ticks = vec![0];
        for _ in 0..3 * MAX_PAIRS {
            ticks.push(timebase.clock().ticks());
            timebase.add_pair();
        }
        ticks.push(u64::MAX);
        let times_ns: Vec<_> = ticks.iter().map(|&ticks| timebase.ns_from_ticks(ticks)).collect();
        assert!(times_ns.is_sorted());
        assert!(before_ns <= times_ns[0] && times_ns[times_ns.len() - 1] <= now_ns());
        assert!(timebase.pairs.len() <= MAX_PAIRS);
    }
}
