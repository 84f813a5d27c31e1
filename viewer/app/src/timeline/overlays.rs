//! What lies over the tracks: the selected range, marks, the steps of a path, and a drag under way.

use ringscope_model::TrackId;
use ringscope_model::time::TimeRange;

use super::arrangement::RowKey;

#[derive(Clone, Debug, PartialEq)]
pub struct SelectedRange {
    pub range: TimeRange,
    /// Empty for all rows.
    pub rows: Vec<RowKey>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    /// Empty for a moment.
    pub range: TimeRange,
    pub note: String,
}

/// One stretch of a path that is drawn over the tracks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub track: TrackId,
    pub range: TimeRange,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Drag {
    /// The button is down, and the pointer has not moved yet.
    Pressed {
        x: f64,
        y: f64,
    },
    /// Selects from `anchor`, and from the row `first` or on all rows.
    Select {
        anchor: i64,
        first: Option<RowKey>,
    },
    /// Moves one edge of the selected range.
    Resize {
        anchor: i64,
    },
    Pan {
        x: f64,
        y: f64,
    },
    /// Slides the window in the overview strip, which was grabbed `grip_ns` after its start.
    Slide {
        grip_ns: i64,
    },
    /// Draws a new window in the overview strip.
    Frame {
        anchor: i64,
    },
}
