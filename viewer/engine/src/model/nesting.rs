//! A track's spans in the order of a walk through their tree.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{LabelId, Track};
use crate::store::Row;
use crate::time::TimeRange;

/// A span whose children have all been seen.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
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
        let mut lanes: Vec<_> =
            self.lanes().iter().map(|lane| lane.rows(range).peekable()).collect();
        let first_starts = lanes
            .iter_mut()
            .enumerate()
            .filter_map(|(depth, rows)| Some(Reverse((rows.peek()?.start, depth))));
        let mut next: BinaryHeap<_> = first_starts.collect();
        let mut open: Vec<NestedSpan> = Vec::new();
        while let Some(Reverse((_, depth))) = next.pop() {
            let Some(row) = lanes[depth].next() else { continue };
            next.extend(lanes[depth].peek().map(|row| Reverse((row.start, depth))));
            while let Some(done) =
                open.pop_if(|span| span.depth >= depth || span.row.end < row.start)
            {
                visit(&done, &open);
            }
            if let Some(parent) = open.last_mut() {
                parent.self_ns -= row.range().clip(parent.row.range()).len_ns();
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
