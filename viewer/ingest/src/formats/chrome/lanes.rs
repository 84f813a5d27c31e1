//! Puts the spans of one track into its lanes.

use ringscope_model::Track;
use ringscope_model::store::{Class, Row};
use ringscope_model::time::{TimeNs, TimeRange};

use super::records::ROUNDING_NS;

/// The spans that the next one may lie in, outermost first, each with its depth.
#[derive(Default)]
pub(super) struct LaneChooser(Vec<(TimeRange, usize)>);

impl LaneChooser {
    /// Spans must come by their start, the longer first. Returns false if it is too deep.
    ///
    /// A span belongs to the one that holds most of it. If it overlaps a sibling by a rounding
    /// error, it starts where that ends; if by more, it takes a lower lane.
    #[inline]
    pub fn push(&mut self, track: &mut Track, mut row: Row) -> bool {
        let anchor = anchor(&row);
        while self.0.pop_if(|(outer, _)| outer.end <= anchor).is_some() {}
        let mut depth = 0;
        if let Some(&(outer, outer_depth)) = self.0.last() {
            (row.start, depth) = (row.start.max(outer.start), outer_depth + 1);
            if row.class == Class::Unclosed {
                row.end = row.end.min(outer.end);
            }
        }
        while track.lanes().get(depth).is_some_and(|lane| overlaps(lane.end(), row.start)) {
            depth += 1;
        }
        let lane = track.lane_at_depth(depth);
        let start = lane.as_ref().map_or(row.start, |lane| lane.end().max(row.start));
        self.0.push((TimeRange { start, end: row.end }, depth));
        lane.map(|lane| lane.push(row)).is_some()
    }

    /// Whether the outermost span holds `row`.
    pub fn holds(&self, row: &Row) -> bool {
        self.0.first().is_some_and(|(outermost, _)| anchor(row) < outermost.end)
    }
}

/// The time that a span's parent must reach.
#[inline]
fn anchor(row: &Row) -> TimeNs {
    if row.class == Class::Unclosed { row.start } else { row.start.midpoint(row.end) }
}

/// By more than one unit of the file's times, which is a nanosecond if they have decimals.
#[inline]
fn overlaps(end: TimeNs, next_start: TimeNs) -> bool {
    end > next_start && ![1, ROUNDING_NS].contains(&(end - next_start))
}
