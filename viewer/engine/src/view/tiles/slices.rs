//! Tiles of tracks whose rows are spans or instants.

use ringscope_analysis::late::LongSleeps;
use ringscope_model::naming;
use ringscope_model::store::{Lane, Row, Summary};
use ringscope_model::{Model, Owner, Track, TrackKind};
use rustc_hash::FxHashMap;

use super::tile::{BUCKETS, MergedSlices, Slice, Tile, TileKey, TileLane};

/// A row this many buckets long fills at least one, which is how it is found among many.
const MIN_SLICE_BUCKETS: i64 = 2;
/// Up to this many rows, reading them all is quicker than looking up each long one.
const MAX_SCANNED_ROWS: u64 = 2048;
/// More instants than this would be drawn over each other.
const MAX_LONE_INSTANTS: u64 = 48;

struct TileBuilder<'a> {
    model: &'a Model,
    track: &'a Track,
    key: TileKey,
    sleeps: LongSleeps<'a>,
    labels: FxHashMap<std::borrow::Cow<'a, str>, u32>,
}

pub fn tile(model: &Model, key: TileKey, track: &Track) -> Tile {
    let mut builder = TileBuilder {
        model,
        track,
        key,
        sleeps: LongSleeps::new(model),
        labels: FxHashMap::default(),
    };
    let lanes = track.lanes().iter().map(|lane| builder.lane(lane)).collect();
    let mut labels = vec![String::new(); builder.labels.len()];
    builder.labels.into_iter().for_each(|(text, index)| labels[index as usize] = text.into_owned());
    Tile { labels, lanes, ..Tile::default() }
}

impl TileBuilder<'_> {
    fn lane(&mut self, lane: &Lane) -> TileLane {
        let (key, indices) = (self.key, lane.indices(self.key.range()));
        let count = indices.end - indices.start;
        let are_instants = matches!(self.track.kind, TrackKind::Instants | TrackKind::Samples);
        let stands_alone = |row: &Row| match are_instants {
            true => count <= MAX_LONE_INSTANTS,
            false => row.len_ns() / MIN_SLICE_BUCKETS >= key.bucket_ns() || key.level == 0,
        };
        let mut rows = Vec::new();
        if count <= MAX_SCANNED_ROWS {
            rows.extend(lane.rows_by_index(indices).filter(stands_alone));
        }
        let mut merged = Vec::new();
        if (rows.len() as u64) < count {
            let buckets = lane.buckets(key.range().start, key.bucket_ns(), BUCKETS);
            if count > MAX_SCANNED_ROWS {
                rows.extend(rows_that_fill(lane, &buckets, key).into_iter().filter(stands_alone));
            }
            let narrow = (0..)
                .zip(&buckets)
                .filter(|&(index, bucket)| !is_explained(bucket, key, index, &rows));
            merged.extend(narrow.map(|(index, bucket)| self.merged_slices(index, bucket)));
        }
        let slice = |row: &Row| {
            let (tint, label) = self.looks(row);
            Slice { range: row.range(), class: row.class, tint, label }
        };
        TileLane { slices: rows.iter().map(slice).collect(), merged }
    }

    fn merged_slices(&mut self, index: u16, bucket: &Summary) -> MergedSlices {
        let longest = Row {
            class: bucket.longest_class(),
            ..Row::instant(bucket.end, bucket.longest_value, 0)
        };
        let (tint, label) = self.looks(&longest);
        let shares = bucket
            .class_ns
            .map(|ns| (ns as f64 / self.key.bucket_ns() as f64 * f64::from(u8::MAX)).ceil() as u8);
        MergedSlices {
            bucket: index,
            count: u32::try_from(bucket.count).unwrap_or(u32::MAX),
            shares,
            tint,
            label,
        }
    }

    /// What a sleep was for. The page drops the last parts where there is no room for them.
    fn reason(&mut self, row: &Row) -> Option<String> {
        let (TrackKind::ThreadStates, Owner::Thread(thread)) = (self.track.kind, self.track.owner)
        else {
            return None;
        };
        let sleep = self.sleeps.of(thread, row)?;
        // A resource such as `child 4711` gives the reason itself.
        let is_implied = sleep.resource.is_some_and(|name| name.starts_with(sleep.reason));
        let reason = Some(sleep.reason).filter(|_| !is_implied);
        let parts = [Some(naming::state_name(row.class)), reason, sleep.resource];
        Some(parts.into_iter().flatten().collect::<Vec<_>>().join(naming::PART_SEPARATOR))
    }

    fn looks(&mut self, row: &Row) -> (u32, u32) {
        let next = self.labels.len() as u32;
        let name = self
            .reason(row)
            .map_or_else(|| naming::slice_name(self.model, self.track, row), Into::into);
        let label = *self.labels.entry(name).or_insert(next);
        (naming::row_tint(self.model, self.track, row), label)
    }
}

fn rows_that_fill(lane: &Lane, buckets: &[Summary], key: TileKey) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    for bucket in buckets.iter().filter(|bucket| bucket.longest_ns >= key.bucket_ns()) {
        if rows.last().is_none_or(|row| row.end <= bucket.start) {
            rows.extend(lane.row_at(bucket.start));
        }
    }
    rows
}

/// Whether `slices` are all that a bucket holds.
fn is_explained(bucket: &Summary, key: TileKey, index: u16, slices: &[Row]) -> bool {
    let range = key.bucket(index);
    let touching = slices[slices.partition_point(|row| row.end <= range.start)..]
        .iter()
        .take_while(|row| row.start < range.end);
    let (ns, count) = touching.fold((0, 0), |(ns, count), row| {
        (ns + row.range().clip(range).len_ns(), count + u64::from(row.start >= range.start))
    });
    bucket.is_empty() || (ns >= bucket.class_ns.iter().sum() && count >= bucket.count)
}
