//! What lies under the pointer, found in the tiles, so that hovering needs no trip to the worker.

use ringscope_engine::view::{Level, MergedSlices, Subject};
use ringscope_model::TrackId;
use ringscope_model::time::TimeRange;

use super::arrangement::RowKey;
use super::rows::PADDING_PX;
use super::state::{Placed, TimelineState};

/// How near the pointer must be to grab an edge, snap to one, or pick a thin item.
pub const REACH_PX: f64 = 5.0;

#[derive(Clone, Debug, PartialEq)]
pub enum Hit<'a> {
    Slice {
        track: TrackId,
        lane: u32,
        range: TimeRange,
        label: &'a str,
    },
    /// Too many items to tell apart. The label is the longest one's.
    MergedSlices {
        merged: &'a MergedSlices,
        label: &'a str,
    },
    Level {
        track: TrackId,
        level: &'a Level,
    },
}

impl TimelineState {
    pub fn row_at(&self, y: f64) -> Option<Placed> {
        self.visible_rows().find(|placed| {
            (placed.top.max(placed.clip_top)..placed.top + placed.row.height).contains(&y)
        })
    }

    pub fn lane_at(&self, placed: &Placed, y: f64) -> u32 {
        let lane = (y - placed.top - PADDING_PX) / self.lane_height(placed);
        (lane as u32).min(self.depth(placed) - 1)
    }

    pub fn lane_height(&self, placed: &Placed) -> f64 {
        (placed.row.height - 2.0 * PADDING_PX) / f64::from(self.depth(placed))
    }

    pub fn hit(&self, x: f64, y: f64) -> Option<Hit<'_>> {
        let placed = self.row_at(y)?;
        let subject = self.subject(&placed.row)?;
        let (Subject::Track(track) | Subject::Rate(track)) = subject else { return None };
        let time = self.viewport.time_from_px(x);
        let covers = self.covers(subject, &self.viewport);
        let cover =
            covers.iter().find(|cover| (cover.range.start..cover.range.end).contains(&time))?;
        let tile = cover.tile;
        if let Some(level) =
            tile.levels.iter().find(|level| (level.range.start..level.range.end).contains(&time))
        {
            return Some(Hit::Level { track, level });
        }

        let lane = self.lane_at(&placed, y);
        let content = tile.lanes.get(lane as usize)?;
        let distance_px = |range: TimeRange| {
            let (left, right) =
                (self.viewport.px_from_time(range.start), self.viewport.px_from_time(range.end));
            (left - x).max(x - right).max(0.0)
        };
        let slices = content.slices.iter().map(|slice| {
            (
                distance_px(slice.range),
                Hit::Slice { track, lane, range: slice.range, label: tile.label(slice.label) },
            )
        });
        let merged = content.merged.iter().map(|merged| {
            (
                distance_px(cover.key.bucket(merged.bucket)),
                Hit::MergedSlices { merged, label: tile.label(merged.label) },
            )
        });
        let (distance, nearest) = slices.chain(merged).min_by(|a, b| a.0.total_cmp(&b.0))?;
        (distance <= REACH_PX).then_some(nearest)
    }

    /// What the pointer rests on.
    pub fn hovered(&self) -> Option<Hit<'_>> {
        let (x, y) = self.pointer.filter(|_| self.drag.is_none())?;
        self.hit(x, y)
    }

    fn depth(&self, placed: &Placed) -> u32 {
        let RowKey::Track(track) = placed.row.key else { return 1 };
        self.rows.track(track).map_or(1, |track| track.depth.max(1))
    }
}
