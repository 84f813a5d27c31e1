//! How perf's records wait in the sorter, and when they are due.
//!
//! perf empties all its rings in rounds. A round may overlap the next in time, but not the one
//! after it, so what is older than the newest record of the round before can be let go.

use ringscope_protocol::perf::Record;

use super::events::RecordStamp;
use crate::kernel::Items;

/// A CPU that is held up between stamping a record and writing it, as a virtual one may be, misses
/// its round. More patience keeps more records in memory.
const LATE_WRITE_NS: u64 = 100_000_000;

/// Records stay as bytes, since their stacks can be unwound only in time order.
#[derive(Default)]
pub(super) struct RawRecords {
    bytes: Vec<u8>,
    entries: Vec<(u16, Option<u16>, u32)>,
}

#[derive(Clone, Copy)]
pub(super) struct RawRecord<'a> {
    pub event: usize,
    pub cpu: Option<u32>,
    /// `None` stands for the start of a gap.
    pub record: Option<Record<'a>>,
}

impl RawRecords {
    #[inline]
    pub fn push(&mut self, stamp: RecordStamp, record: Option<Record<'_>>) -> u32 {
        let at = record.map_or(u32::MAX, |_| self.bytes.len() as u32);
        self.bytes.extend_from_slice(record.map_or(&[], |record| record.bytes()));
        self.entries.push((stamp.event, stamp.cpu, at));
        self.entries.len() as u32 - 1
    }
}

impl Items for RawRecords {
    type Item<'a> = RawRecord<'a>;

    #[inline]
    fn item(&self, index: u32) -> RawRecord<'_> {
        let (event, cpu, at) = self.entries[index as usize];
        let record = self.bytes.get(at as usize..).and_then(Record::parse);
        RawRecord { event: event.into(), cpu: cpu.map(u32::from), record }
    }

    #[inline]
    fn len_bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&self.entries[..])
    }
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

/// The time of the totals that `perf record --off-cpu` writes last. perf makes up one that is
/// later than any real time.
pub(super) const AT_THE_END: i64 = i64::MAX;

#[inline]
pub(super) fn signed(time_ns: u64) -> i64 {
    i64::try_from(time_ns).unwrap_or(AT_THE_END)
}
