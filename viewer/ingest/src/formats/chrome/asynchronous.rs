//! Asynchronous spans, which belong to no thread and may overlap.
//!
//! Those with one id nest as far as their times allow. Each outermost one gets a track of its
//! process that is named after it and is free at the time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use bytemuck::{CheckedBitPattern, NoUninit};
use ringscope_model::store::{Row, Sortable, Sorter, Store};
use ringscope_model::time::TimeNs;
use ringscope_model::{LabelId, Model, Owner, ProcessId, ThreadId, TrackId, TrackKind};
use rustc_hash::FxHashMap;

use super::ids::IdHash;
use super::lanes::LaneChooser;
use super::records::{PendingSpan, PointEvent, PointKind, name_in_end};
use crate::import::pairing::OpenSpans;

pub(super) struct AsyncPairs<'a> {
    /// By index.
    threads: &'a [ThreadId],
    open: FxHashMap<IdHash, OpenSpans<PendingSpan>>,
    closed: Sorter<AsyncSpan>,
    begun: u32,
    pub stray_ends: u64,
}

#[derive(Clone, Copy, NoUninit, CheckedBitPattern)]
#[repr(C)]
struct AsyncSpan {
    id: IdHash,
    span: PendingSpan,
}

impl Sortable for AsyncSpan {
    type Key = <PendingSpan as Sortable>::Key;

    fn key(&self) -> Self::Key {
        self.span.key()
    }
}

impl<'a> AsyncPairs<'a> {
    pub fn new(store: &Store, threads: &'a [ThreadId]) -> Self {
        let (open, closed) = (FxHashMap::default(), Sorter::new(store));
        Self { threads, open, closed, begun: 0, stray_ends: 0 }
    }

    /// Events must come in time order.
    pub fn add(&mut self, model: &mut Model, event: &PointEvent) {
        let PointEvent { time, id, label, details, thread_index, .. } = *event;
        let span = match event.kind {
            PointKind::AsyncEnd => self.take_beginning(model, event),
            kind => {
                self.begun = self.begun.wrapping_add(1);
                let span = PendingSpan::open(time, (label, details), thread_index);
                let span = PendingSpan { ordinal: self.begun, ..span };
                if kind == PointKind::AsyncBegin {
                    return self.open.entry(id).or_default().begin(model.labels[label].name, span);
                }
                Some(span)
            }
        };
        let Some(mut span) = span else { return self.stray_ends += 1 };
        span.close(time);
        self.closed.push(AsyncSpan { id, span });
    }

    /// An id holds in all processes. Programs that count their own in each still get their pairs.
    fn take_beginning(&mut self, model: &mut Model, end: &PointEvent) -> Option<PendingSpan> {
        let (open, name) = (self.open.get_mut(&end.id)?, name_in_end(model, end.label));
        let process = |index: u32| model.tasks[self.threads[index as usize]].process;
        let is_near = |span: &PendingSpan| process(span.thread_index) == process(end.thread_index);
        let mut span = open.end_where(name, is_near).or_else(|| open.end(name))?;
        if open.innermost().is_none() {
            self.open.remove(&end.id);
        }
        if end.has_args {
            span.add_args(model, end.details);
        }
        Some(span)
    }

    /// Returns how many spans were too deep.
    pub fn write(mut self, model: &mut Model, mut row_of: impl FnMut(&PendingSpan) -> Row) -> u64 {
        // Their ordinals differ, so the order of the map does not show.
        for (id, open) in self.open {
            open.into_unclosed().for_each(|span| self.closed.push(AsyncSpan { id, span }));
        }
        let (mut tracks, mut too_deep) = (AsyncTracks::default(), 0);
        for AsyncSpan { id, span } in self.closed.into_sorted() {
            if model.is_overfull() {
                break;
            }
            let process = model.tasks[self.threads[span.thread_index as usize]].process;
            too_deep += u64::from(!tracks.push(model, (process, id), span.label, row_of(&span)));
        }
        too_deep
    }
}

type Family = (ProcessId, IdHash);

#[derive(Default)]
struct AsyncTracks {
    /// The track of each id's newest outermost span, while that lasts.
    current: FxHashMap<Family, (TrackId, LaneChooser)>,
    /// By the end of their outermost span.
    busy: BinaryHeap<Reverse<(TimeNs, TrackId, Family, LabelId)>>,
    free: FxHashMap<(ProcessId, LabelId), BinaryHeap<Reverse<TrackId>>>,
}

impl AsyncTracks {
    fn push(&mut self, model: &mut Model, family: Family, label: LabelId, row: Row) -> bool {
        self.release_until(row.start);
        if let Some((track, lanes)) = self.current.get_mut(&family).filter(|it| it.1.holds(&row)) {
            return lanes.push(&mut model.tracks[*track], row);
        }
        let free = self.free.get_mut(&(family.0, label)).and_then(BinaryHeap::pop);
        let add = || {
            let name = model.label_name(label).to_owned();
            model.add_track(TrackKind::Spans, Owner::Process(family.0), &name)
        };
        let (track, mut lanes) = (free.map_or_else(add, |it| it.0), LaneChooser::default());
        let is_kept = lanes.push(&mut model.tracks[track], row);
        self.current.insert(family, (track, lanes));
        self.busy.push(Reverse((row.end, track, family, label)));
        is_kept
    }

    fn release_until(&mut self, time: TimeNs) {
        while let Some(&Reverse((end, track, family, label))) = self.busy.peek()
            && end <= time
        {
            self.busy.pop();
            if self.current.get(&family).is_some_and(|it| it.0 == track) {
                self.current.remove(&family);
            }
            self.free.entry((family.0, label)).or_default().push(Reverse(track));
        }
    }
}
