//! Tiles: what the timeline draws of one track, at one zoom level, in one cell of a fixed grid.
//!
//! A tile's size and the work for it are bounded by its buckets, however many rows lie under it.

mod levels;
mod slices;
mod tile;

use std::hash::{Hash, Hasher};

use ringscope_model::store::Lane;
use ringscope_model::{Model, Track, TrackKind};
use rustc_hash::{FxHashMap, FxHasher};
use serde::{Deserialize, Serialize};

pub use tile::{Level, MergedSlices, Slice, Subject, Tile, TileKey, TileLane};

use super::Query;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetTiles(pub Vec<TileRequest>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TileRequest {
    pub key: TileKey,
    /// The stamp of the tile that the page has. If it still holds, the answer is `None`.
    pub known_stamp: Option<u64>,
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
