//! Time on the timeline's one clock.

use serde::{Deserialize, Serialize};

/// Nanoseconds on the clock of the first recording, or of the first file if there is none.
pub type TimeNs = i64;

/// No stored time lies further from zero, so the distance between any two fits an `i64`.
/// It holds Unix times until the year 2116.
pub const TIME_LIMIT_NS: TimeNs = (1 << 62) - 1;

pub fn clamp_time(time: TimeNs) -> TimeNs {
    time.clamp(-TIME_LIMIT_NS, TIME_LIMIT_NS)
}

/// From `start` up to, and without, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TimeRange {
    pub start: TimeNs,
    pub end: TimeNs,
}

impl TimeRange {
    pub const ALL: Self = Self { start: -TIME_LIMIT_NS, end: TIME_LIMIT_NS };

    /// An `end` before `start` gives an empty range.
    pub fn new(start: TimeNs, end: TimeNs) -> Self {
        Self { start: clamp_time(start), end: clamp_time(end.max(start)) }
    }

    pub fn len_ns(&self) -> i64 {
        self.end - self.start
    }

    pub fn is_empty(&self) -> bool {
        self.end <= self.start
    }

    pub fn contains(&self, time: TimeNs) -> bool {
        self.start <= time && time < self.end
    }

    /// The shortest range that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.start.min(other.start), self.end.max(other.end))
    }

    /// The part that lies in `other`, which may be empty.
    pub fn clip(&self, other: Self) -> Self {
        Self::new(self.start.max(other.start), self.end.min(other.end))
    }
}
