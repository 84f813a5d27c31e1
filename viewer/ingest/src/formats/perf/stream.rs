//! One file's data section, in pieces of any size, to whole records.
//!
//! Two of perf's own records are followed by a payload that their size leaves out, and two more
//! hold pieces of one zstd stream of further records.

use ringscope_model::limits::MAX_PERF_HEADER_BYTES;
use ringscope_protocol::perf::{Cursor, Record};

use crate::compression::{Decompressor, StreamEnding};

const TRACING_DATA: u32 = 66;
const AUXTRACE: u32 = 71;
const COMPRESSED: u32 = 81;
const COMPRESSED2: u32 = 83;
/// The kernel's kinds and perf's own both lie far below this.
const MAX_KIND: u32 = 255;

pub(super) enum Item<'a> {
    Record(Record<'a>),
    TracingData(&'a [u8]),
    /// This many bytes of a hardware trace were skipped.
    HardwareTrace(u64),
}

#[derive(Default)]
pub(super) struct RecordStream {
    outer: RecordSplitter,
    compressed: Option<(Decompressor, RecordSplitter)>,
}

#[derive(Default)]
struct RecordSplitter {
    /// The start of an item whose end has not come yet.
    unfinished: Vec<u8>,
    skip_bytes: u64,
    used_bytes: u64,
    is_damaged: bool,
}

pub(super) enum Flaw {
    CutShort,
    /// Counted from the first record.
    DamagedAt(u64),
}

impl RecordStream {
    pub fn feed(&mut self, bytes: &[u8], take: &mut impl FnMut(Item<'_>)) {
        let compressed = &mut self.compressed;
        self.outer.feed(bytes, &mut |item| match compressed_bytes(&item) {
            Some(bytes) => {
                let (zstd, inner) = compressed
                    .get_or_insert_with(|| (Decompressor::zstd(), RecordSplitter::default()));
                zstd.push(bytes);
                inner.drain(zstd, false, take);
            }
            None => take(item),
        });
    }

    pub fn is_compressed(&self) -> bool {
        self.compressed.is_some()
    }

    pub fn finish(&mut self, take: &mut impl FnMut(Item<'_>)) -> Option<Flaw> {
        let mut is_damaged = self.outer.is_damaged;
        if let Some((mut zstd, mut inner)) = self.compressed.take() {
            inner.drain(&mut zstd, true, take);
            is_damaged |= inner.is_damaged || zstd.ending == Some(StreamEnding::Damaged);
        }
        if is_damaged {
            return Some(Flaw::DamagedAt(self.outer.used_bytes));
        }
        (!self.outer.unfinished.is_empty() || self.outer.skip_bytes > 0).then_some(Flaw::CutShort)
    }
}

#[inline]
fn compressed_bytes<'a>(item: &Item<'a>) -> Option<&'a [u8]> {
    let Item::Record(record) = item else { return None };
    let mut cursor = Cursor::new(record.body());
    match record.kind().0 {
        COMPRESSED => Some(record.body()),
        COMPRESSED2 => cursor.u64().and_then(|len| cursor.bytes(len)),
        _ => None,
    }
}

impl RecordSplitter {
    fn drain(&mut self, zstd: &mut Decompressor, is_end: bool, take: &mut impl FnMut(Item<'_>)) {
        while !self.is_damaged && zstd.pull(&mut self.unfinished, is_end) {
            self.split_unfinished(take);
        }
    }

    fn feed(&mut self, bytes: &[u8], take: &mut impl FnMut(Item<'_>)) {
        if !self.is_damaged {
            self.unfinished.extend_from_slice(bytes);
            self.split_unfinished(take);
        }
    }

    fn split_unfinished(&mut self, take: &mut impl FnMut(Item<'_>)) {
        let mut bytes = std::mem::take(&mut self.unfinished);
        let mut used = 0;
        while let Some(len) = self.split_one(&bytes[used..], take) {
            used += len;
        }
        self.used_bytes += used as u64;
        bytes.drain(..used);
        self.unfinished = bytes;
    }

    /// Returns how many bytes it used; `None` if it can use none.
    #[inline]
    fn split_one(&mut self, bytes: &[u8], take: &mut impl FnMut(Item<'_>)) -> Option<usize> {
        if self.skip_bytes > 0 {
            let len = self.skip_bytes.min(bytes.len() as u64);
            self.skip_bytes -= len;
            return (len > 0).then_some(len as usize);
        }
        self.is_damaged = bytes.len() >= 8 && !starts_with_record(bytes);
        let record = Record::parse(bytes).filter(|_| !self.is_damaged)?;
        let (len, mut body) = (record.bytes().len(), Cursor::new(record.body()));
        match record.kind().0 {
            TRACING_DATA => {
                let payload_bytes = body.u32().unwrap_or(0) as usize;
                self.is_damaged = payload_bytes > MAX_PERF_HEADER_BYTES;
                take(Item::TracingData(bytes[len..].get(..payload_bytes)?));
                return Some(len + payload_bytes);
            }
            AUXTRACE => {
                self.skip_bytes = body.u64().unwrap_or(0);
                take(Item::HardwareTrace(self.skip_bytes));
            }
            _ => take(Item::Record(record)),
        }
        Some(len)
    }
}

/// Whether the first eight bytes can be a record's header.
#[inline]
pub(super) fn starts_with_record(bytes: &[u8]) -> bool {
    let Some(header) = Cursor::new(bytes).u64() else { return false };
    (1..=MAX_KIND).contains(&(header as u32)) && header >> 48 >= 8
}
