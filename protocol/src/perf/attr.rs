//! The parts of `perf_event_attr` that say what an event is and how its records are laid out.

use super::{Cursor, Record, RecordKind};

/// Values of [`EventAttr::event_type`]. Other values name a PMU in sysfs.
pub mod event_type {
    pub const HARDWARE: u32 = 0;
    pub const SOFTWARE: u32 = 1;
    pub const TRACEPOINT: u32 = 2;
    pub const RAW: u32 = 4;
}

/// Bits of [`EventAttr::sample_type`].
pub mod sample_type {
    pub const IP: u64 = 1 << 0;
    pub const TID: u64 = 1 << 1;
    pub const TIME: u64 = 1 << 2;
    pub const ADDR: u64 = 1 << 3;
    pub const READ: u64 = 1 << 4;
    pub const CALLCHAIN: u64 = 1 << 5;
    pub const ID: u64 = 1 << 6;
    pub const CPU: u64 = 1 << 7;
    pub const PERIOD: u64 = 1 << 8;
    pub const STREAM_ID: u64 = 1 << 9;
    pub const RAW: u64 = 1 << 10;
    pub const BRANCH_STACK: u64 = 1 << 11;
    pub const REGS_USER: u64 = 1 << 12;
    pub const STACK_USER: u64 = 1 << 13;
    pub const IDENTIFIER: u64 = 1 << 16;
}

/// Bits of [`EventAttr::read_format`].
pub mod read_format {
    pub const TIME_ENABLED: u64 = 1 << 0;
    pub const TIME_RUNNING: u64 = 1 << 1;
    pub const ID: u64 = 1 << 2;
    pub const GROUP: u64 = 1 << 3;
    pub const LOST: u64 = 1 << 4;
}

/// A bit of the attr's flag word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AttrFlag {
    Inherit = 1,
    ExcludeUser = 4,
    ExcludeKernel = 5,
    Frequency = 10,
    SampleIdAll = 18,
    UseClockId = 25,
    ContextSwitch = 26,
    WriteBackward = 27,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct EventAttr {
    pub event_type: u32,
    pub config: u64,
    /// Events between samples, or samples a second with [`AttrFlag::Frequency`].
    pub period: u64,
    pub sample_type: u64,
    pub read_format: u64,
    pub flags: u64,
    pub branch_sample_type: u64,
    pub sample_regs_user: u64,
    pub sample_stack_user: u32,
    pub clock_id: u32,
}

impl EventAttr {
    /// Reads an attr of any age: fields that it is too short for are zero.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let u64_at = |at: usize| Cursor::new(bytes.get(at..)?).u64();
        let u32_at = |at: usize| Cursor::new(bytes.get(at..)?).u32();
        Some(Self {
            event_type: u32_at(0)?,
            config: u64_at(8)?,
            period: u64_at(16)?,
            sample_type: u64_at(24)?,
            read_format: u64_at(32)?,
            flags: u64_at(40)?,
            branch_sample_type: u64_at(72).unwrap_or(0),
            sample_regs_user: u64_at(80).unwrap_or(0),
            sample_stack_user: u32_at(88).unwrap_or(0),
            clock_id: u32_at(92).unwrap_or(0),
        })
    }

    pub fn has(&self, flag: AttrFlag) -> bool {
        self.flags >> flag as u32 & 1 != 0
    }

    /// Whether this is the software event that counts nothing and only carries side records.
    pub fn is_dummy(&self) -> bool {
        const DUMMY_CONFIG: u64 = 9;
        self.event_type == event_type::SOFTWARE && self.config == DUMMY_CONFIG
    }

    /// The length of what `sample_id_all` appends to a record that is not a sample.
    pub fn trailer_bytes(&self) -> usize {
        use sample_type::{CPU, ID, IDENTIFIER, STREAM_ID, TID, TIME};
        let fields = self.sample_type & (TID | TIME | ID | STREAM_ID | CPU | IDENTIFIER);
        if self.has(AttrFlag::SampleIdAll) { 8 * fields.count_ones() as usize } else { 0 }
    }
}

/// Where the records of one ring keep their time. All events of a ring must agree on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TimeLayout {
    /// From the first byte of a sample; 0 if it has no time.
    pub sample_time_at: u16,
    /// Back from the end of any other record; 0 if it has no time.
    pub other_time_back: u16,
}

impl TimeLayout {
    /// The layout of events with this `sample_type` and `sample_id_all`.
    pub fn from_sample_type(bits: u64) -> Self {
        use sample_type::{CPU, ID, IDENTIFIER, IP, STREAM_ID, TID, TIME};
        if bits & TIME == 0 {
            return Self::default();
        }
        let bytes_of = |fields: u64| 8 * (bits & fields).count_ones() as u16;
        Self {
            sample_time_at: 8 + bytes_of(IDENTIFIER | IP | TID),
            other_time_back: bytes_of(TIME | ID | STREAM_ID | CPU | IDENTIFIER),
        }
    }

    /// The offset of the record's time, if it lies wholly after the record's header.
    #[inline]
    pub fn time_offset(&self, record: Record<'_>) -> Option<usize> {
        let len = record.bytes().len();
        let at = match record.kind() {
            RecordKind::SAMPLE => usize::from(self.sample_time_at),
            _ => len.checked_sub(usize::from(self.other_time_back))?,
        };
        (at >= 8 && at + 8 <= len).then_some(at)
    }

    pub fn time_ns(&self, record: Record<'_>) -> Option<u64> {
        Cursor::new(&record.bytes()[self.time_offset(record)?..]).u64()
    }
}
