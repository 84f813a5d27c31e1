//! Draws the timeline into a list of shapes, and the shapes into pixels.
//!
//! The work depends on the size of the screen, never on the size of the recording: only visible
//! rows are drawn, and only from tiles.

mod axis;
mod counter;
mod list;
mod overlay;
mod palette;
mod raster;
mod slices;

pub use list::{DrawList, Fill, Font, Rect};
pub use palette::{Color, Palette};
pub use raster::Raster;
use ringscope_model::time::TimeRange;
use ringscope_model::{Gap, Owner, TrackKind};

use crate::timeline::{
    Cover, HEADER_HEIGHT_PX, Hit, PADDING_PX, Placed, RowKey, Timeline, Viewport,
};

/// One frame while it is being drawn.
struct Frame<'a> {
    timeline: &'a Timeline,
    view: &'a Viewport,
    palette: &'a Palette,
    list: DrawList<'a>,
    canvas: Rect,
    /// The label of the run under the pointer. Other threads' runs fade.
    pointed_run: Option<&'a str>,
}

pub fn frame<'a>(timeline: &'a Timeline, palette: &'a Palette, font: &'a Font) -> DrawList<'a> {
    let view = &timeline.viewport;
    let canvas = Rect::new(0.0, 0.0, view.width_px(), timeline.height_px());
    let is_cpu = |track| timeline.rows.track(track).is_some_and(|it| it.kind == TrackKind::Cpu);
    let pointed_run = match timeline.hovered() {
        Some(Hit::Slice { track, label, .. }) if is_cpu(track) => Some(label),
        _ => None,
    };
    let list = DrawList::new(canvas, font);
    let mut frame = Frame { timeline, view, palette, list, canvas, pointed_run };
    frame.axis();
    for placed in timeline.visible_rows() {
        frame.row(&placed);
    }
    frame.list.clip = canvas;
    frame.overview();
    frame.overlay();
    frame.list
}

impl Frame<'_> {
    fn row(&mut self, placed: &Placed) {
        let (timeline, palette) = (self.timeline, self.palette);
        let bounds = self.bounds(placed);
        let content = bounds.grown(0.0, -PADDING_PX);
        self.list.clip = Rect { top: placed.clip_top, ..self.canvas };
        let covers = timeline
            .subject(&placed.row)
            .map_or(Vec::new(), |subject| timeline.covers(subject, self.view));
        match placed.row.key {
            RowKey::Group(_) => {
                self.list.fill(bounds, palette.raised);
                self.list.fill(Rect { bottom: bounds.top + 1.0, ..bounds }, palette.grid);
                self.load(&covers, self.view, Rect { top: bounds.top + 5.0, ..content });
            }
            RowKey::Track(id) => {
                let Some(track) = timeline.rows.track(id) else { return };
                if timeline.rows.begins_block(&placed.row) {
                    self.list.fill(Rect { bottom: bounds.top + 1.0, ..bounds }, palette.grid);
                }
                match track.kind {
                    TrackKind::Counter { .. } => self.counter(&covers, content, &timeline.unit(id)),
                    kind => self.slices(&covers, kind, content, timeline.lane_height(placed)),
                }
                // A thread's states say themselves where they are unknown.
                let source = timeline.rows.group(&placed.row).source;
                let affects = |gap: &&Gap| match gap.cpu {
                    Some(cpu) => track.owner == Owner::Cpu(cpu),
                    None => gap.source == source && track.kind != TrackKind::ThreadStates,
                };
                for gap in timeline.rows.outline().gaps.iter().filter(affects) {
                    self.list.hatch(self.during(gap.range, bounds), palette.muted.faded(0.6));
                }
            }
        }
        if placed.row.is_pinned() && placed.row.bottom() == timeline.rows.pinned_height() {
            self.list.fill(Rect { top: bounds.bottom - 1.0, ..bounds }, palette.muted);
        }
    }

    /// Bars for how busy something is, of which one whole CPU, or the highest in view, fills `rect`.
    fn load(&mut self, covers: &[Cover], view: &Viewport, rect: Rect) {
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

    fn bounds(&self, placed: &Placed) -> Rect {
        Rect { top: placed.top, bottom: placed.top + placed.row.height, ..self.canvas }
    }

    fn rows_area(&self) -> Rect {
        Rect { top: HEADER_HEIGHT_PX, ..self.canvas }
    }

    /// The part of `band` that `range` takes. It ends near the canvas, however far off the times are.
    fn during(&self, range: TimeRange, band: Rect) -> Rect {
        band.across(self.x(range.start), self.x(range.end))
    }

    fn x(&self, time: i64) -> f64 {
        self.view.px_from_time(time).clamp(-self.canvas.right, 2.0 * self.canvas.right)
    }
}
