//! The times at which events of at least one CPU are missing.
//!
//! Any thread may have been woken or run there, so whatever was last seen of a thread that is not
//! on a CPU without a gap holds only up to the next such time.

use ringscope_model::store::{Class, Lane};
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{Model, ThreadId};

#[derive(Default)]
pub(super) struct GapRanges {
    /// Sorted and apart. While a gap is open, the last one has no end.
    ranges: Vec<TimeRange>,
    open_gaps: usize,
}

impl GapRanges {
    pub fn begin(&mut self, mut start: TimeNs) {
        while let Some(last) = self.ranges.pop_if(|last| last.end >= start) {
            start = start.min(last.start);
        }
        self.ranges.push(TimeRange { start, end: TimeNs::MAX });
        self.open_gaps += 1;
    }

    pub fn end(&mut self, time: TimeNs) {
        self.open_gaps = self.open_gaps.saturating_sub(1);
        if let Some(last) = self.ranges.last_mut().filter(|_| self.open_gaps == 0) {
            last.end = time.max(last.start);
        }
    }

    /// The first moment of a gap from `start` up to `end`.
    #[inline]
    pub fn first_between(&self, start: TimeNs, end: TimeNs) -> Option<TimeNs> {
        if self.ranges.last()?.end <= start {
            return None;
        }
        let next = self.ranges[self.ranges.partition_point(|range| range.end <= start)];
        (next.start < end).then(|| next.start.max(start))
    }

    /// The same, unless `thread` has been seen on one CPU ever since.
    #[inline]
    pub fn first_for_thread(
        &self,
        model: &Model,
        thread: ThreadId,
        start: TimeNs,
        end: TimeNs,
    ) -> Option<TimeNs> {
        self.first_between(start, end).filter(|&first| {
            let state = model.states(thread).and_then(Lane::open_row);
            !state.is_some_and(|row| row.class == Class::Running && row.start <= first)
        })
    }
}
