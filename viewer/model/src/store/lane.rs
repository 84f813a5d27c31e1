//! A time-sorted series of rows that do not overlap.
//!
//! Rows fill blocks, blocks fill chunks, and a tree of summaries stands over the chunks. All
//! blocks and chunks but the last are full, so a row's index says where it is.

use std::ops::Range;

use super::block::{self, BLOCK_ROWS, PackedBlock};
use super::pages::PageId;
use super::{Class, Row, Store, Summary};
use crate::time::{TIME_LIMIT_NS, TimeNs, TimeRange};

/// Blocks in a chunk, and children of a node. A wider tree is smaller, and slower to search.
const FAN_OUT: usize = 16;

pub struct Lane {
    store: Store,
    chunks: Vec<PageId>,
    /// `levels[0]` has a summary for each chunk, and each further level one for `FAN_OUT` below.
    levels: Vec<Vec<Summary>>,
    growing_chunk: Vec<u8>,
    sealed_blocks: u64,
    tail: Vec<Row>,
    /// A row that has begun. Readers see it reach to the model's end, or to `open_until`.
    open: Option<Row>,
    open_until: TimeNs,
    end: TimeNs,
}

/// Takes a lane's rows in order, or a summary in place of all the rows under it.
pub(super) trait Visitor {
    /// Returns false to get what is under the summary instead.
    fn take_summary(&mut self, summary: &Summary) -> bool;
    fn take_row(&mut self, row: &Row);
}

impl Lane {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            chunks: Vec::new(),
            levels: Vec::new(),
            growing_chunk: Vec::new(),
            sealed_blocks: 0,
            tail: Vec::new(),
            open: None,
            open_until: TIME_LIMIT_NS,
            end: -TIME_LIMIT_NS,
        }
    }

    /// Appends a row. What would overlap the row before is cut off.
    #[inline(always)]
    pub fn push(&mut self, mut row: Row) {
        row.start = row.start.max(self.end).min(TIME_LIMIT_NS);
        row.end = row.end.max(row.start).min(TIME_LIMIT_NS);
        self.end = row.end;
        self.tail.push(row);
        if self.tail.len() == BLOCK_ROWS {
            self.seal_block();
        }
    }

    /// Sets or replaces the row whose end is not known yet. Its `end` is ignored.
    #[inline]
    pub fn begin(&mut self, row: Row) {
        self.open = Some(row);
    }

    #[inline]
    pub fn open_row(&self) -> Option<&Row> {
        self.open.as_ref()
    }

    /// Removes the open row, to [`push`](Self::push) it with its end.
    #[inline]
    pub fn take_open_row(&mut self) -> Option<Row> {
        self.open.take()
    }

    /// Nothing is known of the open row after `time`. `None` lets it reach to the model's end again.
    pub fn limit_open_row(&mut self, time: Option<TimeNs>) {
        self.open_until = time.unwrap_or(TIME_LIMIT_NS);
    }

    /// Where the last pushed row ends.
    pub fn end(&self) -> TimeNs {
        self.end
    }

    /// The number of rows, with the open one.
    pub fn len(&self) -> u64 {
        self.sealed_rows() + self.tail.len() as u64 + u64::from(self.open.is_some())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The rows that overlap `range`, and the instants in it. They are not clipped.
    pub fn rows(&self, range: TimeRange) -> Rows<'_> {
        self.rows_by_index(self.indices(range))
    }

    pub fn rows_by_index(&self, indices: Range<u64>) -> Rows<'_> {
        let indices = indices.start..indices.end.min(self.len());
        Rows { lane: self, indices, block: u64::MAX, rows: Vec::new() }
    }

    /// The indices of [`rows`](Self::rows).
    pub fn indices(&self, range: TimeRange) -> Range<u64> {
        let first = self.index_at(range.start);
        first..self.partition_point(|_, last_start| last_start < range.end).max(first)
    }

    /// The first row that does not lie wholly before `time`.
    pub fn index_at(&self, time: TimeNs) -> u64 {
        self.partition_point(|end, start| end <= time && start < time)
    }

    /// The row that covers `time`.
    pub fn row_at(&self, time: TimeNs) -> Option<Row> {
        self.last_row_from(time).filter(|row| time < row.end)
    }

    /// The last row that starts at or before `time`: a counter's value then.
    pub fn last_row_from(&self, time: TimeNs) -> Option<Row> {
        let after = self.partition_point(|_, start| start <= time);
        self.rows_by_index(after.checked_sub(1)?..after).next()
    }

    /// The number of leading rows for which `is_before(end, start)` holds. It must hold for
    /// every row before one for which it holds.
    fn partition_point(&self, is_before: impl Fn(TimeNs, TimeNs) -> bool) -> u64 {
        // No row under a summary starts or ends after the summary's end, so this can only
        // fall short, and by less than one long row.
        let surely_before = |summary: &Summary| is_before(summary.end, summary.end);
        let chunk = self.levels.first().map_or(0, |chunks| chunks.partition_point(surely_before));
        let blocks = self.with_chunk(chunk, |bytes| {
            block::blocks(bytes).take_while(|block| surely_before(&block.summary())).count()
        });
        let first = (chunk as u64 * FAN_OUT as u64 + blocks as u64) * BLOCK_ROWS as u64;
        let rows = self.rows_by_index(first..u64::MAX);
        first + rows.take_while(|row| is_before(row.end, row.start)).count() as u64
    }

    /// Shows `visitor` all that touches `range`, as coarsely as it allows.
    pub(super) fn visit(&self, range: TimeRange, visitor: &mut impl Visitor) {
        let summaries = self.levels.first().map_or(&[][..], Vec::as_slice);
        let mut chunk = summaries.partition_point(|summary| summary.end < range.start);
        let mut rows = Vec::new();
        while chunk <= summaries.len() {
            if summaries.get(chunk).is_some_and(|summary| summary.start >= range.end) {
                return;
            }
            chunk += self.offer_nodes(chunk, visitor).unwrap_or_else(|| {
                self.with_chunk(chunk, |bytes| {
                    block::blocks(bytes)
                        .for_each(|block| visit_block(&block, range, &mut rows, visitor));
                });
                1
            });
        }
        visit_rows(&self.tail, range, visitor);
        visit_rows(self.open_until_now().as_slice(), range, visitor);
    }

    /// Offers the nodes that start at `chunk`, largest first. Gives the chunks under the one taken.
    fn offer_nodes(&self, chunk: usize, visitor: &mut impl Visitor) -> Option<usize> {
        self.levels.iter().enumerate().rev().find_map(|(height, level)| {
            let chunks = FAN_OUT.pow(height as u32);
            let node = level.get(chunk / chunks).filter(|_| chunk.is_multiple_of(chunks))?;
            visitor.take_summary(node).then_some(chunks)
        })
    }

    fn with_chunk<T>(&self, chunk: usize, read: impl FnOnce(&[u8]) -> T) -> T {
        match self.chunks.get(chunk) {
            Some(&page) => read(&self.store.get(page)),
            None => read(&self.growing_chunk),
        }
    }

    fn sealed_rows(&self) -> u64 {
        self.sealed_blocks * BLOCK_ROWS as u64
    }

    fn open_until_now(&self) -> Option<Row> {
        self.open.map(|row| {
            let start = row.start.clamp(self.end, TIME_LIMIT_NS);
            let limit = if row.class == Class::Unknown { TIME_LIMIT_NS } else { self.open_until };
            Row { start, end: self.store.now().min(limit).max(start), ..row }
        })
    }

    #[inline(never)]
    fn seal_block(&mut self) {
        block::seal(self.tail.first_chunk().expect("the tail is full"), &mut self.growing_chunk);
        self.tail.clear();
        self.sealed_blocks += 1;
        if !self.sealed_blocks.is_multiple_of(FAN_OUT as u64) {
            return;
        }
        let mut node = Summary::EMPTY;
        block::blocks(&self.growing_chunk).for_each(|block| node.add(&block.summary()));
        self.chunks.push(self.store.put(&self.growing_chunk));
        self.growing_chunk.clear();
        for height in 0.. {
            if height == self.levels.len() {
                self.levels.push(Vec::new());
            }
            let level = &mut self.levels[height];
            level.push(node);
            if !level.len().is_multiple_of(FAN_OUT) {
                break;
            }
            node = Summary::EMPTY;
            level[level.len() - FAN_OUT..].iter().for_each(|child| node.add(child));
        }
    }
}

fn visit_block(
    block: &PackedBlock<'_>,
    range: TimeRange,
    rows: &mut Vec<Row>,
    visitor: &mut impl Visitor,
) {
    let summary = block.summary();
    if summary.end >= range.start && summary.start < range.end && !visitor.take_summary(&summary) {
        block.unpack(rows);
        visit_rows(rows, range, visitor);
    }
}

fn visit_rows(rows: &[Row], range: TimeRange, visitor: &mut impl Visitor) {
    let touches =
        |row: &&Row| row.start < range.end && (row.end > range.start || row.start >= range.start);
    rows.iter().filter(touches).for_each(|row| visitor.take_row(row));
}

/// Rows of a lane, from either end, unpacked a block at a time.
pub struct Rows<'a> {
    lane: &'a Lane,
    indices: Range<u64>,
    /// Which block `rows` holds.
    block: u64,
    rows: Vec<Row>,
}

impl Rows<'_> {
    /// `None` only where the spill failed.
    #[inline(always)]
    fn row(&mut self, index: u64) -> Option<Row> {
        if index / BLOCK_ROWS as u64 != self.block {
            return self.row_of_other_block(index);
        }
        self.rows.get((index % BLOCK_ROWS as u64) as usize).copied()
    }

    #[inline(never)]
    fn row_of_other_block(&mut self, index: u64) -> Option<Row> {
        let lane = self.lane;
        if let Some(in_tail) = index.checked_sub(lane.sealed_rows()) {
            return lane.tail.get(in_tail as usize).copied().or_else(|| lane.open_until_now());
        }
        let block = index / BLOCK_ROWS as u64;
        lane.with_chunk((block / FAN_OUT as u64) as usize, |bytes| {
            let found = block::blocks(bytes).nth((block % FAN_OUT as u64) as usize);
            found.map(|found| found.unpack(&mut self.rows))
        })?;
        self.block = block;
        Some(self.rows[(index % BLOCK_ROWS as u64) as usize])
    }
}

impl Iterator for Rows<'_> {
    type Item = Row;

    #[inline(always)]
    fn next(&mut self) -> Option<Row> {
        let index = self.indices.next()?;
        self.row(index)
    }
}

impl DoubleEndedIterator for Rows<'_> {
    fn next_back(&mut self) -> Option<Row> {
        self.indices.next_back().and_then(|index| self.row(index))
    }
}
