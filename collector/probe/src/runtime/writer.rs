//! Writing spans to a ring so that they nest correctly whatever is left out.
//!
//! An entry goes on the thread's stack first, and from there to the ring once it is wanted and
//! there is room for it and for the exits of all open spans. So an exit is never lost, a span
//! that outlasts a gap is written late but whole, and one that is too short is never written.

use core::sync::atomic::Ordering::*;

use super::handover;
use super::totals::add_own;
use crate::shared::clock::Clock;
use crate::shared::layout::{Frame, SpanBufferKind, SpanBufferMemory, step};
use crate::shared::settings::{OnFull, Settings};

/// Room for a point and both ends of a gap, beyond the entries and exits of the open spans.
const SPARE_RECORDS: u64 = 4;

pub struct Writer {
    memory: SpanBufferMemory<'static>,
    clock: Clock,
    on_full: OnFull,
    /// Spans at this depth and below are tracked but not written.
    pub max_depth: usize,
    min_ticks: u64,
    #[cfg(all(feature = "sdk", target_arch = "x86_64"))]
    pub selective: bool,
    head: u64,
    /// How far `head` may go before the collector's tail has to be read again.
    room_until: u64,
    /// About the same while each event can go straight to the ring with a TSC stamp; otherwise zero.
    quick_until: u64,
    depth: usize,
    /// How many of the open spans have their entry in the ring.
    written: usize,
    /// Open spans that the stack had no room for.
    pub excess: usize,
    /// While in a gap: when the last event was dropped.
    gap_until: Option<u64>,
}

impl Writer {
    pub fn new(
        memory: SpanBufferMemory<'static>,
        settings: &Settings,
        kind: SpanBufferKind,
    ) -> Self {
        let (on_full, max_depth, min_ticks) = match kind {
            SpanBufferKind::Regions => (settings.regions_on_full, 0, 0),
            SpanBufferKind::Calls => {
                (settings.calls_on_full, settings.max_depth, settings.min_ticks)
            }
        };
        let mut writer = Self {
            memory,
            clock: settings.clock,
            on_full,
            max_depth: if max_depth == 0 { usize::MAX } else { max_depth },
            min_ticks,
            #[cfg(all(feature = "sdk", target_arch = "x86_64"))]
            selective: settings.selective,
            head: 0,
            room_until: 0,
            quick_until: 0,
            depth: 0,
            written: 0,
            excess: 0,
            gap_until: None,
        };
        writer.resume(&[]);
        writer
    }

    /// Starts the ring afresh, with `frames` open from now on.
    pub fn resume(&mut self, frames: &[Frame]) {
        let control = self.memory.control;
        let counts = [&control.entries, &control.dropped, &control.skipped, &control.waited_ns];
        let positions = [&control.head, &control.tail, &control.depth];
        counts.into_iter().chain(positions).for_each(|word| word.store(0, Relaxed));
        (self.head, self.written, self.quick_until, self.gap_until) = (0, 0, 0, None);
        self.room_until = match self.on_full {
            OnFull::Overwrite => u64::MAX,
            _ => self.memory.ring.len() as u64,
        };
        let stamp = stamp(self.clock.ticks(), step::RESUME);
        for (to, from) in self.memory.frames.iter().zip(frames) {
            let [_, what, extra] = from.entry.load();
            to.entry.store([stamp, what, extra]);
            to.anchor
                .iter()
                .zip(&from.anchor)
                .for_each(|(to, from)| to.store(from.load(Relaxed), Relaxed));
        }
        self.set_depth(frames.len());
        if self.min_ticks == 0 {
            self.flush();
        }
    }

    #[inline(always)]
    pub fn open_frames(&self) -> &'static [Frame] {
        &self.memory.frames[..self.depth]
    }

    #[inline(always)]
    pub fn enter(&mut self, what: u64, extra: u64, anchor: Option<[u64; 3]>) {
        if !self.enter_quickly(what, extra, anchor) {
            self.enter_any(what, extra, anchor);
        }
    }

    /// Closes the innermost span, if there is one, with the step `how`.
    #[inline(always)]
    pub fn leave(&mut self, how: u64) {
        if !self.leave_quickly(how) {
            self.leave_any(how);
        }
    }

    /// Fails with the time of the point if there is no room for it.
    #[inline(always)]
    pub fn point(&mut self, what: u64, extra: u64) -> Result<(), u64> {
        if !self.fits_quickly() {
            return self.point_any(what, extra);
        }
        self.push_entry([stamp(Clock::Tsc.ticks(), step::POINT), what, extra]);
        Ok(())
    }

    /// Returns false if it has done nothing.
    #[inline(always)]
    pub fn enter_quickly(&mut self, what: u64, extra: u64, anchor: Option<[u64; 3]>) -> bool {
        let frame = self.memory.frames.get(self.depth).filter(|_| self.fits_quickly());
        let Some(frame) = frame else { return false };
        let entry = [stamp(Clock::Tsc.ticks(), step::ENTER), what, extra];
        self.open(frame, entry, anchor);
        self.written = self.depth;
        self.push_entry(entry);
        true
    }

    /// Returns false if it has done nothing.
    #[inline(always)]
    pub fn leave_quickly(&mut self, how: u64) -> bool {
        let frame = self.memory.frames.get(self.depth.wrapping_sub(1));
        let Some(frame) = frame.filter(|_| self.quick_until != 0) else { return false };
        self.push_exit(frame, stamp(Clock::Tsc.ticks(), how));
        self.set_depth(self.written);
        true
    }

    #[inline(always)]
    fn fits_quickly(&self) -> bool {
        self.head + 2 * self.depth as u64 + SPARE_RECORDS < self.quick_until
    }

    fn allow_quick_path(&mut self) {
        let is_unfiltered = self.max_depth == usize::MAX && self.min_ticks == 0;
        let is_caught_up =
            self.written == self.depth && self.excess == 0 && self.gap_until.is_none();
        let is_allowed = is_unfiltered && is_caught_up && self.clock == Clock::Tsc;
        self.quick_until = if is_allowed { self.room_until - 1 } else { 0 };
    }

    #[inline(never)]
    fn enter_any(&mut self, what: u64, extra: u64, anchor: Option<[u64; 3]>) {
        self.quick_until = 0;
        let is_wanted = self.depth < self.max_depth;
        let Some(frame) = self.memory.frames.get(self.depth) else {
            self.excess += 1;
            return add_own(&self.memory.control.dropped, is_wanted.into());
        };
        let ticks = if is_wanted { self.clock.ticks() } else { 0 };
        self.open(frame, [stamp(ticks, step::ENTER), what, extra], anchor);
        if is_wanted && self.min_ticks == 0 {
            self.flush();
        }
        self.allow_quick_path();
    }

    #[inline(never)]
    fn leave_any(&mut self, how: u64) {
        if self.excess > 0 {
            self.excess -= 1;
            return;
        }
        let Some(frame) = self.open_frames().last() else { return };
        let remaining = self.depth - 1;
        if remaining < self.max_depth {
            let ticks = self.clock.ticks();
            if self.written <= remaining || self.gap_until.is_some() {
                self.catch_up(frame, ticks);
            }
            if self.written > remaining {
                self.push_exit(frame, stamp(ticks, how));
            }
        }
        self.set_depth(remaining);
        self.allow_quick_path();
    }

    #[inline(never)]
    fn point_any(&mut self, what: u64, extra: u64) -> Result<(), u64> {
        self.quick_until = 0;
        let ticks = self.clock.ticks();
        if !self.flush() {
            self.count_drop(ticks, ticks);
            return Err(ticks);
        }
        self.push_entry([stamp(ticks, step::POINT), what, extra]);
        self.allow_quick_path();
        Ok(())
    }

    #[inline(always)]
    fn open(&mut self, frame: &Frame, entry: [u64; 3], anchor: Option<[u64; 3]>) {
        if let Some(anchor) = anchor {
            frame.anchor.iter().zip(anchor).for_each(|(to, word)| to.store(word, Relaxed));
        }
        frame.entry.store(entry);
        self.set_depth(self.depth + 1);
    }

    /// `frame` is the innermost.
    #[inline(always)]
    fn push_exit(&mut self, frame: &Frame, stamp: u64) {
        self.written = self.depth - 1;
        self.push([stamp, frame.entry.what.load(Relaxed), self.written as u64]);
    }

    /// Writes what is missing before the exit of the innermost span, or drops the span.
    fn catch_up(&mut self, frame: &Frame, ticks: u64) {
        let start = frame.entry.stamp.load(Relaxed) >> step::BITS;
        let is_written = self.written == self.depth;
        let is_wanted = is_written || ticks.saturating_sub(start) >= self.min_ticks;
        if is_wanted && !self.flush() && !is_written {
            self.count_drop(start, ticks);
        }
    }

    /// Writes the entries that are still to be written and ends a gap, if there is room.
    #[inline(never)]
    fn flush(&mut self) -> bool {
        if !self.has_room() && !self.make_room() {
            return false;
        }
        for frame in self.open_frames().iter().take(self.max_depth).skip(self.written) {
            let entry = frame.entry.load();
            self.end_gap_before(entry[0] >> step::BITS);
            self.written += 1;
            match entry[0] % (1 << step::BITS) {
                step::RESUME => self.push(entry),
                _ => self.push_entry(entry),
            }
        }
        self.end_gap_before(u64::MAX);
        true
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        self.head + 2 * self.depth as u64 + SPARE_RECORDS <= self.room_until
    }

    #[cold]
    fn make_room(&mut self) -> bool {
        let control = self.memory.control;
        let waits = self.on_full == OnFull::Wait;
        let mut has_room = || {
            let tail = control.tail.load(Acquire).min(self.head);
            self.room_until = tail + self.memory.ring.len() as u64;
            self.has_room()
        };
        if !has_room() && waits {
            add_own(&control.waited_ns, handover::wait_for_collector(|_| has_room()));
            if !has_room() {
                self.on_full = OnFull::Drop;
            }
        }
        self.has_room()
    }

    fn count_drop(&mut self, start: u64, end: u64) {
        if self.gap_until.replace(end).is_none() {
            // The gap begins before every entry that is still to be written.
            let unwritten = self.open_frames().get(self.written);
            let first = unwritten.map_or(start, |it| it.entry.stamp.load(Relaxed) >> step::BITS);
            self.push([stamp(first, step::GAP_BEGIN), 0, 0]);
        }
        add_own(&self.memory.control.dropped, 1);
    }

    fn end_gap_before(&mut self, ticks: u64) {
        if let Some(end) = self.gap_until.take_if(|end| *end <= ticks) {
            self.push([stamp(end, step::GAP_END), 0, 0]);
        }
    }

    #[inline(always)]
    fn set_depth(&mut self, depth: usize) {
        self.depth = depth;
        self.memory.control.depth.store(depth as u64, Release);
    }

    #[inline(always)]
    fn push_entry(&mut self, record: [u64; 3]) {
        add_own(&self.memory.control.entries, 1);
        self.push(record);
    }

    #[inline(always)]
    fn push(&mut self, record: [u64; 3]) {
        let ring = self.memory.ring;
        // SAFETY: the length of a ring is a power of two.
        unsafe { ring.get_unchecked(self.head as usize & (ring.len() - 1)) }.store(record);
        self.head += 1;
        self.memory.control.head.store(self.head, Release);
    }
}

#[inline(always)]
fn stamp(ticks: u64, step: u64) -> u64 {
    ticks << step::BITS | step
}
