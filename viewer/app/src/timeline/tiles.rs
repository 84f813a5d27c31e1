//! The tiles that the page has received, and the choice of what to draw until the right one comes.

use std::collections::HashMap;

use ringscope_engine::view::{Level, Subject, Tile, TileKey, TileRequest};
use ringscope_model::time::TimeRange;

use super::viewport::Viewport;

/// Room for several screens at several zoom levels. A tile takes some kilobytes for each lane.
const CAPACITY_LANES: usize = 8192;
/// How many zoom levels away a stand-in may be.
const MAX_COARSER_LEVELS: u8 = 24;
const MAX_FINER_LEVELS: u8 = 3;

#[derive(Default)]
pub struct TileCache {
    entries: HashMap<TileKey, Entry>,
    /// Counts the calls of `missing`, to tell which tiles were needed last.
    clock: u64,
}

struct Entry {
    tile: Tile,
    /// The revision of the recording for which the tile was last known to be right.
    revision: u64,
    needed_at: u64,
}

/// A tile, and the stretch of time for which it is the best at hand.
pub struct Cover<'a> {
    pub key: TileKey,
    pub tile: &'a Tile,
    pub range: TimeRange,
}

impl<'a> Cover<'a> {
    /// The part of `range` that this cover has to draw. An instant belongs to exactly one cover.
    pub fn clip(&self, range: TimeRange) -> Option<TimeRange> {
        let part = TimeRange {
            start: range.start.max(self.range.start),
            end: range.end.min(self.range.end),
        };
        (part.start < part.end || (self.range.start..self.range.end).contains(&range.start))
            .then_some(part)
    }

    pub fn levels(&self) -> impl Iterator<Item = (TimeRange, &'a Level)> {
        self.tile.levels.iter().filter_map(|level| Some((self.clip(level.range)?, level)))
    }
}

/// The tiles that fill a view, with buckets of one to two pixels.
pub fn keys(
    subject: Subject,
    view: &Viewport,
    pixel_ratio: f64,
) -> impl Iterator<Item = TileKey> + use<> {
    let level = (view.ns_per_px() / pixel_ratio.clamp(1.0, 2.0)).log2().ceil().max(0.0) as u8;
    let range = view.range();
    let (first, last) =
        (TileKey::at(subject, level, range.start), TileKey::at(subject, level, range.end));
    (first.index..=last.index).map(move |index| TileKey { index, ..first })
}

impl TileCache {
    /// Those of `keys` that are absent, or older than `revision`.
    pub fn missing(
        &mut self,
        keys: impl Iterator<Item = TileKey>,
        revision: u64,
    ) -> Vec<TileRequest> {
        self.clock += 1;
        let request = |key| match self.entries.get_mut(&key) {
            None => Some(TileRequest { key, known_stamp: None }),
            Some(entry) => {
                entry.needed_at = self.clock;
                (entry.revision < revision)
                    .then_some(TileRequest { key, known_stamp: Some(entry.tile.stamp) })
            }
        };
        keys.filter_map(request).collect()
    }

    /// Takes the answers to `requests`, where `None` says that a tile has not changed.
    pub fn receive(&mut self, requests: &[TileRequest], tiles: Vec<Option<Tile>>, revision: u64) {
        for (request, tile) in requests.iter().zip(tiles) {
            if let Some(tile) = tile {
                self.entries.insert(request.key, Entry { tile, revision, needed_at: self.clock });
            } else if let Some(entry) = self.entries.get_mut(&request.key) {
                entry.revision = revision;
            }
        }
        self.evict();
    }

    /// What to draw for `keys`, from left to right.
    pub fn cover(&self, keys: impl Iterator<Item = TileKey>) -> Vec<Cover<'_>> {
        let mut covers = Vec::new();
        for key in keys {
            let range = key.range();
            let at_level = |level, time| {
                let key = TileKey::at(key.subject, level, time);
                self.entries.get(&key).map(|entry| Cover {
                    key,
                    tile: &entry.tile,
                    range: key.range(),
                })
            };
            let mut coarser = key.level..=key.level + MAX_COARSER_LEVELS;
            if let Some(cover) = coarser.find_map(|level| at_level(level, range.start)) {
                covers.push(Cover { range, ..cover });
                continue;
            }
            let finer = (1..=MAX_FINER_LEVELS.min(key.level)).map(|steps| {
                let part_ns = range.end.saturating_sub(range.start) >> steps;
                let part = |index| at_level(key.level - steps, range.start + index * part_ns);
                (0..1 << steps).filter_map(part).collect::<Vec<_>>()
            });
            covers.extend(finer.into_iter().find(|parts| !parts.is_empty()).into_iter().flatten());
        }
        covers
    }

    /// Drops the older half once the cache is full, but nothing that is on screen.
    fn evict(&mut self) {
        if self.entries.values().map(|entry| entry.tile.lanes.len().max(1)).sum::<usize>()
            > CAPACITY_LANES
        {
            let mut ages: Vec<_> = self.entries.values().map(|entry| entry.needed_at).collect();
            let middle = ages.len() / 2;
            let median = *ages.select_nth_unstable(middle).1;
            self.entries
                .retain(|_, entry| entry.needed_at > median || entry.needed_at == self.clock);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn view(end: i64) -> Viewport {
        Viewport::new(TimeRange { start: 0, end }, 1000.0)
    }

    fn fill(cache: &mut TileCache, view: &Viewport, revision: u64) -> Vec<TileRequest> {
        let requests = cache.missing(keys(Subject::Load(None), view, 1.0), revision);
        cache.receive(&requests, vec![Some(Tile::default()); requests.len()], revision);
        requests
    }

    #[test]
    fn a_tile_is_asked_for_once_for_each_revision() {
        let mut cache = TileCache::default();
        assert_eq!(fill(&mut cache, &view(1_000_000), 1).len(), 4);
        assert_eq!(fill(&mut cache, &view(1_000_000), 1), []);
        let again = fill(&mut cache, &view(1_000_000), 2);
        assert_eq!(again.iter().filter(|request| request.known_stamp.is_some()).count(), 4);
    }

    #[test]
    fn other_levels_stand_in_for_a_missing_tile() {
        let mut cache = TileCache::default();
        fill(&mut cache, &view(1_000_000), 1);
        for end in [10_000, 4_000_000] {
            let covers = cache.cover(keys(Subject::Load(None), &view(end), 1.0));
            assert!(covers.len() >= 3 && covers.iter().all(|cover| cover.key.level == 10));
            assert!(covers.windows(2).all(|pair| pair[0].range.end == pair[1].range.start));
        }
    }

    #[test]
    fn the_cache_stays_bounded() {
        let (mut cache, mut view) = (TileCache::default(), view(1_000_000));
        view.resize(100_000.0);
        for _ in 0..100 {
            view.pan(100_000.0);
            fill(&mut cache, &view, 1);
        }
        assert!(cache.entries.len() <= CAPACITY_LANES);
        assert_eq!(fill(&mut cache, &view, 1), []);
    }
}
