//! Record boundaries and kinds.

use super::Cursor;

/// `perf_event_header.type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordKind(pub u32);

impl RecordKind {
    pub const MMAP: Self = Self(1);
    pub const LOST: Self = Self(2);
    pub const COMM: Self = Self(3);
    pub const EXIT: Self = Self(4);
    pub const THROTTLE: Self = Self(5);
    pub const UNTHROTTLE: Self = Self(6);
    pub const FORK: Self = Self(7);
    pub const SAMPLE: Self = Self(9);
    pub const MMAP2: Self = Self(10);
    pub const LOST_SAMPLES: Self = Self(13);
    pub const SWITCH: Self = Self(14);
    pub const SWITCH_CPU_WIDE: Self = Self(15);
    pub const CALLCHAIN_DEFERRED: Self = Self(22);

    /// Whether records of this kind count as events. The others describe tasks and the ring.
    #[inline]
    pub fn is_event(self) -> bool {
        matches!(self, Self::SAMPLE | Self::SWITCH | Self::SWITCH_CPU_WIDE)
    }

    /// The kernel's name for it, without `PERF_RECORD_`.
    pub fn name(self) -> &'static str {
        #[rustfmt::skip]
        const NAMES: [&str; 22] = [
            "MMAP", "LOST", "COMM", "EXIT", "THROTTLE", "UNTHROTTLE", "FORK", "READ", "SAMPLE",
            "MMAP2", "AUX", "ITRACE_START", "LOST_SAMPLES", "SWITCH", "SWITCH_CPU_WIDE",
            "NAMESPACES", "KSYMBOL", "BPF_EVENT", "CGROUP", "TEXT_POKE", "AUX_OUTPUT_HW_ID",
            "CALLCHAIN_DEFERRED",
        ];
        NAMES.get((self.0 as usize).wrapping_sub(1)).copied().unwrap_or("UNKNOWN")
    }
}

/// One whole record, with its 8-byte header.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    bytes: &'a [u8],
}

impl<'a> Record<'a> {
    /// The record at the front of `bytes`; `None` if it is cut short or claims under 8 bytes.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let header: &[u8; 8] = bytes.first_chunk()?;
        let len = usize::from(u16::from_le_bytes([header[6], header[7]]));
        bytes.get(..len).filter(|_| len >= header.len()).map(|bytes| Self { bytes })
    }

    #[inline]
    pub fn kind(&self) -> RecordKind {
        RecordKind(u32::from_le_bytes(std::array::from_fn(|i| self.bytes[i])))
    }

    #[inline]
    pub fn misc(&self) -> u16 {
        u16::from_le_bytes([self.bytes[4], self.bytes[5]])
    }

    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// What follows the header.
    #[inline]
    pub fn body(&self) -> &'a [u8] {
        &self.bytes[8..]
    }

    /// The id of the event that wrote it, given that all events ask for `IDENTIFIER` and
    /// `sample_id_all`, as ringscope's do.
    #[inline]
    pub fn identifier(&self) -> Option<u64> {
        match self.kind() {
            RecordKind::SAMPLE => Cursor::new(self.body()).u64(),
            _ => self.body().last_chunk().copied().map(u64::from_le_bytes),
        }
    }
}

/// The records in ring bytes, up to the first that is not whole.
#[derive(Clone, Debug)]
pub struct Records<'a> {
    rest: &'a [u8],
}

impl<'a> Records<'a> {
    pub fn new(ring_bytes: &'a [u8]) -> Self {
        Self { rest: ring_bytes }
    }

    /// The bytes not yet returned.
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    #[inline]
    fn next(&mut self) -> Option<Record<'a>> {
        let record = Record::parse(self.rest)?;
        self.rest = &self.rest[record.bytes.len()..];
        Some(record)
    }
}
