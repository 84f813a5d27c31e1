//! What is kept of an event until the file has ended. Times are the file's own, in nanoseconds.

use std::cmp::Reverse;

use bytemuck::{CheckedBitPattern, NoUninit};
use ringscope_model::store::{BlobId, Sortable};
use ringscope_model::{LabelId, Model, StrId};

use super::ids::IdHash;

/// Times are in microseconds, so whole ones may be off by this much.
pub(super) const ROUNDING_NS: i64 = 1000;

/// Sorted by thread, and then with each span before those inside it.
#[derive(Clone, Copy, NoUninit, CheckedBitPattern)]
#[repr(C)]
pub(super) struct PendingSpan {
    pub start: i64,
    pub end: i64,
    /// The code of a `BlobId`.
    pub details: u64,
    /// Which beginning this was, from 1; 0 for a span that came whole. It decides between equals.
    pub ordinal: u32,
    pub ending: Ending,
    pub label: LabelId,
    /// How many threads were met before its own.
    pub thread_index: u32,
}

#[derive(Clone, Copy, PartialEq, NoUninit, CheckedBitPattern)]
#[repr(u32)]
pub(super) enum Ending {
    Seen,
    Missing,
    BeforeStart,
}

/// The beginning or the end of a thread's span. Sorted by thread, and then as in the file.
#[derive(Clone, Copy, NoUninit, CheckedBitPattern)]
#[repr(C)]
pub(super) struct SpanEdge {
    pub time: i64,
    pub details: u64,
    pub label: LabelId,
    pub thread_index: u32,
    pub is_end: bool,
    pub has_args: bool,
    pub padding: [u8; 6],
}

/// All that is neither a thread's span nor a sample. Sorted by time.
#[derive(Clone, Copy, NoUninit, CheckedBitPattern)]
#[repr(C)]
pub(super) struct PointEvent {
    pub time: i64,
    /// For asynchronous spans and flows.
    pub id: IdHash,
    pub details: u64,
    pub label: LabelId,
    /// A counter has none, and leaves the default.
    pub thread_index: u32,
    pub kind: PointKind,
    pub has_args: bool,
    pub flows_in: bool,
    pub flows_out: bool,
    pub padding: [u8; 4],
}

#[derive(Clone, Copy, PartialEq, NoUninit, CheckedBitPattern)]
#[repr(u8)]
pub(super) enum PointKind {
    ThreadInstant,
    ProcessInstant,
    GlobalInstant,
    AsyncBegin,
    AsyncStep,
    AsyncEnd,
    Flow,
    /// The end of a flow that leads to the next span of its thread.
    FlowToNextSpan,
    /// A flow that is no event, but a property of a span.
    BoundFlow,
    Counter,
}

impl PendingSpan {
    #[inline]
    pub fn open(start: i64, (label, details): (LabelId, u64), thread_index: u32) -> Self {
        let (end, ending) = (i64::MAX, Ending::Missing);
        Self { start, end, details, ordinal: 0, ending, label, thread_index }
    }

    #[inline]
    pub fn close(&mut self, end: i64) {
        self.end = end.max(self.start);
        self.ending = if end < self.start { Ending::BeforeStart } else { Ending::Seen };
    }

    /// Adds the arguments of its end to those of its beginning.
    pub fn add_args(&mut self, model: &mut Model, details: u64) {
        if let [Some(first), Some(last)] = [self.details, details].map(BlobId::from_code) {
            let both = [first, last].map(|it| model.details.json(it).unwrap_or_default());
            self.details = BlobId::code(Some(model.details.add_json(self.label, &both.concat())));
        }
    }
}

/// The name by which an end picks its span, if it has one.
#[inline]
pub(super) fn name_in_end(model: &Model, label: LabelId) -> Option<StrId> {
    Some(model.labels[label].name).filter(|&name| name != StrId::default())
}

impl Sortable for PendingSpan {
    type Key = (i64, Reverse<i64>, u32);

    fn group(&self) -> u32 {
        self.thread_index
    }

    fn key(&self) -> Self::Key {
        (self.start, Reverse(self.end), self.ordinal)
    }
}

impl Sortable for SpanEdge {
    type Key = ();

    fn group(&self) -> u32 {
        self.thread_index
    }

    fn key(&self) {}
}

impl Sortable for PointEvent {
    type Key = i64;

    fn key(&self) -> i64 {
        self.time
    }
}
