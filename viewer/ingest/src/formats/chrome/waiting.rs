//! What is kept of an event until the file has ended. Times are the file's own, in nanoseconds.

use std::cmp::Reverse;

use bytemuck::{CheckedBitPattern, NoUninit};
use ringscope_model::store::Sortable;
use ringscope_model::{LabelId, ThreadId};

use super::names::Key;

/// The end of a span that has none.
pub(super) const UNCLOSED: i64 = i64::MAX;

/// Sorted by thread, and then with each span before those inside it.
#[derive(Clone, Copy, NoUninit, CheckedBitPattern)]
#[repr(C)]
pub(super) struct Span {
    pub start: i64,
    pub end: i64,
    /// Which beginning this was, from 1; 0 for a span that came whole. It decides between equals.
    pub ordinal: u64,
    /// The code of a `BlobId`.
    pub details: u64,
    pub label: LabelId,
    /// How many threads were met before its own.
    pub thread_index: u32,
}

/// The beginning or the end of a thread's span. Sorted by time.
#[derive(Clone, Copy, NoUninit, CheckedBitPattern)]
#[repr(C)]
pub(super) struct Edge {
    pub time: i64,
    pub details: u64,
    pub label: LabelId,
    pub thread_index: u32,
    pub side: Side,
}

#[derive(Clone, Copy, PartialEq, NoUninit, CheckedBitPattern)]
#[repr(u64)]
pub(super) enum Side {
    Begin,
    End,
    EndWithArgs,
}

/// All that is not a thread's span. Sorted by time.
#[derive(Clone, Copy, NoUninit, CheckedBitPattern)]
#[repr(C)]
pub(super) struct Moment {
    pub time: i64,
    /// For asynchronous spans and flows.
    pub key: Key,
    pub details: u64,
    pub label: LabelId,
    /// A counter has none, and leaves the default.
    pub thread: ThreadId,
    pub role: Role,
    pub flows_in: bool,
    pub flows_out: bool,
    pub padding: [u8; 5],
}

#[derive(Clone, Copy, PartialEq, NoUninit, CheckedBitPattern)]
#[repr(u8)]
pub(super) enum Role {
    ThreadInstant,
    ProcessInstant,
    GlobalInstant,
    AsyncBegin,
    AsyncStep,
    AsyncEnd,
    Flow,
    /// A flow that is no event, but a property of a span.
    BoundFlow,
    Counter,
}

impl Sortable for Span {
    type Key = (i64, Reverse<i64>, u64);

    fn group(&self) -> u32 {
        self.thread_index
    }

    fn key(&self) -> Self::Key {
        (self.start, Reverse(self.end), self.ordinal)
    }
}

impl Sortable for Edge {
    type Key = i64;

    fn key(&self) -> i64 {
        self.time
    }
}

impl Sortable for Moment {
    type Key = i64;

    fn key(&self) -> i64 {
        self.time
    }
}
