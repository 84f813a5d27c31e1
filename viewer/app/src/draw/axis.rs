//! The overview strip, the time axis and its grid.

use ringscope_engine::view::Subject;
use ringscope_model::format;

use super::frame::Frame;
use super::list::Rect;
use crate::timeline::{HEADER_HEIGHT_PX, OVERVIEW_HEIGHT_PX, Viewport};

/// Room for the longest label.
const MIN_TICK_SPACING_PX: f64 = 110.0;

impl Frame<'_> {
    pub(super) fn axis(&mut self) {
        let palette = self.palette;
        let band = Rect { top: OVERVIEW_HEIGHT_PX, bottom: HEADER_HEIGHT_PX, ..self.canvas };
        self.list.fill(band, palette.raised);
        self.list.fill(Rect { top: band.bottom - 1.0, ..band }, palette.border);
        for (x, label) in ticks(self.view, self.timeline.extent().start) {
            self.list.fill(self.rows_area().across(x, x), palette.grid);
            self.list.fill(Rect::new(x, band.top + 7.0, x, band.bottom), palette.border);
            if x + 5.0 + self.list.text_width(&label) <= band.right {
                self.list.text(label, x + 5.0, band.middle(), palette.muted);
            }
        }
        for gap in &self.timeline.rows.outline().gaps {
            self.list.fill(
                self.during(gap.range, Rect { top: band.bottom - 3.0, ..band }),
                palette.emphasis,
            );
        }
    }

    pub(super) fn overview(&mut self) {
        let (timeline, palette) = (self.timeline, self.palette);
        let band = Rect { bottom: OVERVIEW_HEIGHT_PX - 1.0, ..self.canvas };
        let overview = timeline.overview();
        let across =
            |start, end| band.across(overview.px_from_time(start), overview.px_from_time(end));
        self.load(
            &timeline.covers(Subject::Load(None), &overview),
            &overview,
            Rect { top: 5.0, ..band },
        );
        self.list
            .fill(Rect { top: band.bottom, bottom: OVERVIEW_HEIGHT_PX, ..band }, palette.border);
        for gap in &timeline.rows.outline().gaps {
            self.list.hatch(across(gap.range.start, gap.range.end), palette.muted);
        }
        for mark in &timeline.marks {
            self.list.fill(
                Rect { bottom: 4.0, ..across(mark.range.start, mark.range.end).grown(1.0, 0.0) },
                palette.mark,
            );
        }

        let window = across(self.view.range().start, self.view.range().end);
        if window.left > 0.5 || window.right < band.right - 0.5 {
            self.list.fill(band.across(0.0, window.left), palette.background.faded(0.55));
            self.list.fill(band.across(window.right, band.right), palette.background.faded(0.55));
            self.list.fill(window, palette.accent.faded(0.1));
            self.list.outline(window.grown(0.0, -1.0), 1.0, palette.accent);
        }
    }
}

/// The position and label of each round time in view, counted from `zero`.
fn ticks(view: &Viewport, zero: i64) -> Vec<(f64, String)> {
    let least_ns = (MIN_TICK_SPACING_PX * view.ns_per_px()).clamp(1.0, 1e18);
    let decade = 10_i64.pow(least_ns.log10() as u32);
    let step = [1, 2, 5].into_iter().map(|n| n * decade).find(|&step| step as f64 >= least_ns);
    let step = step.unwrap_or(decade.saturating_mul(10));
    let (first, last) =
        (view.range().start.saturating_sub(zero), view.range().end.saturating_sub(zero));
    let tick = |index: i64| {
        let time = index.saturating_mul(step);
        (view.px_from_time(zero.saturating_add(time)), format::time_in_steps(time, step, last))
    };
    (first.div_euclid(step)..=last.div_euclid(step)).map(tick).filter(|(x, _)| *x >= 0.0).collect()
}

#[cfg(test)]
mod tests {
    use ringscope_model::time::TimeRange;

    use super::*;

    #[test]
    fn ticks_are_round_times_since_the_start() {
        let view = Viewport::new(TimeRange { start: 1_240_000_007, end: 1_400_000_007 }, 400.0);
        let ticks = ticks(&view, 7);
        assert_eq!(
            ticks.iter().map(|tick| &tick.1).collect::<Vec<_>>(),
            ["1.25 s", "1.30 s", "1.35 s", "1.40 s"]
        );
        assert_eq!(ticks[0].0, 25.0);
    }
}
