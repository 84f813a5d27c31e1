//! One piece of a thread's work: all from its wakeup until it is idle again.

use ringscope_model::ThreadId;
use ringscope_model::time::{TimeNs, TimeRange};

use crate::late::candidate::{Anomaly, Candidate};

/// A loop that retries begins with a pause no longer than this, and makes at least this many.
const MAX_FIRST_PAUSE_NS: i64 = 20_000_000;
const MIN_PAUSES: u32 = 3;

#[derive(Clone, Copy)]
pub(super) struct Stretch {
    pub start: TimeNs,
    /// Asleep, and not for want of work.
    pub blocked_ns: i64,
    pub unknown_ns: i64,
    /// Sleeps on a timer at an unusual place, and the lengths of the first and the last.
    pauses: u32,
    first_pause_ns: Option<i64>,
    last_pause_ns: i64,
}

impl Stretch {
    pub fn new(start: TimeNs) -> Self {
        Self {
            start,
            blocked_ns: 0,
            unknown_ns: 0,
            pauses: 0,
            first_pause_ns: None,
            last_pause_ns: 0,
        }
    }

    pub fn pause(&mut self, ns: i64) {
        (self.pauses, self.last_pause_ns) = (self.pauses + 1, ns);
        self.blocked_ns += ns;
        self.first_pause_ns.get_or_insert(ns);
    }

    /// With whether the thread was mostly asleep. `None` if a gap may hide the sleep that ended it.
    #[inline]
    pub fn until(&self, thread: ThreadId, end: TimeNs) -> Option<(Candidate, bool)> {
        let (range, ns) = (TimeRange::new(self.start, end), end - self.start);
        let candidate = Candidate { thread, range, anomaly: Anomaly::Selected };
        (self.unknown_ns <= ns / 4).then_some((candidate, self.blocked_ns > ns / 2))
    }

    /// A server that pauses keeps its clients waiting. Another thread may have meant to rest,
    /// unless it kept retrying with ever longer pauses.
    pub fn is_work(&self, is_server: bool) -> bool {
        self.first_pause_ns.is_none_or(|first_ns| {
            let backs_off = first_ns <= MAX_FIRST_PAUSE_NS && self.last_pause_ns >= 3 * first_ns;
            (self.pauses >= MIN_PAUSES && backs_off) || is_server
        })
    }
}
