//! What threads waited for: one lane of long sleeps for each thread.
//!
//! A thread's states say when it slept. A wait here lies within one such sleep, and covers all of
//! it only if its beginning and end were seen, so look it up with [`Waits::during`].

use std::collections::BTreeMap;

pub use ringscope_protocol::waits::{ResourceKind, SocketRole, WaitCondition, WaitEnding};
use rustc_hash::FxHashMap;

use crate::arena::{StackId, StrId, ThreadId};
use crate::store::{Lane, Row, Store};
use crate::time::TimeRange;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wait {
    pub range: TimeRange,
    /// What the system call returned: an error is its negative number.
    pub result: Option<i64>,
    /// Also the sender of the packet that woke it over loopback.
    pub waker: Option<ThreadId>,
    pub details: WaitDetails,
}

/// What many waits have in common. What is not known is the empty string or stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct WaitDetails {
    /// Empty outside a system call, as in a page fault.
    pub syscall: StrId,
    /// Such as `FUTEX_WAIT` or `F_SETLKW`; for a call that polls, `read` or `write`.
    pub operation: StrId,
    pub resource: Resource,
    pub ending: WaitEnding,
    /// The kernel's frames, called from the user's.
    pub stack: StackId,
    /// The stack is that of an earlier wait at the same site, whose rate was too high to take each.
    pub stack_is_borrowed: bool,
    /// An interrupt's has only the kernel's frames.
    pub waker_stack: StackId,
    pub condition: WaitCondition,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resource {
    pub kind: ResourceKind,
    /// A path, `pipe:[4711]`, or `TCP 127.0.0.1:5432` with the address of the end that accepted.
    pub name: StrId,
    /// The inode of a file, pipe or socket; a futex's address; a child's pid.
    pub id: u64,
    pub role: SocketRole,
    pub local_address: StrId,
    pub peer_address: StrId,
}

/// A row's `aux` is the result. Its `value` is the waker plus one, above an index into `details`.
#[derive(Default)]
pub struct Waits {
    lanes: BTreeMap<ThreadId, Lane>,
    /// With whether there is a result.
    details: Vec<(WaitDetails, bool)>,
    detail_indices: FxHashMap<(WaitDetails, bool), u32>,
}

impl Waits {
    /// Appends a wait to the thread's. What would overlap the one before is cut off.
    pub fn add(&mut self, store: &Store, thread: ThreadId, wait: &Wait) {
        let row = self.row(wait);
        self.push(store, thread, row);
    }

    /// As [`add`](Self::add), for what [`row`](Self::row) gave.
    pub fn push(&mut self, store: &Store, thread: ThreadId, row: Row) {
        let lane = self.lanes.entry(thread).or_insert_with(|| Lane::new(store.clone()));
        if row.end > lane.end() {
            lane.push(row);
        }
    }

    pub fn row(&mut self, wait: &Wait) -> Row {
        let details = (wait.details, wait.result.is_some());
        let index = *self.detail_indices.entry(details).or_insert_with(|| {
            self.details.push(details);
            self.details.len() as u32 - 1
        });
        let waker = wait.waker.map_or(0, |waker| u64::from(waker.0) + 1);
        let (value, aux) = (waker << 32 | u64::from(index), wait.result.unwrap_or(0) as u64);
        Row { end: wait.range.end, ..Row::instant(wait.range.start, value, aux) }
    }

    /// The best evidence about one sleep: the last that overlaps it.
    pub fn during(&self, thread: ThreadId, sleep: TimeRange) -> Option<Wait> {
        self.of(thread, sleep).last()
    }

    /// The thread's waits that overlap `range`, in order. They are not clipped.
    pub fn of(&self, thread: ThreadId, range: TimeRange) -> impl Iterator<Item = Wait> {
        self.rows(thread, range).map(|row| self.read(&row))
    }

    pub fn rows(&self, thread: ThreadId, range: TimeRange) -> impl Iterator<Item = Row> {
        self.lanes.get(&thread).into_iter().flat_map(move |lane| lane.rows(range))
    }

    /// Its rows are for [`read`](Self::read).
    pub fn lane(&self, thread: ThreadId) -> Option<&Lane> {
        self.lanes.get(&thread)
    }

    pub fn read(&self, row: &Row) -> Wait {
        let (details, has_result) = self.details[row.value as u32 as usize];
        Wait {
            range: row.range(),
            result: has_result.then_some(row.aux as i64),
            waker: ((row.value >> 32) as u32).checked_sub(1).map(ThreadId),
            details,
        }
    }

    /// Those that have any, in the order of their ids.
    pub fn threads(&self) -> impl Iterator<Item = ThreadId> {
        self.lanes.keys().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.lanes.is_empty()
    }
}
