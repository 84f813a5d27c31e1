//! Gathers spans into frames that stand alone.

use std::hash::Hash;
use std::ops::Range;

use ringscope_perf::now_ns;
use ringscope_protocol::spans::{SpanField, SpanRow, SpanSite, SpanTrack, Spans};
use rustc_hash::FxHashMap;

use crate::source::Emitter;

const MAX_ROWS: u64 = 1 << 15;
const MAX_SITES: usize = 1 << 10;

/// A process, a thread, and the number of one of its tracks.
pub type TrackKey = (u32, u32, u32);

/// Spans with equal keys `K` share a site.
pub struct SpanWriter<K> {
    emitter: Emitter,
    are_syscalls: bool,
    next_index: u64,
    frame: Spans,
    tracks: FxHashMap<TrackKey, u32>,
    sites: FxHashMap<K, u32>,
    rows: u64,
    previous_end_ns: u64,
    latest_ns: u64,
}

impl<K: Eq + Hash> SpanWriter<K> {
    pub fn new(emitter: Emitter, are_syscalls: bool) -> Self {
        let (next_index, frame, tracks, sites, rows, previous_end_ns, latest_ns) =
            Default::default();
        Self {
            emitter,
            are_syscalls,
            next_index,
            frame,
            tracks,
            sites,
            rows,
            previous_end_ns,
            latest_ns,
        }
    }

    /// `row` needs neither its track nor its site.
    pub fn add(
        &mut self,
        track: TrackKey,
        site: K,
        describe: impl FnOnce(&K) -> SpanSite,
        mut row: SpanRow,
    ) {
        let frame = &mut self.frame;
        if self.rows == 0 {
            (frame.start_ns, self.previous_end_ns) = (row.end_ns, row.end_ns);
        }
        row.track = *self.tracks.entry(track).or_insert_with(|| {
            frame.tracks.push(SpanTrack { pid: track.0, tid: track.1, number: track.2 });
            frame.tracks.len() as u32 - 1
        });
        row.site = *self.sites.entry(site).or_insert_with_key(|site| {
            frame.sites.push(describe(site));
            frame.sites.len() as u32 - 1
        });
        row.end_ns = row.end_ns.max(row.start_ns);
        frame.push(&row, self.previous_end_ns);
        (self.previous_end_ns, self.latest_ns) = (row.end_ns, self.latest_ns.max(row.end_ns));
        self.rows += 1;
        if !frame.are_open && (self.rows >= MAX_ROWS || frame.sites.len() >= MAX_SITES) {
            self.emit();
        }
    }

    /// The end of the newest span so far.
    pub fn latest_ns(&self) -> u64 {
        self.latest_ns
    }

    pub fn count_lost(&mut self, events: u64, during_ns: Range<u64>) {
        if events > 0 {
            if self.frame.lost == 0 {
                self.frame.lost_from_ns = during_ns.start;
            }
            self.frame.lost += events;
            self.frame.lost_to_ns = during_ns.end;
        }
    }

    pub fn emit(&mut self) {
        if self.rows == 0 && self.frame.lost == 0 && !self.frame.are_open {
            return;
        }
        let mut frame = std::mem::take(&mut self.frame);
        (frame.index, frame.are_syscalls) = (self.next_index, self.are_syscalls);
        let times_ns = match self.rows {
            0 => self.latest_ns.max(frame.lost_to_ns)..=self.latest_ns.max(frame.lost_to_ns),
            _ => frame.start_ns.min(self.latest_ns)..=self.latest_ns.min(now_ns()),
        };
        self.emitter.emit(&frame, times_ns, if frame.are_open { 0 } else { self.rows });
        self.emitter.count_lost(frame.lost);
        self.tracks.clear();
        self.sites.clear();
        (self.rows, self.next_index) = (0, self.next_index + 1);
    }

    /// Emits what it has, and then the spans that `add_open` adds, as those that have not ended.
    pub fn emit_with_open(&mut self, add_open: impl FnOnce(&mut Self)) {
        self.emit();
        self.frame.are_open = true;
        add_open(self);
        self.emit();
    }
}

pub fn text_field(name: &str, text: &str) -> SpanField {
    ringscope_protocol::table!(SpanField { name: name.to_owned(), text: Some(text.to_owned()) })
}
