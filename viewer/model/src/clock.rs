//! The timeline's extent, and how its clock relates to others.

use crate::time::{TimeNs, TimeRange, clamp_time};

#[derive(Default)]
pub struct TimelineClock {
    range: Option<TimeRange>,
    wall_offset_ns: Option<i64>,
    unshifted_start: Option<TimeNs>,
}

impl TimelineClock {
    #[inline]
    pub(crate) fn range(&self) -> TimeRange {
        self.range.unwrap_or_default()
    }

    #[inline]
    pub(crate) fn cover(&mut self, time: TimeNs) {
        let time = clamp_time(time);
        let range = self.range.get_or_insert(TimeRange::new(time, time));
        *range = TimeRange::new(range.start.min(time), range.end.max(time));
    }

    /// The wall clock less the timeline's clock, once some source knows both.
    pub fn wall_offset_ns(&self) -> Option<i64> {
        self.wall_offset_ns
    }

    /// The wall offset, which becomes `offset_ns` if no source has given one yet.
    pub fn wall_offset_or(&mut self, offset_ns: i64) -> i64 {
        *self.wall_offset_ns.get_or_insert(offset_ns)
    }

    /// Where the first file began before the user moved it. Files without a clock start there.
    pub fn unshifted_start(&self) -> Option<TimeNs> {
        self.unshifted_start
    }

    /// The unshifted start, which becomes `start` if this is the first file.
    pub fn unshifted_start_or(&mut self, start: TimeNs) -> TimeNs {
        *self.unshifted_start.get_or_insert(start)
    }
}
