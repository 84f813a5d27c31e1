//! Tiles that are curves: a counter's value or rate, and how busy a group is.

use std::cmp::Reverse;

use ringscope_model::store::{Class, Lane, Row};
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{Model, Owner, Track, TrackKind};

use super::tile::{BUCKETS, Level, TileKey};
use crate::view::groups::{GroupKey, group_key};

/// A load is summed over at most this many tracks, those with the most rows.
const MAX_LOAD_TRACKS: usize = 1024;
/// A load's bars are this many buckets wide.
const LOAD_BAR_BUCKETS: usize = 2;
const NS_PER_S: f64 = 1e9;

/// The tracks that say best how busy a group is: the scheduler's if there are any.
pub fn load_tracks(model: &Model, group: Option<GroupKey>) -> Vec<&Track> {
    let members = model
        .tracks
        .values()
        .filter(|track| group.is_none_or(|key| group_key(model, track) == key));
    let mut tracks: Vec<&Track> = members.filter(|track| !track.lane().is_empty()).collect();
    let kinds = [
        TrackKind::Cpu,
        TrackKind::ThreadStates,
        TrackKind::Samples,
        TrackKind::Spans,
        TrackKind::Instants,
    ];
    let best = kinds.into_iter().find(|&kind| tracks.iter().any(|track| track.kind == kind));
    tracks.retain(|track| Some(track.kind) == best);
    if tracks.len() > MAX_LOAD_TRACKS {
        tracks.sort_by_key(|track| Reverse(track.lane().len()));
        tracks.truncate(MAX_LOAD_TRACKS);
    }
    tracks
}

/// How many of `tracks` are busy on average, or how many instants they have.
pub fn load(key: TileKey, tracks: &[&Track]) -> Vec<Level> {
    let bar_ns = key.bucket_ns() * LOAD_BAR_BUCKETS as i64;
    let mut sums = [0.0; BUCKETS / LOAD_BAR_BUCKETS];
    for track in tracks {
        let bars = track.lane().buckets(key.range().start, bar_ns, sums.len());
        for (sum, bar) in sums.iter_mut().zip(bars) {
            *sum += match track.kind {
                TrackKind::Instants | TrackKind::Samples => bar.count as f64,
                _ => (bar.ns(Class::Running) + bar.ns(Class::Unclosed)) as f64 / bar_ns as f64,
            };
        }
    }
    let starts = (0..).step_by(LOAD_BAR_BUCKETS).map(|bucket| key.bucket(bucket).start);
    let bars = sums.into_iter().zip(starts).filter(|&(sum, _)| sum > 0.0);
    bars.map(|(sum, start)| flat(start, start.saturating_add(bar_ns), sum)).collect()
}

/// Until when a counter's last value holds.
pub fn end_of(model: &Model, track: &Track) -> TimeNs {
    let died = match track.owner {
        Owner::Thread(thread) => model.tasks[thread].died,
        _ => None,
    };
    died.unwrap_or(model.range().end)
}

pub fn values(key: TileKey, lane: &Lane, end: TimeNs) -> Vec<Level> {
    let (range, indices) = (key.range(), lane.indices(key.range()));
    let step = |row: Row| flat(row.start, row.start, row.number());
    let mut steps: Vec<Level> =
        lane.rows_by_index(indices.start.saturating_sub(1)..indices.start).map(step).collect();
    let end = if indices.end < lane.len() { range.end } else { end.min(range.end) };
    if indices.end - indices.start <= BUCKETS as u64 {
        steps.extend(lane.rows_by_index(indices).map(step));
    } else {
        let buckets = (0..).zip(lane.buckets(range.start, key.bucket_ns(), BUCKETS));
        steps.extend(buckets.filter(|(_, bucket)| !bucket.is_empty()).map(|(index, bucket)| {
            Level { range: key.bucket(index), min: bucket.min, max: bucket.max, last: bucket.last }
        }));
    }

    let mut levels = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let until = steps.get(index + 1).map_or(end, |next| next.range.start);
        levels.extend((!step.range.is_empty()).then(|| step.clone()));
        if step.range.is_empty() || step.range.end < until {
            levels.push(flat(step.range.end, until, step.last));
        }
    }
    levels
}

pub fn rates(key: TileKey, lane: &Lane) -> Vec<Level> {
    let indices = lane.indices(key.range());
    let around = indices.start.saturating_sub(1)..indices.end + 1;
    let mut points: Vec<Row> = if indices.end - indices.start <= BUCKETS as u64 {
        lane.rows_by_index(around).collect()
    } else {
        let at_edges = (0..=BUCKETS as u16)
            .filter_map(|bucket| lane.last_row_from(key.bucket(bucket).start - 1));
        let mut around = lane.rows_by_index(around);
        around.next().into_iter().chain(at_edges).chain(around.next_back()).collect()
    };
    points.dedup_by_key(|row| row.start);
    let rate = |pair: &[Row]| {
        let per_ns = (pair[1].number() - pair[0].number()) / (pair[1].start - pair[0].start) as f64;
        flat(pair[0].start, pair[1].start, per_ns * NS_PER_S)
    };
    points.windows(2).map(rate).collect()
}

fn flat(start: TimeNs, end: TimeNs, value: f64) -> Level {
    Level { range: TimeRange::new(start, end), min: value, max: value, last: value }
}
