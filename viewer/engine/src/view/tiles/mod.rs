//! Tiles: what the timeline draws of one track, at one zoom level, in one cell of a fixed grid.
//!
//! A tile's size and the work for it are bounded by its buckets, however many rows lie under it.

mod levels;
mod slices;

use std::hash::{Hash, Hasher};

use ringscope_model::store::{Class, Lane};
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{Model, Track, TrackId, TrackKind};
use rustc_hash::{FxHashMap, FxHasher};
use serde::{Deserialize, Serialize};

use super::{GroupKey, Query};

const BUCKET_BITS: u8 = 8;
const BUCKETS: usize = 1 << BUCKET_BITS;
/// Two tiles of this level cover all time.
const MAX_LEVEL: u8 = 62 - BUCKET_BITS;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetTiles(pub Vec<TileRequest>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TileRequest {
    pub key: TileKey,
    /// The stamp of the tile that the page has. If it still holds, the answer is `None`.
    pub known_stamp: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TileKey {
    pub subject: Subject,
    /// A bucket is two to the power of this nanoseconds wide.
    pub level: u8,
    pub index: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Subject {
    Track(TrackId),
    /// A counter's change for each second.
    Rate(TrackId),
    /// How busy a group is, or with `None` the whole recording.
    Load(Option<GroupKey>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tile {
    /// Changes when the tile does.
    pub stamp: u64,
    pub labels: Vec<String>,
    pub lanes: Vec<TileLane>,
    pub levels: Vec<Level>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TileLane {
    pub slices: Vec<Slice>,
    pub crowds: Vec<Crowd>,
}

/// One row that is wide enough to be seen by itself, or a lone instant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slice {
    pub range: TimeRange,
    pub class: Class,
    pub tint: u32,
    /// An index into the tile's labels.
    pub label: u32,
}

/// A bucket with rows that are too narrow to be seen. The longest gives its tint and label.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Crowd {
    pub bucket: u16,
    pub count: u32,
    /// Each class's part of the bucket, in 255ths, rounded up so that no spike vanishes.
    pub shares: [u8; Class::COUNT],
    pub tint: u32,
    pub label: u32,
}

/// A stretch of a curve.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Level {
    pub range: TimeRange,
    pub min: f64,
    pub max: f64,
    pub last: f64,
}

impl TileKey {
    /// The tile that holds `time`.
    pub fn at(subject: Subject, level: u8, time: TimeNs) -> Self {
        let level = level.min(MAX_LEVEL);
        Self { subject, level, index: time >> (level + BUCKET_BITS) }
    }

    pub fn range(&self) -> TimeRange {
        TimeRange { start: self.bucket(0).start, end: self.bucket(BUCKETS as u16).start }
    }

    pub fn bucket(&self, bucket: u16) -> TimeRange {
        let start = (self.index << (self.level + BUCKET_BITS))
            .saturating_add(i64::from(bucket) << self.level);
        TimeRange::new(start, start.saturating_add(self.bucket_ns()))
    }

    fn bucket_ns(&self) -> i64 {
        1 << self.level
    }
}

impl Tile {
    pub fn label(&self, index: u32) -> &str {
        &self.labels[index as usize]
    }
}

impl Crowd {
    pub fn share(&self, class: Class) -> f64 {
        f64::from(self.shares[class as usize]) / f64::from(u8::MAX)
    }

    /// The part of the bucket that ordinary rows take.
    pub fn busy(&self) -> f64 {
        (self.share(Class::Running) + self.share(Class::Unclosed)).min(1.0)
    }
}

impl Query for GetTiles {
    type Answer = Vec<Option<Tile>>;

    fn answer(&self, model: &Model) -> Self::Answer {
        let mut tracks_by_subject = FxHashMap::default();
        let answer = |&TileRequest { key, known_stamp }: &TileRequest| {
            let tracks: &Vec<&Track> =
                tracks_by_subject.entry(key.subject).or_insert_with(|| match key.subject {
                    Subject::Track(id) | Subject::Rate(id) => {
                        model.tracks.get(id).into_iter().collect()
                    }
                    Subject::Load(group) => levels::load_tracks(model, group),
                });
            let stamp = stamp(model, key, tracks);
            (known_stamp != Some(stamp)).then(|| Tile { stamp, ..tile(model, key, tracks) })
        };
        self.0.iter().map(answer).collect()
    }
}

fn tile(model: &Model, key: TileKey, tracks: &[&Track]) -> Tile {
    let curve = |levels| Tile { levels, ..Tile::default() };
    match (key.subject, tracks) {
        (Subject::Load(_), _) => curve(levels::load(key, tracks)),
        (Subject::Rate(_), [track]) => curve(levels::rates(key, track.lane())),
        (_, [track]) if is_counter(track) => {
            curve(levels::values(key, track.lane(), levels::end_of(model, track)))
        }
        (_, [track]) => slices::tile(model, key, track),
        _ => Tile::default(),
    }
}

/// Lanes only grow, so a tile is known by which rows it has and how its last one ends.
fn stamp(model: &Model, key: TileKey, tracks: &[&Track]) -> u64 {
    let (range, mut hasher) = (key.range(), FxHasher::default());
    for track in tracks {
        let lanes: &[Lane] = if matches!(key.subject, Subject::Load(_)) {
            &track.lanes()[..1]
        } else {
            track.lanes()
        };
        for lane in lanes {
            let indices = lane.indices(range);
            let last = lane
                .rows_by_index(indices.clone())
                .next_back()
                .map(|row| (row.end, row.value, row.class));
            // A counter's curve reaches to its next row, or to the present.
            let reach = is_counter(track)
                .then(|| (indices.end == lane.len()).then(|| levels::end_of(model, track)));
            (indices, last, reach).hash(&mut hasher);
        }
    }
    if matches!(key.subject, Subject::Track(_)) {
        // Names may arrive after the rows that bear them.
        model.strings.count().hash(&mut hasher);
    }
    hasher.finish()
}

fn is_counter(track: &Track) -> bool {
    matches!(track.kind, TrackKind::Counter { .. })
}
