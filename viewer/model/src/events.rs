//! Every event in time order, for the event table and for `stream`.
//!
//! A log is a lane of instants. Each time-sorted origin has its own, and readers merge them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::store::{BlobId, Lane, Row, Rows, Store};
use crate::time::{TimeNs, TimeRange};
use crate::{Arena, LogId, ThreadId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub time: TimeNs,
    /// In whose context it happened; `None` for an idle CPU.
    pub thread: Option<ThreadId>,
    /// Its label, CPU and fields: see [`DetailStore::get`](crate::DetailStore::get).
    pub details: BlobId,
}

impl Event {
    /// Reads a row of one of [`EventLogs::logs`].
    pub fn from_row(row: &Row) -> Option<Self> {
        let thread = row.aux.checked_sub(1).map(|thread| ThreadId(thread as u32));
        Some(Self { time: row.start, thread, details: BlobId::from_code(row.value)? })
    }

    #[inline]
    pub fn row(self) -> Row {
        let thread = self.thread.map_or(0, |thread| u64::from(thread.0) + 1);
        Row::instant(self.time, BlobId::code(Some(self.details)), thread)
    }
}

pub struct EventLogs {
    logs: Arena<LogId, Lane>,
    are_kept: bool,
    store: Store,
}

impl EventLogs {
    pub(crate) fn new(store: Store) -> Self {
        Self { logs: Arena::default(), are_kept: true, store }
    }

    /// Whether readers fill the logs. Only the event table, `stream` and exports need them.
    #[inline]
    pub fn are_kept(&self) -> bool {
        self.are_kept
    }

    pub fn set_kept(&mut self, are_kept: bool) {
        self.are_kept = are_kept;
    }

    #[inline]
    pub fn logs(&self) -> &Arena<LogId, Lane> {
        &self.logs
    }

    pub fn add_log(&mut self) -> LogId {
        self.logs.push(Lane::new(self.store.clone()))
    }

    /// Appends an event, which must not be older than the last of that log.
    #[inline]
    pub fn push(&mut self, log: LogId, time: TimeNs, thread: Option<ThreadId>, details: BlobId) {
        self.logs[log].push(Event { time, thread, details }.row());
    }

    /// As [`push`](Self::push), for what [`Event::row`] gave.
    pub fn push_row(&mut self, log: LogId, row: Row) {
        self.logs[log].push(row);
    }

    /// The events in `range`, oldest first.
    pub fn during(&self, range: TimeRange) -> MergedEvents<'_> {
        MergedEvents::new(self.logs.values().map(|log| log.rows(range)).collect())
    }
}

/// Remembers which events were seen, to follow a model while it loads.
#[derive(Clone, Debug, Default)]
pub struct EventCursor {
    seen: Vec<u64>,
}

impl EventCursor {
    /// The events that were added since the last call, oldest first.
    pub fn take_new<'a>(&mut self, events: &'a EventLogs) -> MergedEvents<'a> {
        self.seen.resize(events.logs.len(), 0);
        let new_rows =
            events.logs.values().zip(&mut self.seen).map(|(log, seen)| {
                log.rows_by_index(std::mem::replace(seen, log.len())..log.len())
            });
        MergedEvents::new(new_rows.collect())
    }
}

/// A merge of logs. Events at the same time keep the order of their logs.
pub struct MergedEvents<'a> {
    logs: Vec<(Rows<'a>, Row)>,
    oldest: BinaryHeap<Reverse<(TimeNs, usize)>>,
}

impl<'a> MergedEvents<'a> {
    fn new(logs: Vec<Rows<'a>>) -> Self {
        let with_first = |mut rows: Rows<'a>| rows.next().map(|first| (rows, first));
        let logs: Vec<_> = logs.into_iter().filter_map(with_first).collect();
        let oldest =
            logs.iter().enumerate().map(|(log, (_, row))| Reverse((row.start, log))).collect();
        Self { logs, oldest }
    }
}

impl Iterator for MergedEvents<'_> {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        let Reverse((_, log)) = self.oldest.pop()?;
        let (rows, first) = &mut self.logs[log];
        let event = Event::from_row(first);
        if let Some(row) = rows.next() {
            *first = row;
            self.oldest.push(Reverse((row.start, log)));
        }
        event
    }
}
