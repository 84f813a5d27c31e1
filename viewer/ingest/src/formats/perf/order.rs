//! Records as perf wrote them, a ring at a time, to time order.
//!
//! perf empties all its rings in rounds. A round may overlap the next in time, but not the one
//! after it, so what is older than the newest record of the round before can be let go.

use ringscope_model::limits::MAX_WAITING_BYTES;

use super::events::Stamp;

/// A CPU that is held up between stamping a record and writing it, as a virtual one may be, misses
/// its round. More patience keeps more records in memory.
const LATE_WRITE_NS: u64 = 100_000_000;

/// Records that wait for their turn.
#[derive(Default)]
pub(super) struct Waiting {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    /// The bytes of the release before, kept for their allocation.
    spare: Vec<u8>,
    /// How much was left after the last release.
    left_bytes: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub time_ns: u64,
    pub event: u16,
    pub cpu: Option<u16>,
    at: u32,
    len_bytes: u16,
}

/// How far one file has come.
#[derive(Default)]
pub(super) struct Rounds {
    pub newest_ns: u64,
    /// No later record of the file is older.
    pub watermark_ns: u64,
    pub bytes_in_round: u64,
    newest_before_round_ns: u64,
}

impl Rounds {
    pub fn end_round(&mut self) {
        let settled_ns = std::mem::replace(&mut self.newest_before_round_ns, self.newest_ns);
        self.watermark_ns = settled_ns.saturating_sub(LATE_WRITE_NS);
        self.bytes_in_round = 0;
    }
}

impl Waiting {
    #[inline]
    pub fn push(&mut self, time_ns: u64, stamp: Stamp, record: &[u8]) {
        let (at, len_bytes) = (self.bytes.len() as u32, record.len() as u16);
        self.entries.push(Entry { time_ns, event: stamp.event, cpu: stamp.cpu, at, len_bytes });
        self.bytes.extend_from_slice(record);
    }

    /// Whether a release would pay for copying what stays.
    pub fn has_grown(&self) -> bool {
        self.bytes.len() > self.left_bytes + self.left_bytes / 2
    }

    /// If too much waits: the time up to which half of it can go.
    #[inline]
    pub fn overflow_limit_ns(&mut self) -> Option<u64> {
        (self.bytes.len() + size_of_val(&self.entries[..]) > MAX_WAITING_BYTES / 2).then(|| {
            self.entries.sort_by_key(|entry| entry.time_ns);
            self.entries[self.entries.len() / 2].time_ns
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Entry, &[u8])> {
        self.entries.iter().map(|entry| (entry, entry.bytes(&self.bytes)))
    }

    /// Hands over, in order, all up to and including `limit_ns`. Ties keep the file's order.
    pub fn release(&mut self, limit_ns: u64, mut take: impl FnMut(&Entry, &[u8])) {
        self.entries.sort_by_key(|entry| entry.time_ns);
        let due = self.entries.partition_point(|entry| entry.time_ns <= limit_ns);
        for entry in self.entries.drain(..due) {
            take(&entry, entry.bytes(&self.bytes));
        }
        self.spare.clear();
        for entry in &mut self.entries {
            let at = self.spare.len() as u32;
            self.spare.extend_from_slice(entry.bytes(&self.bytes));
            entry.at = at;
        }
        std::mem::swap(&mut self.bytes, &mut self.spare);
        self.left_bytes = self.bytes.len();
    }
}

impl Entry {
    #[inline]
    fn bytes<'a>(&self, all: &'a [u8]) -> &'a [u8] {
        &all[self.at as usize..][..self.len_bytes.into()]
    }
}
