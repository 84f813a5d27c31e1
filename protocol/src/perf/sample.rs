//! SAMPLE records, and the same leading fields where they trail other records.

use super::{Cursor, EventAttr, Record, RecordKind, read_format, sample_type as has};

/// Who wrote a record, when and where. A field that the event did not ask for is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SampleId {
    pub id: Option<u64>,
    /// In the recorder's pid namespace: 0 for a task outside it, `u32::MAX` for one that is gone.
    pub pid: Option<u32>,
    pub tid: Option<u32>,
    pub time_ns: Option<u64>,
    pub cpu: Option<u32>,
}

/// A run of u64 values at any alignment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Words<'a>(&'a [u8]);

impl<'a> Words<'a> {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = u64> + ExactSizeIterator + use<'a> {
        self.0.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Reads a count, and then that many values.
    pub fn take_counted(cursor: &mut Cursor<'a>) -> Option<Self> {
        let count = cursor.u64()?;
        Self::take(cursor, count)
    }

    fn take(cursor: &mut Cursor<'a>, count: u64) -> Option<Self> {
        cursor.bytes(count.checked_mul(8)?).map(Self)
    }
}

#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Sample<'a> {
    pub origin: SampleId,
    pub ip: Option<u64>,
    pub addr: Option<u64>,
    pub period: Option<u64>,
    /// Counter values, laid out as the attr's `read_format` says.
    pub read: Words<'a>,
    /// Innermost first, with the kernel's context markers.
    pub callchain: Words<'a>,
    /// A tracepoint's fields.
    pub raw: &'a [u8],
    /// 0 without user registers, 1 for a 32-bit task, 2 for a 64-bit one.
    pub user_abi: u64,
    /// One for each bit of the attr's `sample_regs_user`, lowest first.
    pub user_regs: Words<'a>,
    /// The part of the copied stack that the kernel filled.
    pub user_stack: &'a [u8],
}

impl<'a> Sample<'a> {
    /// `None` if the record is no sample, or is shorter than `attr` says.
    pub fn parse(record: Record<'a>, attr: &EventAttr) -> Option<Self> {
        if record.kind() != RecordKind::SAMPLE {
            return None;
        }
        let wants = |field: u64| attr.sample_type & field != 0;
        let cursor = &mut Cursor::new(record.body());
        let mut word = |field: u64| if wants(field) { cursor.u64().map(Some) } else { Some(None) };
        let mut sample = Self::default();
        let identifier = word(has::IDENTIFIER)?;
        sample.ip = word(has::IP)?;
        sample.origin.set_task(word(has::TID)?);
        sample.origin.time_ns = word(has::TIME)?;
        sample.addr = word(has::ADDR)?;
        sample.origin.id = word(has::ID)?.or(identifier);
        word(has::STREAM_ID)?;
        sample.origin.cpu = word(has::CPU)?.map(|cpu| cpu as u32);
        sample.period = word(has::PERIOD)?;
        if wants(has::READ) {
            sample.read = take_read_values(cursor, attr.read_format)?;
        }
        if wants(has::CALLCHAIN) {
            sample.callchain = Words::take_counted(cursor)?;
        }
        if wants(has::RAW) {
            let len = cursor.u32()?;
            sample.raw = cursor.bytes(len.into())?;
        }
        if wants(has::BRANCH_STACK) {
            skip_branches(cursor, attr.branch_sample_type)?;
        }
        if wants(has::REGS_USER) {
            sample.user_abi = cursor.u64()?;
            if sample.user_abi != 0 {
                sample.user_regs = Words::take(cursor, attr.sample_regs_user.count_ones().into())?;
            }
        }
        if wants(has::STACK_USER) {
            let len = cursor.u64()?;
            if len != 0 {
                let stack = cursor.bytes(len)?;
                sample.user_stack = &stack[..cursor.u64()?.min(len) as usize];
            }
        }
        Some(sample)
    }
}

impl SampleId {
    /// Reads the trailer of a record that is not a sample.
    pub fn parse_trailer(record: Record<'_>, attr: &EventAttr) -> Option<Self> {
        let body = record.body();
        let mut cursor = Cursor::new(&body[body.len().checked_sub(attr.trailer_bytes())?..]);
        let mut word = |field: u64| if attr.sample_type & field != 0 { cursor.u64() } else { None };
        let mut origin = Self::default();
        origin.set_task(word(has::TID));
        origin.time_ns = word(has::TIME);
        origin.id = word(has::ID);
        word(has::STREAM_ID);
        origin.cpu = word(has::CPU).map(|cpu| cpu as u32);
        origin.id = word(has::IDENTIFIER).or(origin.id);
        Some(origin)
    }

    fn set_task(&mut self, word: Option<u64>) {
        self.pid = word.map(|word| word as u32);
        self.tid = word.map(|word| (word >> 32) as u32);
    }
}

fn take_read_values<'a>(cursor: &mut Cursor<'a>, format: u64) -> Option<Words<'a>> {
    let count_of = |bits: u64| u64::from((format & bits).count_ones());
    let times = count_of(read_format::TIME_ENABLED | read_format::TIME_RUNNING);
    let per_value = 1 + count_of(read_format::ID | read_format::LOST);
    let count = if format & read_format::GROUP != 0 {
        let members = Cursor::new(cursor.rest()).u64()?;
        members.checked_mul(per_value)?.checked_add(1 + times)?
    } else {
        times + per_value
    };
    Words::take(cursor, count)
}

fn skip_branches(cursor: &mut Cursor<'_>, branch_sample_type: u64) -> Option<()> {
    const HW_INDEX: u64 = 1 << 17;
    const COUNTERS: u64 = 1 << 19;
    let count = cursor.u64()?;
    if branch_sample_type & HW_INDEX != 0 {
        cursor.u64()?;
    }
    let words_each = if branch_sample_type & COUNTERS != 0 { 4 } else { 3 };
    Words::take(cursor, count.checked_mul(words_each)?).map(drop)
}
