//! Single rows of the model as the user selects them: by pointing, or by stepping from another.

use ringscope_model::store::{Lane, Row};
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{Model, Track, TrackId, TrackKind};
use serde::{Deserialize, Serialize};

use super::Query;

/// Lanes only grow, so an item stays the same row for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Item {
    pub track: TrackId,
    pub lane: u32,
    pub index: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Found {
    pub item: Item,
    pub range: TimeRange,
}

/// The item at a time, or else the nearest within reach.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pick {
    pub track: TrackId,
    pub lane: u32,
    pub time: TimeNs,
    pub reach_ns: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Neighbour {
    /// The first item of a track from a time on.
    From { track: TrackId, time: TimeNs },
    /// The next or previous item of a lane, or a span's parent or first child.
    Of { item: Item, later: i8, deeper: i8 },
}

impl Item {
    pub fn read(self, model: &Model) -> Option<(&Track, Row)> {
        let row = lane(model, self.track, self.lane)?.rows_by_index(self.index..u64::MAX).next()?;
        Some((&model.tracks[self.track], row))
    }

    pub fn find(self, model: &Model) -> Option<Found> {
        self.read(model).map(|(_, row)| Found { item: self, range: row.range() })
    }

    pub(super) fn step(self, later: i64) -> Option<Self> {
        Some(Self { index: self.index.checked_add_signed(later)?, ..self })
    }
}

impl Found {
    /// The first item of a lane that does not lie wholly before `time`.
    pub fn from_time(model: &Model, track: TrackId, depth: u32, time: TimeNs) -> Option<Self> {
        Item { track, lane: depth, index: lane(model, track, depth)?.index_at(time) }.find(model)
    }

    /// The item of a lane that covers `time`, or is an instant then.
    pub fn at(model: &Model, track: TrackId, depth: u32, time: TimeNs) -> Option<Self> {
        Self::from_time(model, track, depth, time).filter(|found| found.range.start <= time)
    }
}

impl Query for Pick {
    type Answer = Option<Found>;

    fn answer(&self, model: &Model) -> Option<Found> {
        let Self { track, time, reach_ns, .. } = *self;
        let after = Item {
            track,
            lane: self.lane,
            index: lane(model, track, self.lane)?.index_at(time + 1),
        };
        let before = after.step(-1).and_then(|item| item.find(model));
        if matches!(model.tracks[track].kind, TrackKind::Counter { .. }) {
            return before;
        }
        let distance =
            |found: &Found| (found.range.start - time).max(time + 1 - found.range.end).max(0);
        let nearest = before.into_iter().chain(after.find(model)).min_by_key(distance);
        nearest.filter(|found| distance(found) <= reach_ns + 1)
    }
}

impl Query for Neighbour {
    type Answer = Option<Found>;

    fn answer(&self, model: &Model) -> Option<Found> {
        match *self {
            Self::From { track, time } => Found::from_time(model, track, 0, time),
            Self::Of { item, later, deeper: 0 } => item.step(later.into())?.find(model),
            Self::Of { item, deeper, .. } => {
                let (range, depth) =
                    (item.find(model)?.range, item.lane.checked_add_signed(deeper.into())?);
                Found::from_time(model, item.track, depth, range.start)
                    .filter(|found| found.range.start <= range.end)
            }
        }
    }
}

fn lane(model: &Model, track: TrackId, depth: u32) -> Option<&Lane> {
    model.tracks.get(track)?.lanes().get(depth as usize)
}
