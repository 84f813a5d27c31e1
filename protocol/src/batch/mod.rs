//! Packs ring bytes into a [`Batch`] and back, without loss.
//!
//! Most records differ from an earlier one only in their time. A batch keeps each distinct record
//! once, so zstd has a few bytes to compress for each event, and a reader decodes each only once.

mod columns;

use crate::frame::FrameError;
use crate::limits::MAX_BATCH_BYTES;
use crate::payload::Batch;
use crate::perf::{Record, RecordKind, Records, TimeLayout};
use crate::varint;

/// More slots find more repeats in a many-task load; fewer stay in the CPU's cache.
const SLOT_BITS: u32 = 14;

/// Collects the bytes of one ring until [`finish`](Self::finish) makes a batch of them.
pub struct BatchPacker {
    layout: TimeLayout,
    batch: Batch,
    entry_offsets: Vec<u32>,
    /// The entry last seen with each hash. Stale ones are harmless: bytes are compared.
    slots: Vec<u32>,
    previous_ns: u64,
    totals: BatchTotals,
    last_entry: EntryHandle,
}

/// Names a distinct record for as long as its batch is not finished. The default names none.
#[derive(Clone, Copy, Debug, Default)]
pub struct EntryHandle {
    /// Counted from 1.
    batch: u32,
    index: u32,
    len_bytes: u16,
}

/// What went into a batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BatchTotals {
    pub ring_bytes: usize,
    pub records: u64,
    /// The records that are events: samples and context switches.
    pub events: u64,
    pub first_ns: u64,
    pub last_ns: u64,
}

impl BatchPacker {
    pub fn new(layout: TimeLayout) -> Self {
        Self {
            layout,
            batch: Batch::default(),
            entry_offsets: Vec::new(),
            slots: vec![0; 1 << SLOT_BITS],
            previous_ns: 0,
            totals: BatchTotals::default(),
            last_entry: EntryHandle { batch: 1, ..EntryHandle::default() },
        }
    }

    /// Adds whole records and returns how many bytes it took: fewer than given once the batch is
    /// full, or where the rest is no record. `inspect` sees each record that is not a sample.
    pub fn push(&mut self, ring_bytes: &[u8], mut inspect: impl FnMut(Record<'_>)) -> usize {
        let before = self.totals.ring_bytes;
        for record in Records::new(ring_bytes) {
            if self.totals.ring_bytes + record.bytes().len() > MAX_BATCH_BYTES {
                break;
            }
            if record.kind() != RecordKind::SAMPLE {
                inspect(record);
            }
            self.push_record(record);
        }
        self.totals.ring_bytes - before
    }

    /// That of the record that was pushed last.
    pub fn last_entry(&self) -> EntryHandle {
        self.last_entry
    }

    /// Adds an event that differs from `entry` only in its time, which spares building its bytes.
    /// Returns false if the entry is of another batch, or this one is full.
    #[inline]
    pub fn push_repeat(&mut self, entry: EntryHandle, time_ns: u64) -> bool {
        let len_bytes = usize::from(entry.len_bytes);
        let fits = entry.batch == self.last_entry.batch
            && self.totals.ring_bytes + len_bytes <= MAX_BATCH_BYTES;
        if fits {
            varint::put(&mut self.batch.picks, u64::from(entry.index) + 1);
            self.push_time(time_ns, len_bytes, true);
        }
        fits
    }

    pub fn totals(&self) -> BatchTotals {
        self.totals
    }

    /// Returns the batch, with no watermark yet, and starts the next.
    pub fn finish(&mut self) -> (Batch, BatchTotals) {
        let mut batch = std::mem::take(&mut self.batch);
        if let Some((columns, lengths)) = columns::from_entries(&batch.entries) {
            (batch.entries, batch.entry_words) = (columns, Some(lengths));
        }
        batch.sample_time_at = self.layout.sample_time_at;
        batch.other_time_back = self.layout.other_time_back;
        self.entry_offsets.clear();
        self.previous_ns = 0;
        self.last_entry.batch = self.last_entry.batch.checked_add(1).unwrap_or(1);
        (batch, std::mem::take(&mut self.totals))
    }

    fn push_record(&mut self, record: Record<'_>) {
        let bytes = record.bytes();
        let (before, time_ns, after) = match self.layout.time_offset(record) {
            Some(at) => {
                let time = u64::from_le_bytes(std::array::from_fn(|i| bytes[at + i]));
                (&bytes[..at], time, &bytes[at + 8..])
            }
            None => (bytes, self.previous_ns, &[][..]),
        };
        let slot = (hash(after, hash(before, 0)) >> (64 - SLOT_BITS)) as usize;
        let index = self.slots[slot];
        let entries = &mut self.batch.entries;
        let is_repeat = self.entry_offsets.get(index as usize).is_some_and(|&at| {
            let entry = entries[at as usize..].get(..bytes.len());
            entry.is_some_and(|entry| entry.starts_with(before) && entry.ends_with(after))
        });
        if is_repeat {
            varint::put(&mut self.batch.picks, u64::from(index) + 1);
        } else {
            self.batch.picks.push(0);
            self.slots[slot] = self.entry_offsets.len() as u32;
            self.entry_offsets.push(entries.len() as u32);
            entries.extend_from_slice(before);
            entries.resize(entries.len() + bytes.len() - before.len() - after.len(), 0);
            entries.extend_from_slice(after);
        }
        (self.last_entry.index, self.last_entry.len_bytes) = (self.slots[slot], bytes.len() as u16);
        self.push_time(time_ns, bytes.len(), record.kind().is_event());
    }

    #[inline]
    fn push_time(&mut self, time_ns: u64, len_bytes: usize, is_event: bool) {
        let step = varint::zigzag_from_signed(time_ns.wrapping_sub(self.previous_ns) as i64);
        self.batch.times_low.push(step as u8);
        varint::put(&mut self.batch.times_high, step >> 8);
        self.previous_ns = time_ns;

        let totals = &mut self.totals;
        totals.first_ns = if totals.records == 0 { time_ns } else { totals.first_ns.min(time_ns) };
        totals.last_ns = totals.last_ns.max(time_ns);
        totals.records += 1;
        totals.events += u64::from(is_event);
        totals.ring_bytes += len_bytes;
    }
}

#[inline]
fn hash(bytes: &[u8], seed: u64) -> u64 {
    let (words, _) = bytes.as_chunks::<8>();
    // Rotating and adding is cheap; the one multiplication spreads the result to the top bits.
    let mixed = words
        .iter()
        .fold(seed, |h, word| h.rotate_left(23).wrapping_add(u64::from_le_bytes(*word)));
    (mixed ^ (mixed >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// One record of a batch: its time, and which entry holds the rest of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pick {
    pub time_ns: u64,
    pub entry: u32,
}

/// A batch whose entries and picks are known to be sound.
pub struct UnpackedBatch {
    layout: TimeLayout,
    entries: Vec<u8>,
    entry_offsets: Vec<u32>,
    picks: Vec<Pick>,
    ring_bytes: usize,
}

impl UnpackedBatch {
    pub fn new(mut batch: Batch) -> Result<Self, FrameError> {
        let too_large = || FrameError::Malformed("its batch is over the size limit");
        if batch.entries.len() > MAX_BATCH_BYTES || batch.times_low.len() > MAX_BATCH_BYTES / 8 {
            return Err(too_large());
        }
        let disagreement = || FrameError::Malformed("the columns of its batch do not agree");
        if let Some(lengths) = &batch.entry_words {
            batch.entries =
                columns::to_entries(&batch.entries, lengths).ok_or_else(disagreement)?;
        }
        let mut entry_offsets = vec![0];
        let mut offset = 0;
        for record in Records::new(&batch.entries) {
            offset += record.bytes().len() as u32;
            entry_offsets.push(offset);
        }
        let (picks, ring_bytes) = read_picks(&batch, &entry_offsets).ok_or_else(disagreement)?;
        if ring_bytes > MAX_BATCH_BYTES as u64 {
            return Err(too_large());
        }
        let layout = TimeLayout {
            sample_time_at: batch.sample_time_at,
            other_time_back: batch.other_time_back,
        };
        let ring_bytes = ring_bytes as usize;
        Ok(Self { layout, entries: batch.entries, entry_offsets, picks, ring_bytes })
    }

    /// Every record, in ring order.
    pub fn picks(&self) -> &[Pick] {
        &self.picks
    }

    /// The distinct records, whose times read as zero.
    pub fn entries(&self) -> Records<'_> {
        Records::new(&self.entries)
    }

    /// The entry that a pick of this batch names.
    pub fn entry(&self, index: u32) -> Record<'_> {
        let at = self.entry_offsets[index as usize] as usize;
        Record::parse(&self.entries[at..]).expect("entries were checked when unpacking")
    }

    /// The length of [`to_ring_bytes`](Self::to_ring_bytes).
    pub fn ring_bytes(&self) -> usize {
        self.ring_bytes
    }

    /// The bytes exactly as they left the ring.
    pub fn to_ring_bytes(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.ring_bytes);
        for pick in &self.picks {
            let record = self.entry(pick.entry);
            let start = out.len();
            out.extend_from_slice(record.bytes());
            if let Some(at) = self.layout.time_offset(record) {
                out[start + at..][..8].copy_from_slice(&pick.time_ns.to_le_bytes());
            }
        }
        out
    }
}

fn read_picks(batch: &Batch, entry_offsets: &[u32]) -> Option<(Vec<Pick>, u64)> {
    let mut picks = Vec::with_capacity(batch.times_low.len());
    let (mut codes, mut times_high) = (&batch.picks[..], &batch.times_high[..]);
    let (mut unused, mut time_ns, mut ring_bytes) = (0, 0u64, 0);
    for &low in &batch.times_low {
        let entry = match varint::take(&mut codes)? {
            0 => {
                unused += 1;
                unused - 1
            }
            code => u32::try_from(code - 1).ok()?,
        };
        let &[start, end] = entry_offsets.get(entry as usize..)?.first_chunk()?;
        ring_bytes += u64::from(end - start);
        let step = varint::take(&mut times_high)? << 8 | u64::from(low);
        time_ns = time_ns.wrapping_add_signed(varint::signed_from_zigzag(step));
        picks.push(Pick { time_ns, entry });
    }
    Some((picks, ring_bytes))
}
