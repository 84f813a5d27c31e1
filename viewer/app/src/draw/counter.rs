//! Counter tracks: a step curve, scaled to what is in view, with its axis.

use ringscope_model::format;

use super::frame::Frame;
use super::list::Rect;
use crate::timeline::Cover;

impl Frame<'_> {
    pub(super) fn counter(&mut self, covers: &[Cover], content: Rect, unit: &str) {
        let (palette, in_view) = (self.palette, self.view.range());
        let levels = || {
            let levels = covers.iter().flat_map(Cover::levels);
            levels.filter(|(range, _)| range.end >= in_view.start && range.start <= in_view.end)
        };
        let (low, high) = levels()
            .fold((0.0_f64, 0.0_f64), |(low, high), (_, at)| (low.min(at.min), high.max(at.max)));
        let (low, high) = (-round_up(-low, unit), round_up(high, unit));
        let content = Rect { bottom: content.bottom - 1.0, ..content };
        let y = |value: f64| {
            content.bottom - content.height() * (value - low) / (high - low).max(f64::MIN_POSITIVE)
        };
        let between = |a: f64, b: f64, rect: Rect| Rect {
            top: y(a.max(b)),
            bottom: y(a.min(b)) + 1.0,
            ..rect
        };

        self.list.fill(between(0.0, 0.0, content), palette.grid);
        let mut previous = None;
        for (range, level) in levels() {
            let rect = self.during(range, content);
            self.list.fill(between(0.0, level.last, rect), palette.accent.faded(0.16));
            self.list.fill(between(level.min, level.max, rect), palette.accent);
            if let Some(before) = previous.replace(level.last) {
                self.list.fill(
                    between(before, level.last, rect.across(rect.left, rect.left)),
                    palette.accent,
                );
            }
        }

        let plate = palette.background.faded(0.8);
        if previous.is_some() {
            self.list.badge(
                format::quantity(high, unit),
                0.0,
                content.top + 6.0,
                palette.muted,
                plate,
            );
        }
        if low < 0.0 && content.height() > 28.0 {
            self.list.badge(
                format::quantity(low, unit),
                0.0,
                content.bottom - 6.0,
                palette.muted,
                plate,
            );
        }
    }
}

/// The next value that reads as a round number, so that the axis holds still while the view moves.
fn round_up(value: f64, unit: &str) -> f64 {
    if value <= 0.0 {
        return 0.0;
    }
    let prefix = if unit.starts_with("bytes") {
        1024_f64.powf(value.log(1024.0).floor().max(0.0))
    } else {
        1.0
    };
    let decade = prefix * 10_f64.powf((value / prefix).log10().floor());
    [1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0]
        .into_iter()
        .map(|step| step * decade)
        .find(|&top| top >= value)
        .unwrap_or(10.0 * decade)
}
