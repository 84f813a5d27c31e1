//! Spans that belong to no thread, and may overlap.
//!
//! Those with one key nest. Each outermost one gets a track of its process that is named after it
//! and is free at the time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::Hash;

use ringscope_model::store::BlobId;
use ringscope_model::time::TimeNs;
use ringscope_model::{LabelId, Model, Owner, ProcessId, TrackId, TrackKind};
use rustc_hash::FxHashMap;

type Pool = (ProcessId, LabelId);

pub(super) struct AsyncSpans<Key> {
    open: FxHashMap<Key, (TrackId, Pool)>,
    free: FxHashMap<Pool, BinaryHeap<Reverse<TrackId>>>,
}

impl<Key> Default for AsyncSpans<Key> {
    fn default() -> Self {
        Self { open: FxHashMap::default(), free: FxHashMap::default() }
    }
}

impl<Key: Hash + Eq> AsyncSpans<Key> {
    /// Calls must come in time order.
    pub fn begin(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        key: Key,
        (process, label): Pool,
        details: Option<BlobId>,
    ) {
        let (track, _) = *self.open.entry(key).or_insert_with(|| {
            let free = self.free.get_mut(&(process, label)).and_then(BinaryHeap::pop);
            let add = || {
                let name = model.label_name(label).to_owned();
                model.add_track(TrackKind::Spans, Owner::Process(process), &name)
            };
            (free.map_or_else(add, |Reverse(track)| track), (process, label))
        });
        model.enter_span(track, time, label, details);
    }

    /// Ends the innermost span of `key`. Returns false if there is none.
    pub fn end(&mut self, model: &mut Model, time: TimeNs, key: &Key) -> bool {
        let Some(&(track, pool)) = self.open.get(key) else { return false };
        model.tracks[track].leave(time);
        if model.tracks[track].depth() == 0 {
            self.open.remove(key);
            self.free.entry(pool).or_default().push(Reverse(track));
        }
        true
    }

    /// Returns how many spans were still open.
    pub fn finish(&mut self, model: &mut Model, end: TimeNs) -> u64 {
        let tracks = self.open.drain().map(|(_, (track, _))| track);
        tracks.map(|track| model.tracks[track].abandon_open_spans(end) as u64).sum()
    }
}
