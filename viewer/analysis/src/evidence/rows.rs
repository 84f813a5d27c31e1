//! Looks rows up by time. Lookups come close together, so a few unpacked rows are kept of each lane.

use ringscope_model::store::{Lane, Row};
use ringscope_model::time::{TimeNs, TimeRange};
use rustc_hash::FxHashMap;

const WINDOW_ROWS: u64 = 128;

/// What unpacking a window costs, counted in lookups.
const LOAD_WORK: u64 = 64;

#[derive(Default)]
pub(crate) struct RowCache {
    /// By the lane's address, which holds while the model is borrowed.
    windows: FxHashMap<*const Lane, Window>,
    /// Lookups so far, by which a walk bounds its time.
    pub work: u64,
}

#[derive(Default)]
struct Window {
    rows: Vec<Row>,
    /// The times for which `rows` has the answer.
    range: TimeRange,
}

impl RowCache {
    /// The row that covers `time`, if any, and the later time at which that changes.
    pub fn at(&mut self, lane: &Lane, time: TimeNs) -> (Option<Row>, TimeNs) {
        let window = self.window(lane, time);
        match window.rows.get(window.rows.partition_point(|row| row.end <= time)) {
            Some(row) if row.start <= time => (Some(*row), row.end),
            Some(row) => (None, row.start),
            None => (None, window.range.end.max(time + 1)),
        }
    }

    /// The rows that start at `time` or later: not all, but the first if there is one.
    pub fn starting_from(&mut self, lane: &Lane, time: TimeNs) -> &[Row] {
        let window = self.window(lane, time);
        &window.rows[window.rows.partition_point(|row| row.start < time)..]
    }

    fn window(&mut self, lane: &Lane, time: TimeNs) -> &Window {
        let window = self.windows.entry(lane).or_default();
        self.work += 1;
        if !window.range.contains(time) {
            self.work += LOAD_WORK;
            let first = lane.index_at(time);
            window.rows.clear();
            window.rows.extend(lane.rows_by_index(first..first + WINDOW_ROWS));
            let last = window.rows.last().filter(|_| first + WINDOW_ROWS < lane.len());
            window.range =
                TimeRange { start: time, end: last.map_or(TimeNs::MAX, |row| row.start) };
        }
        window
    }
}
