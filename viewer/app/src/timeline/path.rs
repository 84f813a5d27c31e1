//! Shows one explained stretch: its tracks together, and its critical path over them.

use ringscope_engine::view::Path;
use ringscope_model::time::TimeRange;

use super::arrangement::RowKey;
use super::overlays::Step;
use super::state::TimelineState;

/// The stretch gets one part in this many of its length as context on each side.
const CONTEXT_PARTS: i64 = 4;

impl TimelineState {
    /// The tracks that the last path pinned go back to their places; the user's own pins stay.
    pub fn draw_path(&mut self, path: Path) {
        self.unpin_path();
        let is_new = |track: &_| !self.arrangement.pinned.contains(track);
        self.pinned_for_path = path.tracks.iter().copied().filter(is_new).collect();
        for &tree in &path.idle_trees {
            self.arrangement.open.entry(RowKey::Track(tree)).or_insert(false);
        }
        self.pin(&path.tracks);

        self.path = path.steps.into_iter().map(|(track, range)| Step { track, range }).collect();
    }

    pub fn show_path(&mut self, range: TimeRange, path: Path) {
        self.draw_path(path);
        self.scroll_to(0.0);
        let room_ns = range.len_ns() / CONTEXT_PARTS;
        self.zoom_to(TimeRange::new(range.start - room_ns, range.end + room_ns));
    }

    /// Clears the selection. If there is none, a path's tracks go back to their places.
    pub fn dismiss(&mut self) {
        if self.item.is_none() && self.range.is_none() {
            self.unpin_path();
        }
        self.clear_selection();
    }

    fn unpin_path(&mut self) {
        let earlier = std::mem::take(&mut self.pinned_for_path);
        self.arrange(|arrangement| arrangement.pinned.retain(|track| !earlier.contains(track)));
    }
}
