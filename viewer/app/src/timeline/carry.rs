//! Takes the user's work along to where tracks have other ids: to a new reading of the same
//! timeline, or to an exported page.

use std::hash::Hash;

use ringscope_engine::view::{FirstView, Outline, TrackInfo};
use ringscope_model::time::TimeRange;
use ringscope_model::{Owner, TrackKind};
use rustc_hash::FxHashMap;

use super::arrangement::{Arrangement, RowKey};
use super::overlays::Mark;
use super::state::{Follow, TimelineState};

/// Its owner's name, its own and its kind, and how many like it stand before it.
type TrackName<'a> = ((&'a str, &'a str, TrackKind), usize);

impl TimelineState {
    /// Forgets what came from the old model. Rows are matched up once the new outline is there.
    pub fn carry_over(&mut self, later_ns: i64) {
        let moved = |range: &mut TimeRange| {
            *range = TimeRange::new(
                range.start.saturating_add(later_ns),
                range.end.saturating_add(later_ns),
            );
        };
        self.viewport.place(self.viewport.range().start.saturating_add(later_ns), 0.0);
        self.marks.iter_mut().for_each(|mark| moved(&mut mark.range));
        self.range.iter_mut().for_each(|selected| moved(&mut selected.range));
        self.path.iter_mut().for_each(|step| moved(&mut step.range));
        self.wanted_top = self.top();
        let old = std::mem::take(&mut self.rows).outline().clone();
        self.carried_from.get_or_insert(old);
        (self.tiles, self.active_range, self.drag) = Default::default();
        self.highlight.clear();
        self.select_item(None);
    }

    /// A track that is no longer there leaves the arrangement.
    pub(super) fn match_rows(&mut self, old: &Outline, new: &Outline) {
        let homes: FxHashMap<_, _> =
            named(new).map(|(name, row, group)| (name, (row, group))).collect();
        let mut keys = FxHashMap::default();
        for (name, row, group) in named(old) {
            if let Some(&(new_row, new_group)) = homes.get(&name) {
                keys.extend([(row, new_row), (group, new_group)]);
            }
        }
        let row = |key: RowKey| keys.get(&key).copied();
        let track = |id| match row(RowKey::Track(id))? {
            RowKey::Track(id) => Some(id),
            RowKey::Group(_) => None,
        };
        let Arrangement { filter, pinned, hidden, open, heights, rates, places } =
            std::mem::take(&mut self.arrangement);
        self.arrangement = Arrangement {
            filter,
            pinned: pinned.into_iter().filter_map(track).collect(),
            hidden: hidden.into_iter().filter_map(row).collect(),
            open: with_keys(open, row),
            heights: with_keys(heights, track),
            rates: with_keys(rates, track),
            places: with_keys(places, row),
        };
        self.pinned_for_path = self.pinned_for_path.iter().copied().filter_map(track).collect();
        self.path.retain_mut(|step| track(step.track).map(|id| step.track = id).is_some());
        self.focus = self.focus.and_then(row);
        self.wanted_top = self.wanted_top.and_then(|(key, px)| Some((row(key)?, px)));
        if let Some(selected) = &mut self.range {
            selected.rows = selected.rows.iter().copied().filter_map(row).collect();
        }
    }

    /// For an exported page.
    pub fn first_view(&self) -> FirstView {
        let pinned = self.arrangement.pinned.iter().filter_map(|&id| self.rows.track(id));
        FirstView {
            view: (self.follow != Follow::Auto).then(|| self.viewport.range()),
            pins: pinned.filter_map(thread_and_kind).collect(),
            marks: self.marks.iter().map(|mark| (mark.range, mark.note.clone())).collect(),
            ..FirstView::default()
        }
    }

    pub fn begin_with(&mut self, first_view: FirstView) {
        if let Some(view) = first_view.view {
            self.follow = Follow::Off;
            self.viewport.show(view);
        }
        self.marks =
            first_view.marks.into_iter().map(|(range, note)| Mark { range, note }).collect();
        self.wanted_pins = first_view.pins;
    }

    /// Pins those of an exported page's tracks that have been read by now.
    pub(super) fn pin_wanted(&mut self, outline: &Outline) {
        let tracks = || outline.groups.iter().flat_map(|group| &group.tracks);
        self.wanted_pins.retain(|&wanted| {
            let found = tracks().find(|track| thread_and_kind(track) == Some(wanted));
            self.arrangement.pinned.extend(found.map(|track| track.id));
            found.is_none()
        });
    }
}

/// Each track's name, row and group.
fn named(outline: &Outline) -> impl Iterator<Item = (TrackName<'_>, RowKey, RowKey)> {
    let mut seen = FxHashMap::<_, usize>::default();
    let tracks =
        outline.groups.iter().flat_map(|group| group.tracks.iter().map(|it| (group.key, it)));
    tracks.map(move |(group, track)| {
        let name = (&*track.owner_name, &*track.name, track.kind);
        let before = *seen.entry(name).and_modify(|count| *count += 1).or_default();
        ((name, before), RowKey::Track(track.id), RowKey::Group(group))
    })
}

fn with_keys<K: Eq + Hash, V>(
    map: FxHashMap<K, V>,
    new_key: impl Fn(K) -> Option<K>,
) -> FxHashMap<K, V> {
    map.into_iter().filter_map(|(key, value)| Some((new_key(key)?, value))).collect()
}

fn thread_and_kind(track: &TrackInfo) -> Option<(u32, TrackKind)> {
    let tid = track.owner_name.rsplit(' ').next()?.parse().ok()?;
    matches!(track.owner, Owner::Thread(_)).then_some((tid, track.kind))
}
