//! A track's spans in the order of a walk through their tree.

use crate::store::{Lane, Row, Rows};
use crate::time::{TimeNs, TimeRange};
use crate::{LabelId, Track};

/// A span whose children have all been seen.
#[derive(Clone, Copy, Debug)]
pub struct NestedSpan {
    pub row: Row,
    pub label: LabelId,
    pub depth: usize,
    /// Its length, less that of its children and of gaps inside it.
    pub self_ns: i64,
}

impl Track {
    /// Calls `visit` with each span that touches `range`, children first, and with the spans
    /// around it, outermost first.
    pub fn walk_spans(&self, range: TimeRange, mut visit: impl FnMut(&NestedSpan, &[NestedSpan])) {
        let mut rows = LaneMerge::new(self, range);
        let mut open: Vec<NestedSpan> = Vec::new();
        while let Some((depth, row)) = rows.take_earliest() {
            // Where spans cross, the parent is the one that holds most of the row.
            let middle = row.start.midpoint(row.end);
            while let Some(done) = open.pop_if(|span| span.depth >= depth || span.row.end < middle)
            {
                visit(&done, &open);
            }
            if let Some(parent) = open.last_mut() {
                let inside_ns = row.range().clip(parent.row.range()).len_ns();
                parent.self_ns = (parent.self_ns - inside_ns).max(0);
            }
            open.extend(row.label().map(|label| NestedSpan {
                row,
                label,
                depth,
                self_ns: row.len_ns(),
            }));
        }
        while let Some(done) = open.pop() {
            visit(&done, &open);
        }
    }
}

/// The rows of all lanes by their start, and then by depth.
///
/// The next row is nearly always in a neighbouring lane, so a cursor that moves up and down finds
/// it in constant time, where a heap would take several comparisons.
struct LaneMerge<'a> {
    lanes: Vec<LaneHead<'a>>,
    cursor: usize,
}

struct LaneHead<'a> {
    /// It starts at [`NEVER`] once the lane is used up.
    next: Row,
    rest: Rows<'a>,
    /// The earliest start in the lanes above. It holds for the cursor's lane and those above.
    earliest_above: TimeNs,
    /// The same for the lanes below.
    earliest_below: TimeNs,
}

const NEVER: TimeNs = TimeNs::MAX;

impl<'a> LaneMerge<'a> {
    fn new(track: &'a Track, range: TimeRange) -> Self {
        let mut earliest = NEVER;
        let head = |lane: &'a Lane| {
            let mut rest = lane.rows(range);
            let next = rest.next().unwrap_or(Row::instant(NEVER, 0, 0));
            let earliest_below = earliest;
            earliest = earliest.min(next.start);
            LaneHead { next, rest, earliest_above: NEVER, earliest_below }
        };
        let mut lanes: Vec<_> = track.lanes().iter().rev().map(head).collect();
        lanes.reverse();
        Self { lanes, cursor: 0 }
    }

    #[inline]
    fn take_earliest(&mut self) -> Option<(usize, Row)> {
        loop {
            let lane = &mut self.lanes[self.cursor];
            let (start, above, below) = (lane.next.start, lane.earliest_above, lane.earliest_below);
            if above <= start.min(below) {
                self.cursor = self.cursor.checked_sub(1)?;
                self.lanes[self.cursor].earliest_below = start.min(below);
            } else if below < start {
                self.cursor += 1;
                self.lanes[self.cursor].earliest_above = start.min(above);
            } else {
                let next = lane.rest.next().unwrap_or(Row::instant(NEVER, 0, 0));
                return Some((self.cursor, std::mem::replace(&mut lane.next, next)));
            }
        }
    }
}
