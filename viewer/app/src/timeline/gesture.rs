//! What the pointer does on the canvas.

use ringscope_engine::view::Pick;
use ringscope_model::time::TimeRange;

use super::arrangement::RowKey;
use super::hit_test::{Hit, REACH_PX};
use super::overlays::{Drag, SelectedRange};
use super::state::{Follow, HEADER_HEIGHT_PX, OVERVIEW_HEIGHT_PX, TimelineState};

/// A press that moves less than this is a click.
const CLICK_SLOP_PX: f64 = 3.0;

impl TimelineState {
    pub fn press(&mut self, x: f64, y: f64, pans: bool) {
        self.pointer = Some((x, y));
        self.drag = Some(if pans { Drag::Pan { x, y } } else { Drag::Pressed { x, y } });
    }

    pub fn point_at(&mut self, x: f64, y: f64) {
        self.pointer = Some((x, y));
        if let Some(Drag::Pressed { x: from_x, y: from_y }) = self.drag
            && (x - from_x).abs() > CLICK_SLOP_PX
        {
            self.drag = Some(self.drag_from(from_x, from_y));
        }
        match self.drag {
            None | Some(Drag::Pressed { .. }) => {}
            Some(Drag::Select { anchor, first }) => {
                let rows = first.map_or(Vec::new(), |first| self.rows_from(first, y));
                self.follow = Follow::Off;
                self.select_item(None);
                self.select_range(Some(SelectedRange {
                    range: between(anchor, self.snapped_time(x, y)),
                    rows,
                }));
            }
            Some(Drag::Resize { anchor }) => {
                let range = between(anchor, self.snapped_time(x, y));
                self.select_range(
                    self.range().cloned().map(|selected| SelectedRange { range, ..selected }),
                );
            }
            Some(Drag::Pan { x: from_x, y: from_y }) => {
                self.navigate(|view| view.pan(from_x - x));
                self.scroll_to(self.scroll_px + from_y - y);
                self.drag = Some(Drag::Pan { x, y });
            }
            Some(Drag::Slide { grip_ns }) => {
                let start = self.overview().time_from_px(x).saturating_sub(grip_ns);
                self.navigate(|view| view.place(start, 0.0));
            }
            Some(Drag::Frame { anchor }) => {
                let range = between(anchor, self.overview().time_from_px(x));
                self.navigate(|view| view.show(range));
            }
        }
    }

    /// Ends a drag or a click. For a click on a track, it returns what to ask the engine.
    pub fn release(&mut self) -> Option<Pick> {
        let Drag::Pressed { x, y } = self.end_drag()? else { return None };
        if y < OVERVIEW_HEIGHT_PX {
            let time = self.overview().time_from_px(x);
            self.navigate(|view| view.place(time, view.width_px() / 2.0));
            return None;
        }
        let placed = self.row_at(y);
        self.focus = placed.map(|placed| placed.row.key);
        if let Some(key @ RowKey::Group(_)) = self.focus {
            self.toggle_open(key);
            return None;
        }
        self.clear_selection();
        let Some(RowKey::Track(track)) = self.focus else { return None };
        let reach_ns = (REACH_PX * self.viewport.ns_per_px()) as i64;
        Some(Pick {
            track,
            lane: self.lane_at(&placed?, y),
            time: self.viewport.time_from_px(x),
            reach_ns,
        })
    }

    pub fn end_drag(&mut self) -> Option<Drag> {
        let (drag, range) = (self.drag.take(), self.range.take());
        self.select_range(range);
        drag
    }

    /// Zooms to the slice at a point, or into the merged slices there.
    pub fn zoom_to_hit(&mut self, x: f64, y: f64) {
        match self.hit(x, y) {
            Some(Hit::Slice { range, .. }) => self.zoom_to(range),
            Some(Hit::MergedSlices { .. } | Hit::Level { .. }) => {
                self.navigate(|view| view.zoom(0.1, x))
            }
            None => {}
        }
    }

    /// The CSS cursor that says what a press would do.
    pub fn cursor(&self) -> &'static str {
        let drag = match (self.drag, self.pointer) {
            (None | Some(Drag::Pressed { .. }), Some((x, y))) => Some(self.drag_from(x, y)),
            (drag, _) => drag,
        };
        match drag {
            Some(Drag::Resize { .. }) => "ew-resize",
            Some(Drag::Pan { .. }) => "grabbing",
            Some(Drag::Slide { .. }) => "grab",
            Some(Drag::Frame { .. }) => "col-resize",
            _ => "default",
        }
    }

    fn drag_from(&self, x: f64, y: f64) -> Drag {
        let near = |px: f64| (px - x).abs() <= REACH_PX;
        if y < OVERVIEW_HEIGHT_PX {
            let (overview, window) = (self.overview(), self.viewport.range());
            let (left, right) =
                (overview.px_from_time(window.start), overview.px_from_time(window.end));
            let time = overview.time_from_px(x);
            let wide = right - left > 4.0 * REACH_PX;
            return match () {
                () if wide && near(left) => Drag::Frame { anchor: window.end },
                () if wide && near(right) => Drag::Frame { anchor: window.start },
                () if window != self.extent && (left - REACH_PX..right + REACH_PX).contains(&x) => {
                    Drag::Slide { grip_ns: time.saturating_sub(window.start) }
                }
                () => Drag::Frame { anchor: time },
            };
        }
        match self.range().map(|selected| selected.range) {
            Some(range) if near(self.viewport.px_from_time(range.end)) => {
                Drag::Resize { anchor: range.start }
            }
            Some(range) if near(self.viewport.px_from_time(range.start)) => {
                Drag::Resize { anchor: range.end }
            }
            _ => Drag::Select {
                anchor: self.snapped_time(x, y),
                first: self.row_at(y).map(|placed| placed.row.key),
            },
        }
    }

    /// The time at `x`, or that of a slice's edge close by, so that a drag measures exactly.
    fn snapped_time(&self, x: f64, y: f64) -> i64 {
        let edges = match self.hit(x, y) {
            Some(Hit::Slice { range, .. }) => vec![range.start, range.end],
            _ => Vec::new(),
        };
        let distance = |time: &i64| (self.viewport.px_from_time(*time) - x).abs();
        let edge = edges.into_iter().min_by(|a, b| distance(a).total_cmp(&distance(b)));
        let time =
            edge.filter(|edge| distance(edge) <= REACH_PX).unwrap_or(self.viewport.time_from_px(x));
        time.min(self.extent.end).max(self.extent.start)
    }

    fn rows_from(&self, first: RowKey, y: f64) -> Vec<RowKey> {
        let last = self.row_at(y.max(HEADER_HEIGHT_PX)).or(self.visible_rows().last());
        let (Some(first), Some(last)) =
            (self.rows.index_of(first), last.and_then(|at| self.rows.index_of(at.row.key)))
        else {
            return Vec::new();
        };
        self.rows.all()[first.min(last)..=first.max(last)].iter().map(|row| row.key).collect()
    }
}

fn between(a: i64, b: i64) -> TimeRange {
    TimeRange { start: a.min(b), end: a.max(b) }
}
