//! Samples less often while the target's threads switch fast.
//!
//! A clock that follows a task stops and starts a timer at each switch. Unless the next tick comes
//! first, that programs the hardware, which in a virtual machine costs more than the switch. With a
//! long period the tick nearly always does. The period of an inherited event cannot be changed, so
//! there are two events, of which one is enabled.

use std::sync::{Arc, Mutex};

use super::open::RingEvents;
use super::plan::{Pace, Planned};
use crate::cost::Meter;
use crate::threads::lock;

/// The two context-switch records.
const SWITCH_BYTES: u64 = 64;
/// Switches a second. Each costs about 5 µs at the full rate.
const SLOW_ABOVE_HZ: u64 = 4000;
const FULL_BELOW_HZ: u64 = 2000;
/// Fewer switches than this are a burst, and a shorter calm is a pause.
const BURST_SWITCHES: u64 = 1500;
const CALM_NS: u64 = 300_000_000;

pub struct Pacer {
    rings: Vec<RingEvents>,
    /// Of each event of the plan.
    paces: Vec<Option<Pace>>,
    state: Mutex<State>,
    /// What a switch costs at the full rate.
    timer_ns: u64,
    meter: Arc<Meter>,
}

struct State {
    /// `None` while recording is off.
    pace: Option<Pace>,
    since_ns: u64,
    bytes: u64,
}

impl Pacer {
    /// `None` if no event has a pace.
    pub fn new(
        events: &[Planned],
        rings: Vec<RingEvents>,
        timer_ns: u64,
        meter: Arc<Meter>,
    ) -> Option<Self> {
        let paces: Vec<_> = events.iter().map(|event| event.pace).collect();
        let state = Mutex::new(State { pace: None, since_ns: 0, bytes: 0 });
        paces.contains(&Some(Pace::Slow)).then_some(Self { rings, paces, state, timer_ns, meter })
    }

    /// Comes before all events but the slow ones are enabled, and before all are disabled.
    pub fn set_enabled(&self, enabled: bool, now_ns: u64) {
        let pace = enabled.then_some(Pace::Full);
        *lock(&self.state) = State { pace, since_ns: now_ns, bytes: 0 };
    }

    /// A ring of context-switch records had this much.
    pub fn count(&self, len_bytes: usize, now_ns: u64) {
        let state = &mut *lock(&self.state);
        if state.pace == Some(Pace::Full) {
            self.meter.add_kernel_ns(len_bytes as u64 * self.timer_ns / SWITCH_BYTES);
        }
        state.bytes += len_bytes as u64;
        let (switches, ns) = (state.bytes / SWITCH_BYTES, now_ns.saturating_sub(state.since_ns));
        let hz = switches * 1_000_000_000 / ns.max(1);
        let pace = match state.pace {
            Some(Pace::Full) if switches >= BURST_SWITCHES && hz > SLOW_ABOVE_HZ => Pace::Slow,
            Some(Pace::Slow) if ns >= CALM_NS && hz < FULL_BELOW_HZ => Pace::Full,
            Some(pace) if ns >= CALM_NS => pace,
            _ => return,
        };
        if state.pace != Some(pace) {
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
        *state = State { pace: Some(pace), since_ns: now_ns, bytes: 0 };
    }
}
