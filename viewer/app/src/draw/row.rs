//! One row of the timeline: its content by kind, and its gaps.

use ringscope_model::{Gap, Owner, TrackKind};

use super::frame::Frame;
use super::list::Rect;
use crate::timeline::{PADDING_PX, Placed, RowKey};

impl Frame<'_> {
    pub(super) fn row(&mut self, placed: &Placed) {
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
}
