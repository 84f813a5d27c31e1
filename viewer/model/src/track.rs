//! Tracks: what the timeline draws, one lane for each depth.

use std::cell::Cell;
use std::ops::{Index, IndexMut};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::limits::{MAX_NESTED_LANES, MAX_SPAN_DEPTH};
use crate::store::{BlobId, Class, Lane, Row, Store};
use crate::time::TimeNs;
use crate::{Arena, CpuId, LabelId, ProcessId, SourceId, StrId, ThreadId, TrackId};

/// The name of the track that shows which Git process started which.
pub const TREE_TRACK: &str = "Git processes";
/// The same for all processes of the target.
pub const PROCESS_TREE_TRACK: &str = "Process tree";

/// Says what a row's `value` and `aux` mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TrackKind {
    /// Read with [`CpuRun::from_row`](super::CpuRun::from_row).
    Cpu,
    /// Read with [`ThreadState::from_row`](super::ThreadState::from_row).
    ThreadStates,
    /// A [`LabelId`], and the [`BlobId`] of its details. A row of class `Unknown` is a gap, and
    /// has neither.
    Spans,
    /// As for spans.
    Instants,
    /// A [`StackId`](super::StackId), and a weight as its [`Measure`](super::Measure) says.
    Samples,
    /// The bits of an `f64`, which holds until the next row.
    Counter { unit: Unit, cumulative: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unit {
    Count,
    Nanoseconds,
    Bytes,
    Percent,
}

/// Under whom a track is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Owner {
    Machine(SourceId),
    Cpu(CpuId),
    Process(ProcessId),
    Thread(ThreadId),
}

pub struct Track {
    pub kind: TrackKind,
    pub owner: Owner,
    pub name: StrId,
    store: Store,
    lanes: Vec<Lane>,
    /// Of all tracks of the model.
    nested_lanes: Rc<Cell<usize>>,
    /// Spans entered and not left. Those past the deepest lane are only counted.
    depth: usize,
}

impl Track {
    /// Outermost first. There is at least one.
    pub fn lanes(&self) -> &[Lane] {
        &self.lanes
    }

    pub(crate) fn lanes_mut(&mut self) -> &mut [Lane] {
        &mut self.lanes
    }

    /// The only lane of a track that does not nest.
    #[inline]
    pub fn lane(&self) -> &Lane {
        &self.lanes[0]
    }

    #[inline]
    pub fn lane_mut(&mut self) -> &mut Lane {
        &mut self.lanes[0]
    }

    /// The lane for spans at `depth`, made if need be. `None` past [`MAX_SPAN_DEPTH`] or
    /// [`MAX_NESTED_LANES`].
    #[inline]
    pub fn lane_at_depth(&mut self, depth: usize) -> Option<&mut Lane> {
        while self.lanes.len() <= depth
            && depth < MAX_SPAN_DEPTH
            && self.nested_lanes.get() < MAX_NESTED_LANES
        {
            self.nested_lanes.update(|count| count + 1);
            self.lanes.push(Lane::new(self.store.clone()));
        }
        self.lanes.get_mut(depth)
    }

    /// Appends a counter's value. Infinities and NaN are left out.
    pub fn push_number(&mut self, time: TimeNs, number: f64) {
        if number.is_finite() {
            self.lane_mut().push(Row::instant(time, number.to_bits(), 0));
        }
    }

    /// Opens a span inside those that are open. Returns false if it is too deep to be kept; it
    /// must be left all the same.
    #[inline]
    pub fn enter(&mut self, time: TimeNs, label: LabelId, details: Option<BlobId>) -> bool {
        self.depth += 1;
        let row = Row::instant(time, label.0.into(), BlobId::code(details));
        self.lane_at_depth(self.depth - 1).map(|lane| lane.begin(row)).is_some()
    }

    /// Closes the innermost open span.
    #[inline]
    pub fn leave(&mut self, time: TimeNs) {
        self.leave_with(|row| row.end = time);
    }

    /// Closes the innermost open span as `finish` says: it sets the end, and may change the rest.
    #[inline]
    pub fn leave_with(&mut self, finish: impl FnOnce(&mut Row)) {
        let Some(depth) = self.depth.checked_sub(1) else { return };
        self.depth = depth;
        if let Some(lane) = self.lanes.get_mut(depth)
            && let Some(mut row) = lane.take_open_row()
        {
            finish(&mut row);
            lane.push(row);
        }
    }

    /// Ends all open spans at `time`, marked as unclosed. Returns how many there were.
    pub fn abandon_open_spans(&mut self, time: TimeNs) -> usize {
        let count = self.depth;
        while self.depth > 0 {
            self.leave_with(|row| (row.end, row.class) = (time, Class::Unclosed));
        }
        count
    }

    /// How many spans are open.
    #[inline]
    pub fn depth(&self) -> usize {
        self.depth
    }

    #[inline]
    pub fn innermost_open_span(&self) -> Option<&Row> {
        self.lanes.get(self.depth.checked_sub(1)?)?.open_row()
    }
}

pub struct Tracks {
    tracks: Arena<TrackId, Track>,
    store: Store,
    nested_lanes: Rc<Cell<usize>>,
}

impl Tracks {
    pub(crate) fn new(store: Store) -> Self {
        Self { tracks: Arena::default(), store, nested_lanes: Rc::default() }
    }

    pub fn add(&mut self, kind: TrackKind, owner: Owner, name: StrId) -> TrackId {
        let (store, nested_lanes) = (self.store.clone(), self.nested_lanes.clone());
        let lanes = vec![Lane::new(store.clone())];
        self.tracks.push(Track { kind, owner, name, lanes, nested_lanes, store, depth: 0 })
    }

    /// For an id from outside, such as from the page.
    pub fn get(&self, id: TrackId) -> Option<&Track> {
        self.tracks.get(id)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.tracks.len()
    }

    pub fn is_empty(&self) -> bool {
        self.tracks.is_empty()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (TrackId, &Track)> + ExactSizeIterator {
        self.tracks.iter()
    }

    pub fn values(&self) -> std::slice::Iter<'_, Track> {
        self.tracks.values()
    }
}

impl Index<TrackId> for Tracks {
    type Output = Track;

    #[inline]
    fn index(&self, id: TrackId) -> &Track {
        &self.tracks[id]
    }
}

impl IndexMut<TrackId> for Tracks {
    #[inline]
    fn index_mut(&mut self, id: TrackId) -> &mut Track {
        &mut self.tracks[id]
    }
}

impl Row {
    /// The label of a span or an instant; `None` for a gap.
    pub fn label(&self) -> Option<LabelId> {
        (self.class != Class::Unknown).then_some(LabelId(self.value as u32))
    }

    /// The details of a span or an instant.
    pub fn details(&self) -> Option<BlobId> {
        BlobId::from_code(self.aux)
    }
}
