//! Reading one ring into steps that nest correctly, whatever the ring holds.

use std::sync::atomic::{Ordering::*, fence};
use std::vec::Vec;

use super::mapping::Mapping;
use super::segment::Segment;
use crate::shared::layout::{SpanBufferKind, SpanBufferMemory, step};
use crate::shared::settings::OnFull;

/// Room is given back this often, so that a waiting thread need not wait for a whole ring.
const RECORDS_PER_RELEASE: u64 = 8192;

/// One thing that a thread did. Each comes with its time in ticks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// `what` is a definition's id or a function's code, `extra` the caller's code.
    Enter {
        what: u64,
        extra: u64,
    },
    /// A span is open whose entry belongs to the parent process, or was overwritten.
    Resume {
        what: u64,
        extra: u64,
    },
    /// Always of an open span.
    Exit,
    /// The same, by a jump or an exception.
    Unwound,
    /// A mark, a gauge with the bits of its value, or a call whose exit cannot be seen.
    Point {
        what: u64,
        extra: u64,
    },
    GapBegin,
    GapEnd,
    /// Records are missing here. What became of the open spans is not known, and a gap begins.
    Overwritten,
}

/// What a buffer left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SpanBufferCounts {
    pub dropped: u64,
    pub skipped: u64,
    pub overwritten: u64,
    pub waited_ns: u64,
    /// The ring's positions made no sense, and it is no longer read.
    pub is_damaged: bool,
}

pub struct SpanBufferReader {
    mapping: Mapping,
    ring_records: usize,
    /// Of a ring that is overwritten: how many of the newest entries are kept.
    kept_entries: Option<usize>,
    max_depth: usize,
    tail: u64,
    nesting: Nesting,
    overwritten: u64,
    is_damaged: bool,
}

struct Nesting {
    depth: usize,
    limit: usize,
    entries: u64,
}

impl SpanBufferReader {
    pub(super) fn new(segment: &Segment, area: u32, kind: SpanBufferKind) -> Option<Self> {
        let (settings, is_calls) = (&segment.settings, kind == SpanBufferKind::Calls);
        let ring_records = settings.ring_records(kind);
        let mapping = segment.file.map(area, SpanBufferMemory::len_bytes(ring_records))?;
        let limit = mapping.buffer(ring_records).frames.len();
        let overwrites = is_calls && settings.calls_on_full == OnFull::Overwrite;
        Some(Self {
            mapping,
            ring_records,
            kept_entries: overwrites.then_some(settings.ring_calls),
            max_depth: if is_calls && settings.max_depth != 0 { settings.max_depth } else { limit },
            tail: 0,
            nesting: Nesting { depth: 0, limit, entries: 0 },
            overwritten: 0,
            is_damaged: false,
        })
    }

    /// Whether the ring keeps only its newest records, and so is read only when those are wanted.
    pub fn overwrites(&self) -> bool {
        self.kept_entries.is_some()
    }

    /// How far the thread has written. Pass it to [`read`](Self::read).
    pub fn head(&self) -> u64 {
        self.mapping.buffer(self.ring_records).control.head.load(Acquire)
    }

    /// Reads the records before `head`, and returns how many those were.
    #[inline]
    pub fn read(&mut self, head: u64, mut take: impl FnMut(u64, Step)) -> u64 {
        let memory = self.mapping.buffer(self.ring_records);
        let len = head.wrapping_sub(self.tail);
        self.is_damaged |= head < self.tail || len > self.ring_records as u64;
        if self.is_damaged {
            // The thread must not wait for room.
            memory.control.tail.store(u64::MAX, Relaxed);
            return 0;
        }
        while self.tail < head {
            let end = head.min(self.tail + RECORDS_PER_RELEASE);
            for index in self.tail..end {
                self.nesting
                    .apply(memory.ring[index as usize & (self.ring_records - 1)].load(), &mut take);
            }
            self.tail = end;
            memory.control.tail.store(end, Release);
        }
        len
    }

    /// Reads the newest entries of a ring that overwrites, while its thread may go on writing.
    pub fn read_newest(&mut self, mut take: impl FnMut(u64, Step)) {
        let (records, first, entries) = self.copy_newest();
        let Some(&[first_stamp, ..]) = records.first() else { return };
        if first > self.tail {
            let kept = records.iter().filter(|record| is_entry(record)).count() as u64;
            let overwritten = entries.saturating_sub(self.nesting.entries.saturating_add(kept));
            self.overwritten = self.overwritten.saturating_add(overwritten);
            self.nesting.entries = self.nesting.entries.saturating_add(overwritten);
            self.nesting.depth = 0;
            take(0, Step::Overwritten);
            for [stamp, what, extra] in self.open_before(&records) {
                self.nesting.apply(
                    [stamp >> step::BITS << step::BITS | step::RESUME, what, extra],
                    &mut take,
                );
            }
            take(first_stamp >> step::BITS, Step::GapEnd);
        }
        self.tail = first + records.len() as u64;
        records.into_iter().for_each(|record| self.nesting.apply(record, &mut take));
    }

    /// The records to keep, the position of the first, and how many entries there were up to the last.
    fn copy_newest(&self) -> (Vec<[u64; 3]>, u64, u64) {
        let SpanBufferMemory { control, ring, .. } = self.mapping.buffer(self.ring_records);
        let (head, entries) = (control.head.load(Acquire), control.entries.load(Relaxed));
        let oldest = |head: u64| head.saturating_sub(ring.len() as u64 - 1).max(self.tail);
        // Newest first, since those are the ones that matter if the thread catches up.
        let mut wanted = self.kept_entries.unwrap_or(0);
        let mut records = Vec::new();
        for index in (oldest(head)..head).rev() {
            let record = ring[index as usize & (ring.len() - 1)].load();
            match wanted.checked_sub(is_entry(&record).into()) {
                Some(rest) => wanted = rest,
                None => break,
            }
            records.push(record);
        }
        fence(Acquire);
        let intact = head.saturating_sub(oldest(control.head.load(Relaxed)));
        records.truncate(intact.min(ring.len() as u64) as usize);
        records.reverse();
        let first = head - records.len() as u64;
        (records, first, entries)
    }

    /// The entries of the spans that were open before `records`. The exits among those tell of the
    /// inner ones, and the thread's stack still holds the others.
    fn open_before(&self, records: &[[u64; 3]]) -> Vec<[u64; 3]> {
        let first_stamp = records[0][0];
        let (mut inner, mut entered, mut outer_len) = (Vec::new(), 0_usize, None);
        for &[stamp, what, remaining] in records {
            match stamp % (1 << step::BITS) {
                step::ENTER | step::RESUME => entered += 1,
                step::EXIT | step::UNWOUND if entered > 0 => entered -= 1,
                step::EXIT | step::UNWOUND => {
                    inner.push([first_stamp, what, 0]);
                    outer_len = Some(remaining.min(self.nesting.limit as u64) as usize);
                }
                _ => {}
            }
        }
        let is_older = |entry: &[u64; 3]| entry[0] >> step::BITS < first_stamp >> step::BITS;
        let mut open: Vec<_> = self.stack().take_while(is_older).collect();
        open.resize(outer_len.unwrap_or(open.len()), [first_stamp, 0, 0]);
        open.extend(inner.into_iter().rev());
        open
    }

    fn stack(&self) -> impl Iterator<Item = [u64; 3]> {
        let memory = self.mapping.buffer(self.ring_records);
        let depth = memory.control.depth.load(Acquire).min(self.max_depth as u64);
        memory.frames.iter().take(depth as usize).map(|frame| frame.entry.load())
    }

    /// At the end: the open spans whose entries the thread had not yet written.
    pub fn read_unwritten(&mut self, mut take: impl FnMut(u64, Step)) {
        let entries: Vec<_> = self.stack().skip(self.nesting.depth).collect();
        // If the thread has gone on since, those entries may belong elsewhere.
        if !self.is_damaged && self.head() == self.tail {
            entries.into_iter().for_each(|entry| self.nesting.apply(entry, &mut take));
        }
    }

    pub fn counts(&self) -> SpanBufferCounts {
        let control = self.mapping.buffer(self.ring_records).control;
        SpanBufferCounts {
            dropped: control.dropped.load(Relaxed),
            skipped: control.skipped.load(Relaxed),
            overwritten: self.overwritten,
            waited_ns: control.waited_ns.load(Relaxed),
            is_damaged: self.is_damaged,
        }
    }
}

fn is_entry(&[stamp, ..]: &[u64; 3]) -> bool {
    matches!(stamp % (1 << step::BITS), step::ENTER | step::POINT)
}

impl Nesting {
    #[inline(always)]
    fn apply(&mut self, record: [u64; 3], take: &mut impl FnMut(u64, Step)) {
        let [stamp, what, extra] = record;
        let step = match stamp % (1 << step::BITS) {
            step::ENTER | step::RESUME if self.depth == self.limit => return,
            step::ENTER => Step::Enter { what, extra },
            step::RESUME => Step::Resume { what, extra },
            step::EXIT | step::UNWOUND if self.depth as u64 <= extra => return,
            step::EXIT => Step::Exit,
            step::UNWOUND => Step::Unwound,
            step::POINT => Step::Point { what, extra },
            step::GAP_BEGIN => Step::GapBegin,
            step::GAP_END => Step::GapEnd,
            _ => return,
        };
        self.entries = self.entries.wrapping_add(is_entry(&record).into());
        match step {
            Step::Enter { .. } | Step::Resume { .. } => self.depth += 1,
            // An exit says how deep it leaves the thread, which mends a write that a jump cut short.
            Step::Exit | Step::Unwound => {
                if extra as usize + 1 < self.depth {
                    unwind(self.depth - extra as usize - 1, stamp >> step::BITS, take);
                }
                self.depth = extra as usize;
            }
            _ => {}
        }
        take(stamp >> step::BITS, step);
    }
}

#[cold]
#[inline(never)]
fn unwind(spans: usize, ticks: u64, take: &mut impl FnMut(u64, Step)) {
    (0..spans).for_each(|_| take(ticks, Step::Unwound));
}
