//! The stretch of time on screen, and the conversion between time and pixels.
//!
//! The left edge is an integer time plus a fraction, so that a nanosecond stays exact however
//! large the clock's values are.

use ringscope_model::time::TimeRange;

/// The closest zoom.
const MIN_SPAN_NS: f64 = 10.0;
/// The room on each side of a range that is fitted, as a part of its length.
const FIT_MARGIN: f64 = 0.15;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Viewport {
    origin: i64,
    fraction_ns: f64,
    span_ns: f64,
    width_px: f64,
}

impl Default for Viewport {
    fn default() -> Self {
        Self::new(TimeRange { start: 0, end: 1_000_000_000 }, 1000.0)
    }
}

impl Viewport {
    pub fn new(range: TimeRange, width_px: f64) -> Self {
        let span_ns = (range.end.saturating_sub(range.start) as f64).max(MIN_SPAN_NS);
        Self { origin: range.start, fraction_ns: 0.0, span_ns, width_px: width_px.max(1.0) }
    }

    pub fn range(&self) -> TimeRange {
        let len = (self.fraction_ns + self.span_ns).ceil() as i64;
        TimeRange { start: self.origin, end: self.origin.saturating_add(len) }
    }

    pub fn width_px(&self) -> f64 {
        self.width_px
    }

    pub fn span_ns(&self) -> f64 {
        self.span_ns
    }

    pub fn ns_per_px(&self) -> f64 {
        self.span_ns / self.width_px
    }

    pub fn px_from_time(&self, time: i64) -> f64 {
        (time.saturating_sub(self.origin) as f64 - self.fraction_ns) / self.ns_per_px()
    }

    pub fn time_from_px(&self, px: f64) -> i64 {
        self.origin.saturating_add((self.fraction_ns + px * self.ns_per_px()).floor() as i64)
    }

    pub fn resize(&mut self, width_px: f64) {
        self.width_px = width_px.max(1.0);
    }

    pub fn show(&mut self, range: TimeRange) {
        *self = Self::new(range, self.width_px);
    }

    /// Shows `range` with some room around it.
    pub fn fit(&mut self, range: TimeRange) {
        self.show(range);
        self.zoom(1.0 + 2.0 * FIT_MARGIN, self.width_px / 2.0);
    }

    pub fn pan(&mut self, px: f64) {
        self.shift(px * self.ns_per_px());
    }

    /// Multiplies the span by `factor`, and keeps the time under `anchor_px` in place.
    pub fn zoom(&mut self, factor: f64, anchor_px: f64) {
        let span_ns = (self.span_ns * factor).max(MIN_SPAN_NS);
        self.shift((self.span_ns - span_ns) * anchor_px / self.width_px);
        self.span_ns = span_ns;
    }

    /// Moves the view, without zooming, so that `time` is at `px`.
    pub fn place(&mut self, time: i64, px: f64) {
        (self.origin, self.fraction_ns) = (time, 0.0);
        self.pan(-px);
    }

    /// Keeps the view within `bounds`, unless nothing has been read yet.
    pub fn confine(&mut self, bounds: TimeRange) {
        if bounds.is_empty() {
            return;
        }
        if self.span_ns >= bounds.end.saturating_sub(bounds.start) as f64 {
            self.show(bounds);
        } else if self.origin < bounds.start {
            self.place(bounds.start, 0.0);
        } else if self.range().end > bounds.end {
            self.place(bounds.end, self.width_px);
        }
    }

    fn shift(&mut self, ns: f64) {
        let moved = self.fraction_ns + ns;
        self.origin = self.origin.saturating_add(moved.floor() as i64);
        self.fraction_ns = moved - moved.floor();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nanoseconds since 1970, far beyond what a float holds exactly.
    const EPOCH: i64 = 1_800_000_000_000_000_001;

    #[test]
    fn zooming_to_nanoseconds_keeps_the_time_under_the_pointer() {
        let mut view =
            Viewport::new(TimeRange { start: EPOCH, end: EPOCH + 3_600_000_000_000 }, 1000.0);
        let anchor = view.time_from_px(250.0);
        for _ in 0..200 {
            view.zoom(0.8, 250.0);
        }
        assert_eq!(view.span_ns(), MIN_SPAN_NS);
        assert!((view.time_from_px(250.0) - anchor).abs() <= 1);
        assert!((view.px_from_time(anchor + 1) - view.px_from_time(anchor) - 100.0).abs() < 1e-6);
    }

    #[test]
    fn the_view_stays_within_the_recording() {
        let bounds = TimeRange { start: 1000, end: 9000 };
        let mut view = Viewport::new(TimeRange { start: 2000, end: 3000 }, 100.0);
        view.pan(5000.0);
        view.confine(bounds);
        assert_eq!(view.range(), TimeRange { start: 8000, end: 9000 });
        view.zoom(100.0, 0.0);
        view.confine(bounds);
        assert_eq!(view.range(), bounds);
    }
}
