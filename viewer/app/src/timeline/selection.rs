//! What the user has picked out: a range, an item, marks.

use ringscope_engine::view::Found;
use ringscope_model::time::TimeRange;

use super::arrangement::RowKey;
use super::overlays::{Mark, SelectedRange};
use super::state::{Follow, TimelineState};

/// An item that is narrower than this when it is shown is zoomed to.
const MIN_SHOWN_PX: f64 = 4.0;
/// A shown item that needs zooming to gets this many of its own lengths as context on each side.
const CONTEXT_LENGTHS: i64 = 4;
/// The least part of the view that an item is left with when it is studied.
const MIN_STUDIED_SHARE: f64 = 0.2;

impl TimelineState {
    pub fn select_item(&mut self, item: Option<Found>) {
        if self.item != item {
            (self.item, self.arrows) = (item, Vec::new());
        }
    }

    /// Selects an item, and moves the view as little as lets the user see it.
    pub fn show_item(&mut self, found: Found) {
        self.select_item(Some(found));
        self.reveal(found.item.track);
        let TimeRange { start, end } = found.range;
        let (left, right) = (self.viewport.px_from_time(start), self.viewport.px_from_time(end));
        if end > start && right - left < MIN_SHOWN_PX {
            let room = (end - start).saturating_mul(CONTEXT_LENGTHS);
            self.zoom_to(TimeRange {
                start: start.saturating_sub(room),
                end: end.saturating_add(room),
            });
        } else if right < 0.0 || left > self.viewport.width_px() {
            self.navigate(|view| view.place(start, view.width_px() / 3.0));
        }
    }

    /// Selects an item, and zooms until what is inside it can be read.
    pub fn study_item(&mut self, found: Found) {
        self.show_item(found);
        let share = found.range.len_ns() as f64 / self.viewport.span_ns();
        if !(MIN_STUDIED_SHARE..=1.0).contains(&share) {
            self.zoom_to(found.range);
        }
    }

    /// Brings a moment into view, and selects the item that stands for it if there is one.
    pub fn show_moment(&mut self, time: i64, found: Option<Found>) {
        self.select_item(found);
        found.into_iter().for_each(|found| self.reveal(found.item.track));
        if !self.viewport.range().contains(time) {
            self.zoom_to(TimeRange::new(time, time));
        }
    }

    /// Makes the selected item's time and track the selected range.
    pub fn select_range_of_item(&mut self) {
        if let Some(Found { item, range }) =
            self.item.filter(|found| found.range.end > found.range.start)
        {
            self.select_range(Some(SelectedRange { range, rows: vec![RowKey::Track(item.track)] }));
        }
    }

    /// Selects all that is in view, on the row that has the keyboard or else on every row.
    pub fn select_range_in_view(&mut self) {
        self.select_range(Some(SelectedRange {
            range: self.viewport.range(),
            rows: self.focus.into_iter().collect(),
        }));
    }

    pub fn clear_selection(&mut self) {
        self.select_item(None);
        self.select_range(None);
        self.path.clear();
    }

    /// Zooms to the selection, or out to the whole recording if it is there already or there is none.
    pub fn fit(&mut self) {
        let before = self.viewport;
        if let Some(range) = self.selected_time() {
            self.zoom_to(range);
        }
        if self.viewport == before {
            self.set_follow(Follow::Whole);
        }
    }

    /// Marks the selection, or else the moment under the pointer or in the middle of the view.
    /// If that is marked already, the mark goes.
    pub fn toggle_mark(&mut self) {
        let time = self.viewport.time_from_px(self.anchor_px());
        let range = self.selected_time().unwrap_or(TimeRange { start: time, end: time });
        match self.marks.binary_search_by_key(&(range.start, range.end), |mark| {
            (mark.range.start, mark.range.end)
        }) {
            Ok(index) => drop(self.marks.remove(index)),
            Err(index) => self.marks.insert(index, Mark { range, note: String::new() }),
        }
    }

    /// Where the keys zoom: at the pointer, else at a visible selection, else in the middle.
    pub fn anchor_px(&self) -> f64 {
        let width = self.viewport.width_px();
        let selected = self
            .selected_time()
            .map(|range| self.viewport.px_from_time(range.start.midpoint(range.end)));
        self.pointer
            .map(|(x, _)| x)
            .or(selected.filter(|x| (0.0..width).contains(x)))
            .unwrap_or(width / 2.0)
    }

    fn selected_time(&self) -> Option<TimeRange> {
        self.item.map(|found| found.range).or(self.range.as_ref().map(|selected| selected.range))
    }
}
