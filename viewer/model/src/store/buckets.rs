//! Sums over a lane: exact for a range, and for each pixel's worth of time.

use super::lane::Visitor;
use super::{Lane, Row, Summary};
use crate::time::{TimeNs, TimeRange};

impl Lane {
    /// The exact summary of `range`, with rows clipped to it. It unpacks only the two edges.
    pub fn totals(&self, range: TimeRange) -> Summary {
        let mut totals = RangeTotals { range, sum: Summary::EMPTY };
        self.visit(range, &mut totals);
        totals.sum
    }

    /// Summaries for drawing `count` stretches of `width_ns` from `start` on.
    ///
    /// The cost grows with `count`, not with the number of rows. In return, a run of rows that is
    /// narrower than a bucket may be shared out between two neighbours in proportion.
    pub fn buckets(&self, start: TimeNs, width_ns: i64, count: usize) -> Vec<Summary> {
        let width_ns = width_ns.max(1);
        let range =
            TimeRange::new(start, start.saturating_add(width_ns.saturating_mul(count as i64)));
        let mut buckets = Buckets { range, width_ns, sums: vec![Summary::EMPTY; count] };
        if !range.is_empty() {
            self.visit(range, &mut buckets);
        }
        buckets.sums
    }
}

struct RangeTotals {
    range: TimeRange,
    sum: Summary,
}

impl Visitor for RangeTotals {
    fn take_summary(&mut self, summary: &Summary) -> bool {
        let inside = self.range.contains(summary.start) && self.range.contains(summary.end);
        if inside {
            self.sum.add(summary);
        }
        inside
    }

    fn take_row(&mut self, row: &Row) {
        self.sum.add_clipped(row, self.range);
    }
}

struct Buckets {
    range: TimeRange,
    width_ns: i64,
    sums: Vec<Summary>,
}

impl Buckets {
    /// Each bucket that `start..=last` touches, with its range.
    fn touched(
        &mut self,
        start: TimeNs,
        last: TimeNs,
    ) -> impl Iterator<Item = (&mut Summary, TimeRange)> {
        let (range, width_ns) = (self.range, self.width_ns);
        let first = (start - range.start).max(0) / width_ns;
        let mut next = range.start + first * width_ns;
        let sums = self.sums.get_mut(first.min(u32::MAX.into()) as usize..).unwrap_or_default();
        sums.iter_mut().map_while(move |sum| {
            let start = next;
            next = start.saturating_add(width_ns);
            (start <= last).then_some((sum, TimeRange { start, end: next }))
        })
    }
}

impl Visitor for Buckets {
    fn take_summary(&mut self, summary: &Summary) -> bool {
        let len_ns = summary.end - summary.start;
        if len_ns > self.width_ns {
            return false;
        }
        for (sum, bucket) in self.touched(summary.start, summary.end) {
            let mut part = *summary;
            (part.start, part.end) = (part.start.max(bucket.start), part.end.min(bucket.end));
            if part.end - part.start < len_ns {
                let share = (part.end - part.start) as f64 / len_ns as f64;
                part.class_ns = part.class_ns.map(|ns| (ns as f64 * share) as i64);
                part.count = (part.count as f64 * share).round() as u64;
            }
            sum.add(&part);
        }
        true
    }

    fn take_row(&mut self, row: &Row) {
        for (sum, bucket) in self.touched(row.start, (row.end - 1).max(row.start)) {
            sum.add_clipped(row, bucket);
        }
    }
}
