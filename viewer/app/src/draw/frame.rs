//! A frame while it is being drawn, and the geometry that all its parts share.

use ringscope_model::time::TimeRange;

use super::list::{DrawList, Rect};
use super::palette::Palette;
use crate::timeline::{Cover, HEADER_HEIGHT_PX, Placed, TimelineState, Viewport};

pub struct Frame<'a> {
    pub timeline: &'a TimelineState,
    pub view: &'a Viewport,
    pub palette: &'a Palette,
    pub list: DrawList<'a>,
    pub canvas: Rect,
    /// The label of the run under the pointer. Other threads' runs fade.
    pub pointed_run: Option<&'a str>,
}

impl Frame<'_> {
    /// Bars for how busy something is, of which one whole CPU, or the highest in view, fills `rect`.
    pub(super) fn load(&mut self, covers: &[Cover], view: &Viewport, rect: Rect) {
        let levels = || covers.iter().flat_map(Cover::levels);
        let full = levels().map(|(_, level)| level.max).fold(1.0, f64::max);
        for (range, level) in levels().filter(|(_, level)| level.max > 0.0) {
            let top = rect.bottom - (rect.height() * level.max / full).max(1.0);
            let bar = Rect::new(
                view.px_from_time(range.start),
                top,
                view.px_from_time(range.end),
                rect.bottom,
            );
            self.list.fill(bar, self.palette.load);
        }
    }

    pub(super) fn bounds(&self, placed: &Placed) -> Rect {
        Rect { top: placed.top, bottom: placed.top + placed.row.height, ..self.canvas }
    }

    pub(super) fn rows_area(&self) -> Rect {
        Rect { top: HEADER_HEIGHT_PX, ..self.canvas }
    }

    /// The part of `band` that `range` takes. It ends near the canvas, however far off the times are.
    pub(super) fn during(&self, range: TimeRange, band: Rect) -> Rect {
        band.across(self.x(range.start), self.x(range.end))
    }

    pub(super) fn x(&self, time: i64) -> f64 {
        self.view.px_from_time(time).clamp(-self.canvas.right, 2.0 * self.canvas.right)
    }
}
