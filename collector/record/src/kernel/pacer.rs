//! Samples less often where a clock costs the program too much.
//!
//! The period of an inherited event cannot be changed, and samples do not report a changed one. So
//! there are two events, of which one is enabled.

use std::sync::{Arc, Mutex};

use super::open::RingEvents;
use super::plan::{Pace, Planned};
use crate::cost::Meter;
use crate::threads::lock;

/// A shorter calm is a pause.
const CALM_NS: u64 = 300_000_000;

/// When to slow down, by the rate of what a pacer is told to count.
pub struct Rule {
    pub slow_hz: u64,
    slow_above_hz: u64,
    full_below_hz: u64,
    /// Fewer than these are a burst.
    burst: u64,
}

impl Rule {
    /// A clock that follows a task stops and starts a timer at each switch. Unless the next tick
    /// comes first, that programs the hardware, which takes a virtual machine about 5 µs. With a
    /// long period the tick nearly always does. This counts switches.
    pub const OF_TASKS: Self =
        Self { slow_hz: 49, slow_above_hz: 4000, full_below_hz: 2000, burst: 1500 };
    /// A sample takes a virtual machine over 20 µs, which a CPU that is half busy misses. This
    /// counts the CPU's samples at whichever rate it has, so it is fast again below a quarter.
    pub const OF_CPU: Self =
        Self { slow_hz: 199, slow_above_hz: 500, full_below_hz: 50, burst: 250 };
}

pub struct Pacer {
    rule: &'static Rule,
    rings: Vec<RingEvents>,
    /// Of each event of the plan.
    paces: Vec<Option<Pace>>,
    state: Mutex<State>,
    /// What each counted thing costs at the full rate, beside its records.
    timer_ns: u64,
    meter: Arc<Meter>,
}

struct State {
    /// `None` while recording is off.
    pace: Option<Pace>,
    since_ns: u64,
    count: u64,
}

impl Pacer {
    pub fn new(
        rule: &'static Rule,
        events: &[Planned],
        rings: Vec<RingEvents>,
        timer_ns: u64,
        meter: Arc<Meter>,
    ) -> Self {
        let paces = events.iter().map(|event| event.pace).collect();
        let state = Mutex::new(State { pace: None, since_ns: 0, count: 0 });
        Self { rule, rings, paces, state, timer_ns, meter }
    }

    /// Comes before all events but the slow ones are enabled, and before all are disabled.
    pub fn set_enabled(&self, enabled: bool, now_ns: u64) {
        let state = &mut *lock(&self.state);
        if enabled && state.pace == Some(Pace::Slow) {
            self.switch_to(Pace::Full);
        }
        *state = State { pace: enabled.then_some(Pace::Full), since_ns: now_ns, count: 0 };
    }

    pub fn count(&self, count: u64, now_ns: u64) {
        let (state, rule) = (&mut *lock(&self.state), self.rule);
        if state.pace == Some(Pace::Full) {
            self.meter.add_kernel_ns(count * self.timer_ns);
        }
        state.count += count;
        let ns = now_ns.saturating_sub(state.since_ns);
        let hz = state.count * 1_000_000_000 / ns.max(1);
        let pace = match state.pace {
            Some(Pace::Full) if hz > rule.slow_above_hz && state.count >= rule.burst => Pace::Slow,
            Some(Pace::Full) if hz > rule.slow_above_hz => return,
            Some(Pace::Slow) if ns >= CALM_NS && hz < rule.full_below_hz => Pace::Full,
            Some(pace) if ns >= CALM_NS => pace,
            _ => return,
        };
        if state.pace != Some(pace) {
            self.switch_to(pace);
        }
        *state = State { pace: Some(pace), since_ns: now_ns, count: 0 };
    }

    fn switch_to(&self, pace: Pace) {
        for ring in &self.rings {
            for open in lock(&ring.0).iter() {
                // The task of an event that refuses has ended.
                let _ = match self.paces[open.schema] {
                    Some(own) if own == pace => open.event.enable(),
                    Some(_) => open.event.disable(),
                    None => Ok(()),
                };
            }
        }
    }
}
