//! Gives the time that threads spent off a CPU to the stacks at which they left it.
//!
//! The threads' states have all of that time. A stretch goes to the stack that was sampled as it
//! began, or to that of its long wait. Where threads leave so often that only some departures are
//! picked, the time of the others is shared out as the picked ones estimate it, so totals are exact.

use std::collections::BTreeMap;

use ringscope_model::store::{Class, Lane, Row};
use ringscope_model::time::TimeRange;
use ringscope_model::{Model, StackId, ThreadId};

use crate::evidence::LONG_WAIT_NS;

#[derive(Default)]
pub struct OffCpu {
    /// Samples and nanoseconds.
    known: BTreeMap<StackId, (u64, u64)>,
    /// The time of the departures that the picked ones stand for, as they estimate it.
    estimates_ns: BTreeMap<StackId, u128>,
    unpicked_ns: u64,
}

#[derive(Clone, Copy)]
enum Stretch {
    /// With how many other departures it stands for.
    At(StackId, u64),
    Unpicked,
    Unknown,
}

impl OffCpu {
    /// The weight of a departure is how many it stands for.
    pub fn add(&mut self, model: &Model, thread: ThreadId, lane: Option<&Lane>, range: TimeRange) {
        let Some(states) = model.states(thread) else { return };
        // The wait that the range begins in follows a sample from before the range.
        let before = lane.and_then(|lane| lane.last_row_from(range.start));
        if let Some(row) = before.filter(|row| row.aux > 1) {
            // A short range may have no picked departure of its own.
            *self.estimates_ns.entry(row.stack()).or_default() += 1;
        }
        let search = TimeRange::new(before.map_or(range.start, |row| row.start), range.end);
        let mut departures = lane.into_iter().flat_map(|lane| lane.rows(search)).peekable();
        let (mut departure, mut stretch, mut is_counted) = (None, None, false);
        let mut previous_end = search.start;
        for state in states.rows(search) {
            if state.start > previous_end || state.class == Class::Unknown {
                (departure, stretch) = (None, None);
            }
            previous_end = state.end;
            // The sample comes just before a context-switch record, and just after `sched_switch`.
            let own = std::iter::from_fn(|| departures.next_if(|row| row.start < state.end)).last();
            if !(state.class.is_blocked() || state.class.is_waiting_for_cpu()) {
                (departure, stretch) = (own, None);
                continue;
            }
            if own.is_some() || stretch.is_none() {
                let departure = own.or(departure.take());
                (stretch, is_counted) = (Some(classify(model, thread, &state, departure)), false);
            }
            let off_ns = state.range().clip(range).len_ns() as u64;
            match stretch {
                Some(Stretch::At(stack, others)) if off_ns > 0 => {
                    let (samples, ns) = self.known.entry(stack).or_default();
                    *samples += u64::from(!std::mem::replace(&mut is_counted, true));
                    *ns = ns.saturating_add(off_ns);
                    let estimate_ns = self.estimates_ns.entry(stack).or_default();
                    *estimate_ns += u128::from(others.min(u32::MAX.into())) * u128::from(off_ns);
                }
                Some(Stretch::Unpicked) => {
                    self.unpicked_ns = self.unpicked_ns.saturating_add(off_ns)
                }
                _ => {}
            }
        }
    }

    /// Each stack with its samples and nanoseconds.
    pub fn into_stacks(mut self) -> impl Iterator<Item = (StackId, u64, u64)> {
        let mut rest_ns: u128 = self.estimates_ns.values().sum();
        for (stack, estimate_ns) in self.estimates_ns.into_iter().filter(|(_, ns)| *ns > 0) {
            let share_ns = (self.unpicked_ns as f64 * (estimate_ns as f64 / rest_ns as f64)) as u64;
            let (_, ns) = self.known.entry(stack).or_default();
            *ns = ns.saturating_add(share_ns);
            self.unpicked_ns = self.unpicked_ns.saturating_sub(share_ns);
            rest_ns -= estimate_ns;
        }
        self.known.into_iter().map(|(stack, (samples, ns))| (stack, samples, ns))
    }
}

/// `state` is the first of a stretch off a CPU.
fn classify(model: &Model, thread: ThreadId, state: &Row, departure: Option<Row>) -> Stretch {
    let is_long_sleep = state.class.is_blocked() && state.len_ns() >= LONG_WAIT_NS;
    match departure {
        Some(row) if is_long_sleep => Stretch::At(row.stack(), 0),
        Some(row) => Stretch::At(row.stack(), row.aux.saturating_sub(1)),
        None if is_long_sleep => {
            let stack = model.waits.during(thread, state.range()).map(|wait| wait.details.stack);
            let stack = stack.filter(|&stack| stack != StackId::EMPTY);
            stack.map_or(Stretch::Unknown, |stack| Stretch::At(stack, 0))
        }
        None => Stretch::Unpicked,
    }
}
