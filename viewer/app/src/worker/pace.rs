//! The event rate and the lag of a live recording.

use std::collections::VecDeque;

use super::host::Host;

const RATE_WINDOW_MS: f64 = 1500.0;
/// A viewer that has every byte is never this far behind. If it seems so, the clocks differ.
const MAX_PLAUSIBLE_LAG_NS: i64 = 2_000_000_000;

#[derive(Default)]
pub struct Pace {
    /// When there were how many events.
    counts: VecDeque<(f64, u64)>,
    /// The least lag that was seen with every byte at hand.
    least_lag_ns: Option<i64>,
}

impl Pace {
    pub fn measure(&mut self, host: &mut Host, now_ms: f64, caught_up: bool) {
        let model = host.model();
        let (events, newest) = (model.event_count(), model.range().end);
        while self.counts.get(1).is_some_and(|&(at_ms, _)| at_ms < now_ms - RATE_WINDOW_MS) {
            self.counts.pop_front();
        }
        self.counts.push_back((now_ms, events));
        let (then_ms, events_then) = self.counts[0];

        let wall_ns = (js_sys::Date::now() * 1e6) as i64;
        let lag_ns = wall_ns
            .saturating_sub(newest.saturating_add(model.clock.wall_offset_ns().unwrap_or(0)));
        if caught_up && !model.range().is_empty() {
            self.least_lag_ns = Some(self.least_lag_ns.map_or(lag_ns, |least| least.min(lag_ns)));
        }
        let skew_ns = self.least_lag_ns.filter(|least| !(0..MAX_PLAUSIBLE_LAG_NS).contains(least));
        host.status.lag_ns = lag_ns.saturating_sub(skew_ns.unwrap_or(0)).max(0);
        host.status.events_per_s = events.saturating_sub(events_then) as f64 * 1000.0
            / (now_ms - then_ms).max(RATE_WINDOW_MS / 2.0);
    }
}
