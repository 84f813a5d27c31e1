//! The state of the timeline and the commands that change it, with no browser in sight.
//!
//! Positions are CSS pixels from the canvas's top left corner. From the top, the canvas holds the
//! overview strip, the axis, the pinned rows, and the rows that scroll.

mod address;
mod arrange;
mod arrangement;
mod carry;
mod gesture;
mod hit_test;
mod overlays;
mod path;
mod pinch;
mod rows;
mod selection;
mod state;
mod tiles;
mod viewport;

pub use address::Address;
pub use arrangement::RowKey;
pub use hit_test::Hit;
pub use overlays::{Drag, Mark, SelectedRange, Step};
pub use rows::{Level, PADDING_PX};
pub use state::{Follow, HEADER_HEIGHT_PX, OVERVIEW_HEIGHT_PX, Placed, TimelineState};
pub use tiles::Cover;
pub use viewport::Viewport;
