//! Where a tile lies, and what it holds.

use ringscope_model::TrackId;
use ringscope_model::store::Class;
use ringscope_model::time::{TimeNs, TimeRange};
use serde::{Deserialize, Serialize};

use crate::view::GroupKey;

const BUCKET_BITS: u8 = 8;
pub(super) const BUCKETS: usize = 1 << BUCKET_BITS;
/// Two tiles of this level cover all time.
const MAX_LEVEL: u8 = 62 - BUCKET_BITS;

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
    pub merged: Vec<MergedSlices>,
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
pub struct MergedSlices {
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

    pub(super) fn bucket_ns(&self) -> i64 {
        1 << self.level
    }
}

impl Tile {
    pub fn label(&self, index: u32) -> &str {
        &self.labels[index as usize]
    }
}

impl MergedSlices {
    pub fn share(&self, class: Class) -> f64 {
        f64::from(self.shares[class as usize]) / f64::from(u8::MAX)
    }

    /// The part of the bucket that ordinary rows take.
    pub fn busy(&self) -> f64 {
        (self.share(Class::Running) + self.share(Class::Unclosed)).min(1.0)
    }
}
