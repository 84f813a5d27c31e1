//! The timeline's state: the view, the rows on screen, and the tiles that they need.

use std::rc::Rc;

use ringscope_engine::view::{Arrow, Found, Outline, Scope, Subject, TileKey, TileRequest};
use ringscope_model::time::TimeRange;
use ringscope_model::{TrackId, TrackKind};

use super::arrangement::{Arrangement, RowKey};
use super::overlays::{Drag, Mark, SelectedRange, Step};
use super::rows::{Row, Rows};
use super::tiles::{self, Cover, TileCache};
use super::viewport::Viewport;

pub const OVERVIEW_HEIGHT_PX: f64 = 34.0;
/// The overview strip and the axis together.
pub const HEADER_HEIGHT_PX: f64 = 60.0;
/// How much of a live recording is on screen until the user zooms.
const LIVE_SPAN_NS: i64 = 5_000_000_000;
/// Pinned rows that take more of the height than this scroll with the others.
const MAX_FROZEN_SHARE: f64 = 0.7;
/// A recording in which things happen for more of the time than this opens whole.
const MAX_EVENTFUL_SHARE: f64 = 0.85;
/// With more tracks than this, the panels wait for the end of a drag, which they would make jerky.
const MAX_TRACKS_SUMMED_IN_DRAG: usize = 2000;

/// What the view does as the recording grows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Follow {
    /// The user has not moved it: it shows what happened in a file, or the last seconds while live.
    #[default]
    Auto,
    Whole,
    Newest,
    Off,
}

#[derive(Default)]
pub struct TimelineState {
    pub viewport: Viewport,
    pub follow: Follow,
    pub pixel_ratio: f64,
    pub tiles: TileCache,
    pub rows: Rows,
    /// The row that the keyboard acts on.
    pub focus: Option<RowKey>,
    pub item: Option<Found>,
    /// To and from the selected item.
    pub arrows: Vec<Arrow>,
    /// Drawn over the tracks, each step joined to the next.
    pub path: Vec<Step>,
    pub marks: Vec<Mark>,
    /// Slices whose label lacks this lower-case text fade.
    pub highlight: String,
    pub pointer: Option<(f64, f64)>,
    pub drag: Option<Drag>,
    pub(super) pinned_for_path: Vec<TrackId>,
    pub(super) range: Option<SelectedRange>,
    pub(super) scope: Rc<Scope>,
    pub(super) extent: TimeRange,
    /// What is shown first, if much of the recording is empty.
    pub(super) active_range: Option<TimeRange>,
    pub(super) live: bool,
    pub(super) arrangement: Arrangement,
    pub(super) height_px: f64,
    pub(super) scroll_px: f64,
    /// Where each touches the screen, after its id.
    pub(super) fingers: Vec<(i32, f64, f64)>,
    /// The row to scroll to, and how far into it, for as long as the user does not scroll.
    pub(super) wanted_top: Option<(RowKey, f64)>,
    /// By tid.
    pub(super) wanted_pins: Vec<(u32, TrackKind)>,
    /// The outline whose ids the arrangement still has.
    pub(super) carried_from: Option<Rc<Outline>>,
}

/// A row on screen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placed {
    pub row: Row,
    pub top: f64,
    /// The row is cut off above this, where it slides under the header or the pinned rows.
    pub clip_top: f64,
}

impl TimelineState {
    /// From the first to the last moment of the recording so far.
    pub fn extent(&self) -> TimeRange {
        self.extent
    }

    pub fn height_px(&self) -> f64 {
        self.height_px
    }

    pub fn scroll_px(&self) -> f64 {
        self.scroll_px
    }

    pub fn arrangement(&self) -> &Arrangement {
        &self.arrangement
    }

    pub fn is_following(&self) -> bool {
        self.live && self.follow != Follow::Off
    }

    pub fn set_extent(&mut self, extent: TimeRange, live: bool) {
        (self.extent, self.live) = (extent, live);
        match self.follow {
            Follow::Off => return,
            Follow::Auto if live => self.viewport.show(TimeRange { start: 0, end: LIVE_SPAN_NS }),
            Follow::Auto => return self.viewport.show(self.active_range.unwrap_or(extent)),
            Follow::Whole => return self.viewport.show(extent),
            Follow::Newest => {}
        }
        self.viewport.place(extent.end, self.viewport.width_px());
        if self.viewport.range().start < extent.start {
            self.viewport.place(extent.start, 0.0);
        }
    }

    /// A view from a link, or from an earlier reading, may show nothing of this recording.
    pub fn leave_view_outside(&mut self) {
        if self.follow == Follow::Off && self.viewport.range().clip(self.extent).is_empty() {
            self.set_follow(Follow::Auto);
        }
    }

    /// The user has neither moved the view, nor selected or arranged anything.
    pub fn is_untouched(&self) -> bool {
        let Arrangement { filter, pinned, open, .. } = &self.arrangement;
        (self.follow, self.focus, self.item, self.top()) == (Follow::Auto, None, None, None)
            && self.range.is_none()
            && filter.is_empty()
            && pinned.is_empty()
            && open.is_empty()
    }

    pub fn set_active_range(&mut self, range: Option<TimeRange>) {
        let most_ns = MAX_EVENTFUL_SHARE * self.extent.len_ns() as f64;
        self.active_range = range.filter(|range| (range.len_ns() as f64) < most_ns);
        self.set_follow(self.follow);
    }

    pub fn set_follow(&mut self, follow: Follow) {
        self.follow = follow;
        self.set_extent(self.extent, self.live);
    }

    pub fn toggle_following(&mut self) {
        self.set_follow(if self.is_following() { Follow::Off } else { Follow::Newest });
    }

    pub fn set_outline(&mut self, outline: Rc<Outline>) {
        if let Some(old) = self.carried_from.take() {
            self.match_rows(&old, &outline);
        }
        self.pin_wanted(&outline);
        self.rows = Rows::new(outline);
        self.lay_out();
    }

    pub(super) fn lay_out(&mut self) {
        self.rows.lay_out(&self.arrangement);
        self.keep_top();
        let range = self.range.take();
        self.select_range(range);
    }

    pub fn range(&self) -> Option<&SelectedRange> {
        self.range.as_ref()
    }

    /// What the panels describe: the selected range and its tracks, or else everything.
    pub fn scope(&self) -> &Rc<Scope> {
        &self.scope
    }

    pub fn select_range(&mut self, selected: Option<SelectedRange>) {
        if self.drag.is_some() && self.rows.track_count() > MAX_TRACKS_SUMMED_IN_DRAG {
            self.range = selected;
            return;
        }
        let mut scope =
            Scope { range: selected.as_ref().map(|selected| selected.range), tracks: Vec::new() };
        let rows = selected.as_ref().map_or(&[][..], |selected| &selected.rows);
        // An open group stands for its tracks only if nothing but groups is selected.
        let has_track = rows.iter().any(|key| matches!(key, RowKey::Track(_)));
        for &key in rows {
            let tracks = match (key, self.rows.get(key)) {
                (RowKey::Track(track), _) => {
                    scope.tracks.push(track);
                    continue;
                }
                (RowKey::Group(_), Some(row)) if row.open && has_track => continue,
                (RowKey::Group(_), Some(row)) => Some(self.rows.group(row)),
                (RowKey::Group(key), None) => {
                    self.rows.outline().groups.iter().find(|it| it.key == key)
                }
            };
            let tracks = tracks.into_iter().flat_map(|group| &group.tracks).map(|track| track.id);
            scope
                .tracks
                .extend(tracks.filter(|&id| !self.arrangement.hidden.contains(&RowKey::Track(id))));
        }
        // A pinned track is also one of its collapsed group's.
        scope.tracks.sort_unstable();
        scope.tracks.dedup();
        if *self.scope != scope {
            self.scope = Rc::new(scope);
        }
        self.range = selected;
    }

    pub fn resize(&mut self, width_px: f64, height_px: f64, pixel_ratio: f64) {
        self.viewport.resize(width_px);
        (self.height_px, self.pixel_ratio) = (height_px, pixel_ratio);
        self.keep_top();
    }

    /// Moves the view as the user asks, which ends following.
    pub fn navigate(&mut self, change: impl FnOnce(&mut Viewport)) {
        change(&mut self.viewport);
        self.viewport.confine(self.extent);
        self.follow = Follow::Off;
    }

    /// Zooms around `anchor_px`, or around the newest data while following it.
    pub fn zoom(&mut self, factor: f64, anchor_px: f64) {
        let following = self.is_following();
        self.navigate(|view| view.zoom(factor, anchor_px));
        if self.viewport.range() == self.extent {
            self.follow = Follow::Whole;
        } else if following {
            self.set_follow(Follow::Newest);
        }
    }

    /// Fills the view with `range`. For an instant it keeps the zoom, and only pans.
    pub fn zoom_to(&mut self, range: TimeRange) {
        self.navigate(|view| {
            if range.end > range.start {
                view.fit(range)
            } else {
                view.place(range.start, view.width_px() / 2.0)
            }
        });
    }

    /// The first row that scrolls, and how much of it is out of view. `None` at the very top.
    pub(super) fn top(&self) -> Option<(RowKey, f64)> {
        let edge = self.frozen_px() + self.scroll_px;
        let first = self.rows.between(edge, edge + 1.0).first().filter(|_| self.scroll_px > 0.0);
        self.wanted_top.or(first.map(|row| (row.key, edge - row.top)))
    }

    pub(super) fn keep_top(&mut self) {
        let wanted = self.wanted_top;
        let edge = wanted.and_then(|(key, px)| Some(self.rows.get(key)?.top + px));
        self.scroll_to(edge.map_or(self.scroll_px, |edge| edge - self.frozen_px()));
        self.wanted_top = wanted;
    }

    pub fn scroll_to(&mut self, scroll_px: f64) {
        self.wanted_top = None;
        self.scroll_px = scroll_px.min(self.rows.height() - self.rows_area_px()).max(0.0).round();
    }

    /// Gives a row the keyboard, and scrolls as little as shows it.
    pub fn focus_row(&mut self, key: RowKey) {
        let Some(&row) = self.rows.get(key) else { return };
        self.focus = Some(key);
        if row.top >= self.frozen_px() {
            let lowest = row.bottom() - self.rows_area_px();
            self.scroll_to(self.scroll_px.max(lowest).min(row.top - self.frozen_px()));
        }
    }

    pub fn move_focus(&mut self, rows_down: isize) {
        let index = match self.focus.and_then(|key| self.rows.index_of(key)) {
            Some(index) => index.saturating_add_signed(rows_down),
            None => usize::try_from(rows_down).map_or(0, |rows| rows.saturating_sub(1)),
        };
        if let Some(row) = self.rows.all().get(index).or(self.rows.all().last()) {
            self.focus_row(row.key);
        }
    }

    pub fn rows_area_px(&self) -> f64 {
        (self.height_px - HEADER_HEIGHT_PX).max(0.0)
    }

    /// The height of the rows that do not scroll.
    pub fn frozen_px(&self) -> f64 {
        Some(self.rows.pinned_height())
            .filter(|&px| px <= MAX_FROZEN_SHARE * self.rows_area_px())
            .unwrap_or(0.0)
    }

    pub fn place(&self, row: &Row) -> Placed {
        let frozen = self.frozen_px();
        let (scroll, above) = if row.top < frozen { (0.0, 0.0) } else { (self.scroll_px, frozen) };
        Placed {
            row: *row,
            top: HEADER_HEIGHT_PX + row.top - scroll,
            clip_top: HEADER_HEIGHT_PX + above,
        }
    }

    pub fn visible_rows(&self) -> impl Iterator<Item = Placed> {
        let frozen = self.frozen_px();
        let scrolling =
            self.rows.between(frozen + self.scroll_px, self.scroll_px + self.rows_area_px());
        self.rows.between(0.0, frozen).iter().chain(scrolling).map(|row| self.place(row))
    }

    /// The view of the overview strip.
    pub fn overview(&self) -> Viewport {
        Viewport::new(self.extent, self.viewport.width_px())
    }

    /// What a row shows. A group sums up its tracks while it is collapsed.
    pub fn subject(&self, row: &Row) -> Option<Subject> {
        match row.key {
            RowKey::Track(track) if self.shows_rate(track) => Some(Subject::Rate(track)),
            RowKey::Track(track) => Some(Subject::Track(track)),
            RowKey::Group(_) if row.open => None,
            RowKey::Group(group) => Some(Subject::Load(Some(group))),
        }
    }

    pub fn shows_rate(&self, track: TrackId) -> bool {
        let preferred = || self.rows.track(track).is_some_and(|track| track.prefers_rate);
        self.arrangement.rates.get(&track).copied().unwrap_or_else(preferred)
    }

    /// The unit of what a counter track shows.
    pub fn unit(&self, track: TrackId) -> String {
        let per = if self.shows_rate(track) { "/s" } else { "" };
        self.rows.track(track).map_or(String::new(), |track| format!("{}{per}", track.unit))
    }

    pub fn covers(&self, subject: Subject, view: &Viewport) -> Vec<Cover<'_>> {
        self.tiles.cover(tiles::keys(subject, view, self.pixel_ratio))
    }

    /// The tiles that the screen needs, to show `revision` of the recording.
    pub fn missing_tiles(&mut self, revision: u64) -> Vec<TileRequest> {
        let subjects = self.visible_rows().filter_map(|placed| self.subject(&placed.row));
        let mut keys: Vec<TileKey> = subjects
            .flat_map(|subject| tiles::keys(subject, &self.viewport, self.pixel_ratio))
            .collect();
        keys.extend(tiles::keys(Subject::Load(None), &self.overview(), self.pixel_ratio));
        self.tiles.missing(keys.into_iter(), revision)
    }

    /// Where the last tile of the view ends.
    pub fn tiled_until(&self) -> i64 {
        let keys = tiles::keys(Subject::Load(None), &self.viewport, self.pixel_ratio);
        keys.last().map_or(i64::MIN, |key| key.range().end)
    }
}
