//! Draws the timeline into a list of shapes, and the shapes into pixels.
//!
//! The work depends on the size of the screen, never on the size of the recording: only visible
//! rows are drawn, and only from tiles.

mod axis;
mod counter;
mod frame;
mod list;
mod overlay;
mod palette;
mod raster;
mod row;
mod slices;

use frame::Frame;
pub use list::{DrawList, Font, Rect};
pub use palette::{Color, Palette};
pub use raster::Raster;
use ringscope_model::TrackKind;

use crate::timeline::{Hit, TimelineState};

pub fn frame<'a>(
    timeline: &'a TimelineState,
    palette: &'a Palette,
    font: &'a Font,
) -> DrawList<'a> {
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
