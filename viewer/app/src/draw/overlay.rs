//! What lies over the tracks: the selection and its ruler, marks, arrows and the pointer.

use ringscope_engine::view::{Arrow, TrackPoint};
use ringscope_model::time::TimeRange;
use ringscope_model::{TrackId, format};

use super::frame::Frame;
use super::list::Rect;
use super::palette::Color;
use crate::timeline::{
    HEADER_HEIGHT_PX, Hit, OVERVIEW_HEIGHT_PX, PADDING_PX, RowKey, SelectedRange, Step,
};

const AXIS_MIDDLE_PX: f64 = (OVERVIEW_HEIGHT_PX + HEADER_HEIGHT_PX) / 2.0;
const ARROW_HEAD_PX: f64 = 6.0;
/// A narrower step of a path is only underlined, since frames and arrows would hide the tracks.
const MIN_FRAMED_STEP_PX: f64 = 40.0;
/// An arrow runs this far inside the upper edge of a lane, clear of the labels.
const ARROW_INSET_PX: f64 = 1.0;

impl Frame<'_> {
    pub(super) fn overlay(&mut self) {
        let (timeline, palette) = (self.timeline, self.palette);
        for mark in &timeline.marks {
            let note = match &*mark.note {
                "" if mark.range.end > mark.range.start => {
                    format::duration(mark.range.end - mark.range.start)
                }
                "" => "Mark".into(),
                note => note.chars().take(40).collect(),
            };
            self.ruler(mark.range, note, palette.mark);
        }
        if let Some(selected) = timeline.range() {
            self.selected_range(selected);
        }
        if let Some((x, _)) =
            timeline.pointer.filter(|&(_, y)| y >= OVERVIEW_HEIGHT_PX && timeline.drag.is_none())
        {
            let since_start = self.view.time_from_px(x).saturating_sub(timeline.extent().start);
            let largest = self.view.range().end.saturating_sub(timeline.extent().start);
            let text = format::time_in_steps(since_start, self.view.ns_per_px() as i64, largest);
            self.list.fill(self.rows_area().across(x, x), palette.muted.faded(0.35));
            self.list.badge(text, x, AXIS_MIDDLE_PX, palette.text, palette.border);
        }

        if let Some(Hit::Slice { track, lane, range, .. }) = timeline.hovered() {
            self.frame_item(track, Some(lane), range, 1.0, palette.text.faded(0.6));
        }
        if let Some(found) = timeline.item {
            self.frame_item(
                found.item.track,
                Some(found.item.lane),
                found.range,
                2.0,
                palette.text,
            );
        }
        let ns_per_px = self.view.ns_per_px();
        let is_wide = |step: &Step| step.range.len_ns() as f64 >= MIN_FRAMED_STEP_PX * ns_per_px;
        for step in &timeline.path {
            if is_wide(step) {
                self.frame_item(step.track, None, step.range, 2.0, palette.emphasis);
            } else if let Some((band, clip_top)) = self.band(step.track, None) {
                self.list.clip = Rect { top: clip_top, ..self.canvas };
                let line = Rect { top: band.bottom - 1.0, bottom: band.bottom + 2.0, ..band };
                self.list.fill(self.during(step.range, line), palette.emphasis);
            }
        }
        self.list.clip = self.rows_area();
        for pair in timeline.path.windows(2).filter(|pair| pair[0].track != pair[1].track) {
            let from = TrackPoint { track: pair[0].track, lane: 0, time: pair[0].range.end };
            let to = TrackPoint { track: pair[1].track, lane: 0, time: pair[1].range.start };
            if pair.iter().any(is_wide) {
                self.arrow(Arrow { from, to }, palette.emphasis);
            }
        }
        for &arrow in &timeline.arrows {
            self.arrow(arrow, palette.text);
        }
    }

    fn selected_range(&mut self, selected: &SelectedRange) {
        for placed in self.timeline.visible_rows() {
            if selected.rows.is_empty() || selected.rows.contains(&placed.row.key) {
                let band = Rect { top: placed.top.max(placed.clip_top), ..self.bounds(&placed) };
                self.list.fill(self.during(selected.range, band), self.palette.accent.faded(0.14));
            }
        }
        self.ruler(
            selected.range,
            format::duration(selected.range.end - selected.range.start),
            self.palette.accent,
        );
    }

    /// Lines down the edges of `range`, joined in the axis under a label.
    fn ruler(&mut self, range: TimeRange, label: String, color: Color) {
        let rect = self.during(range, Rect { top: AXIS_MIDDLE_PX - 7.0, ..self.canvas });
        if rect.right < 0.0 || rect.left > self.canvas.right {
            return;
        }
        self.list.fill(rect.across(rect.left, rect.left + 1.0), color);
        self.list.fill(rect.across(rect.right, rect.right + 1.0), color);
        self.list.fill(
            Rect { top: HEADER_HEIGHT_PX - 3.0, bottom: HEADER_HEIGHT_PX - 1.0, ..rect },
            color,
        );
        let (left, right) = (rect.left.max(0.0), rect.right.min(self.canvas.right));
        let width = self.list.text_width(&label) + 8.0;
        let x = if right - left > width { (left + right - width) / 2.0 } else { right };
        self.list.badge(label, x, AXIS_MIDDLE_PX, self.palette.on_accent, color);
    }

    /// Outlines `range` in one lane of a track, or in all.
    fn frame_item(
        &mut self,
        track: TrackId,
        lane: Option<u32>,
        range: TimeRange,
        thickness: f64,
        color: Color,
    ) {
        let Some((band, clip_top)) = self.band(track, lane) else { return };
        let rect = self.during(range, band);
        self.list.clip = Rect { top: clip_top, ..self.canvas };
        self.list.outline(rect.grown((3.0 - rect.width()).max(0.0) / 2.0, 0.0), thickness, color);
    }

    /// Where one lane of a track is, or all, and the height above which it is cut off.
    fn band(&self, track: TrackId, lane: Option<u32>) -> Option<(Rect, f64)> {
        let row = self.timeline.rows.nearest(track)?;
        let placed = self.timeline.place(row);
        let mut band = self.bounds(&placed).grown(0.0, -PADDING_PX);
        if let (Some(lane), RowKey::Track(_)) = (lane, row.key) {
            let lane_px = self.timeline.lane_height(&placed);
            band.top += f64::from(lane) * lane_px;
            band.bottom = band.top + lane_px;
        }
        Some((band, placed.clip_top))
    }

    fn arrow(&mut self, arrow: Arrow, color: Color) {
        let point = |spot: TrackPoint, height: fn(Rect) -> f64| {
            let (band, clip_top) = self.band(spot.track, Some(spot.lane))?;
            Some((self.x(spot.time), height(band).max(clip_top)))
        };
        let from = point(arrow.from, |band| band.middle());
        let Some((from, to)) = from.zip(point(arrow.to, |band| band.top + ARROW_INSET_PX)) else {
            return;
        };
        // Down or up at the moment of the cause, then along the row to its effect.
        let corner = (from.0, to.1);
        let (dx, dy) = if to.0 - from.0 > ARROW_HEAD_PX {
            (1.0, 0.0)
        } else {
            (0.0, (to.1 - from.1).signum())
        };
        let barb = |side: f64| {
            (
                to.0 - ARROW_HEAD_PX * (dx + side * dy * 0.6),
                to.1 - ARROW_HEAD_PX * (dy + side * dx * 0.6),
            )
        };
        let diamond = [(0.0, -3.0), (3.0, 0.0), (0.0, 3.0), (-3.0, 0.0), (0.0, -3.0)];
        self.list.stroke(diamond.map(|(x, y)| (from.0 + x, from.1 + y)).to_vec(), color);
        self.list.stroke(vec![from, corner, to], color);
        self.list.stroke(vec![barb(1.0), to, barb(-1.0)], color);
    }
}
