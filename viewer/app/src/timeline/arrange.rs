//! Pinning, hiding, moving, resizing and collapsing rows.

use ringscope_model::{TrackId, TrackKind};

use super::arrangement::{Arrangement, RowKey};
use super::rows::Row;
use super::state::TimelineState;

impl TimelineState {
    /// Changes the arrangement, and lays the rows out again.
    pub fn arrange(&mut self, change: impl FnOnce(&mut Arrangement)) {
        change(&mut self.arrangement);
        self.lay_out();
    }

    pub fn toggle_open(&mut self, key: RowKey) {
        if let Some(&Row { open, .. }) = self.rows.get(key) {
            self.arrange(|arrangement| _ = arrangement.open.insert(key, !open));
        }
    }

    /// Opens every group, or closes them all if any is open.
    pub fn toggle_all_groups(&mut self) {
        let groups = || self.rows.all().iter().filter(|row| matches!(row.key, RowKey::Group(_)));
        let open = !groups().any(|row| row.open);
        let changes: Vec<_> = groups().map(|row| (row.key, open)).collect();
        self.arrange(|arrangement| arrangement.open.extend(changes));
    }

    /// Pins `tracks` in this order, above those that are pinned already.
    pub fn pin(&mut self, tracks: &[TrackId]) {
        self.arrange(|arrangement| {
            for &track in tracks.iter().rev() {
                arrangement.pinned.retain(|&pinned| pinned != track);
                arrangement.pinned.insert(0, track);
            }
        });
    }

    pub fn toggle_pin(&mut self, key: RowKey) {
        let RowKey::Track(track) = key else { return };
        self.arrange(|arrangement| {
            match arrangement.pinned.iter().position(|&pinned| pinned == track) {
                Some(index) => _ = arrangement.pinned.remove(index),
                None => arrangement.pinned.push(track),
            }
        });
    }

    pub fn toggle_rate(&mut self, key: RowKey) {
        let RowKey::Track(track) = key else { return };
        if self
            .rows
            .track(track)
            .is_some_and(|track| matches!(track.kind, TrackKind::Counter { .. }))
        {
            self.arrangement.rates.insert(track, !self.shows_rate(track));
        }
    }

    /// Hides a row. The keyboard passes to the one that takes its place.
    pub fn hide(&mut self, key: RowKey) {
        let index = self.rows.index_of(key);
        self.arrange(|arrangement| {
            arrangement.pinned.retain(|&track| RowKey::Track(track) != key);
            arrangement.hidden.insert(key);
        });
        if self.focus == Some(key) {
            self.focus = index.and_then(|index| self.rows.all().get(index)).map(|row| row.key);
        }
    }

    /// Brings a track on screen, whatever collapses, hides or filters it.
    pub fn reveal(&mut self, track: TrackId) {
        let key = RowKey::Track(track);
        if self.rows.get(key).is_none()
            && let Some(group) = self.rows.group_of(track).map(|group| RowKey::Group(group.key))
        {
            self.arrange(|arrangement| {
                arrangement.hidden.retain(|&hidden| hidden != key && hidden != group);
                arrangement.open.insert(group, true);
            });
            if self.rows.get(key).is_none() {
                self.arrange(|arrangement| arrangement.filter.clear());
            }
        }
        self.focus_row(key);
    }

    /// Puts a row, with those below it, where its sibling at `target` is.
    pub fn move_row(&mut self, key: RowKey, target: RowKey) {
        let Some(target) = self.rows.sibling_at(key, target) else { return };
        let mut siblings = self.rows.siblings(key);
        let position = |key| siblings.iter().position(|&sibling| sibling == key);
        let (Some(from), Some(to)) = (position(key), position(target)) else { return };
        siblings.remove(from);
        siblings.insert(to, key);
        let pinned = self.rows.get(key).is_some_and(Row::is_pinned);
        self.arrange(|arrangement| match pinned {
            true => arrangement
                .pinned
                .sort_by_key(|&id| siblings.iter().position(|&key| key == RowKey::Track(id))),
            false => arrangement.places.extend(siblings.into_iter().zip(0..)),
        });
    }

    pub fn set_height(&mut self, key: RowKey, height_px: f64) {
        let RowKey::Track(track) = key else { return };
        self.arrange(|arrangement| {
            arrangement.open.insert(key, true);
            arrangement.heights.insert(track, height_px);
        });
    }

    pub fn grow(&mut self, key: RowKey, by_px: f64) {
        if let Some(row) = self.rows.get(key) {
            self.set_height(key, row.height + by_px);
        }
    }
}
