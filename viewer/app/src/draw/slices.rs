//! Tracks of slices and instants: who ran, a thread's states, spans, events and samples.

use ringscope_engine::view::{MergedSlices, Slice};
use ringscope_model::TrackKind;
use ringscope_model::naming::PART_SEPARATOR;
use ringscope_model::store::Class;

use super::frame::Frame;
use super::list::Rect;
use super::palette::Color;
use crate::timeline::Cover;

/// The states of merged slices, stacked from the bottom. Sleeping is the space that is left.
const STACKED: [Class; 5] =
    [Class::Running, Class::Runnable, Class::Preempted, Class::Uninterruptible, Class::Unknown];
/// The least height of the bar of merged slices, as a part of the lane, so that a short spike stays visible.
const MIN_BAR_SHARE: f64 = 0.2;
/// The opacity of what the search does not match.
const FADED: f64 = 0.18;
/// The opacity of other threads' runs while the pointer is on one.
const DIMMED: f64 = 0.4;
/// The least height of merged spans, as a part of the lane.
const MIN_SPAN_SHARE: f64 = 0.6;

impl Frame<'_> {
    pub(super) fn slices(
        &mut self,
        covers: &[Cover],
        kind: TrackKind,
        content: Rect,
        lane_px: f64,
    ) {
        let merged =
            covers.iter().flat_map(|cover| &cover.tile.lanes).flat_map(|lane| &lane.merged);
        let densest = merged.map(|merged_slices| merged_slices.count).max().unwrap_or(1);
        let highlight = &self.timeline.highlight;
        for cover in covers {
            let tile = cover.tile;
            let searched = !highlight.is_empty()
                && !matches!(kind, TrackKind::ThreadStates | TrackKind::Samples);
            let pointed = self.pointed_run.filter(|_| kind == TrackKind::Cpu);
            let opacity_of = |label: &String| match pointed {
                _ if searched && !label.to_lowercase().contains(highlight) => FADED,
                Some(pointed) if pointed != label => DIMMED,
                _ => 1.0,
            };
            let opacities: Vec<f64> = tile.labels.iter().map(opacity_of).collect();
            let opacity = |label: u32| opacities[label as usize];

            for (depth, lane) in tile.lanes.iter().enumerate() {
                let top = content.top + depth as f64 * lane_px;
                let spacing = if kind == TrackKind::Spans && lane_px > 6.0 { 1.0 } else { 0.0 };
                let band = Rect { top, bottom: top + lane_px - spacing, ..content };
                if band.bottom < self.list.clip.top
                    || band.top >= content.bottom.min(self.list.clip.bottom)
                {
                    continue;
                }
                for merged_slices in &lane.merged {
                    if let Some(range) = cover.clip(cover.key.bucket(merged_slices.bucket)) {
                        let color = self
                            .palette
                            .tint(merged_slices.tint)
                            .faded(opacity(merged_slices.label));
                        self.merged_slices(
                            merged_slices,
                            kind,
                            self.during(range, band),
                            color,
                            densest,
                        );
                    }
                }
                for slice in &lane.slices {
                    self.slice(cover, slice, kind, band, opacity(slice.label));
                }
            }
        }
    }

    fn slice(&mut self, cover: &Cover, slice: &Slice, kind: TrackKind, band: Rect, opacity: f64) {
        let Some(part) = cover.clip(slice.range) else { return };
        let palette = self.palette;
        let (whole, mut rect) = (self.during(slice.range, band), self.during(part, band));
        let (color, ink) = match kind {
            TrackKind::ThreadStates => (palette.state(slice.class), palette.on_state()),
            _ => (
                palette.tint(slice.tint).faded(opacity),
                if opacity < 1.0 { palette.muted } else { palette.on_tint },
            ),
        };
        // A slice that crosses tiles is labelled by the one where it comes into view.
        let is_labelled = part.start <= slice.range.start.max(self.view.range().start)
            && part.end > self.view.range().start;
        match (kind, slice.class) {
            (TrackKind::Instants | TrackKind::Samples, _) => {
                let x = rect.left;
                self.list
                    .fill(Rect { top: band.top + 5.0, ..band.across(x - 1.0, x + 1.0) }, color);
                self.list.fill(Rect::new(x - 2.5, band.top + 1.0, x + 2.5, band.top + 6.0), color);
                return;
            }
            (TrackKind::ThreadStates, Class::Sleeping) => {
                self.list.fill(baseline(rect), color);
                let reason = cover.tile.label(slice.label).split_once(PART_SEPARATOR);
                if let Some((_, reason)) = reason.filter(|_| is_labelled) {
                    self.state_label(reason, whole, palette.muted);
                }
                return;
            }
            (_, Class::Unknown) => return self.list.hatch(rect, palette.state(Class::Unknown)),
            _ => {}
        }
        // A hairline between neighbours, which may well have one colour.
        if part.end == slice.range.end && whole.width() > 5.0 && rect.width() > 1.0 {
            rect.right -= 1.0 / self.timeline.pixel_ratio.max(1.0);
        }
        self.list.fill(rect, color);
        if is_labelled {
            let label = cover.tile.label(slice.label);
            match kind {
                _ if self.list.fits(label, whole) => self.list.label(label, whole, ink),
                TrackKind::ThreadStates => self.state_label(label, whole, ink),
                // Half of a thread's id would be misread.
                TrackKind::Cpu => {
                    self.list.label(label.rsplit_once(' ').map_or(label, |it| it.0), whole, ink)
                }
                _ => self.list.label(label, whole, ink),
            }
        }
    }

    /// As many of the label's parts as fit.
    fn state_label(&mut self, label: &str, rect: Rect, ink: Color) {
        let shorter = label.rmatch_indices(PART_SEPARATOR).map(|(end, _)| &label[..end]);
        if let Some(label) = [label].into_iter().chain(shorter).find(|it| self.list.fits(it, rect))
        {
            self.list.label(label, rect, ink);
        }
    }

    fn merged_slices(
        &mut self,
        merged_slices: &MergedSlices,
        kind: TrackKind,
        rect: Rect,
        color: Color,
        densest: u32,
    ) {
        let bar = |share: f64| Rect {
            top: rect.bottom - rect.height() * share.clamp(MIN_BAR_SHARE, 1.0),
            ..rect
        };
        match kind {
            TrackKind::ThreadStates => {
                self.list.fill(baseline(rect), self.palette.state(Class::Sleeping));
                let mut bottom = rect.bottom;
                for class in STACKED.into_iter().filter(|&class| merged_slices.share(class) > 0.0) {
                    let height = (merged_slices.share(class) * rect.height())
                        .max(if bottom == rect.bottom { 3.0 } else { 1.0 });
                    let top = (bottom - height).max(rect.top);
                    let part = Rect { top, bottom: bottom.max(top + 1.0), ..rect };
                    match class {
                        Class::Unknown => self.list.hatch(part, self.palette.state(class)),
                        _ => self.list.fill(part, self.palette.state(class)),
                    }
                    bottom = top;
                }
            }
            TrackKind::Instants | TrackKind::Samples => {
                self.list.fill(bar(f64::from(merged_slices.count) / f64::from(densest)), color);
            }
            _ if merged_slices.share(Class::Unknown) > merged_slices.busy() => {
                self.list.hatch(rect, self.palette.state(Class::Unknown))
            }
            TrackKind::Cpu => self.list.fill(bar(merged_slices.busy()), color),
            // Spans hang from their parents.
            _ => {
                let height = rect.height() * merged_slices.busy().sqrt().max(MIN_SPAN_SHARE);
                self.list.fill(Rect { bottom: rect.top + height, ..rect }, color);
            }
        }
    }
}

/// The thin line of a thread that is alive and asleep.
fn baseline(rect: Rect) -> Rect {
    Rect { top: rect.bottom - 1.0, ..rect }
}
