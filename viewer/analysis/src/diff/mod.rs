//! What changed between two recordings.
//!
//! Each is reduced to a [`Digest`] by itself, so the two need never be in memory together, and in
//! the viewer each has its own worker. Things are matched by name, since ids differ between runs.

mod compare;
mod digest;
mod durations;
mod noise;
mod obstacles;
mod table;
mod tree;

pub use compare::{Change, DiffReport, compare};
pub use digest::{Digest, Kind, Overview, Unit};
pub use obstacles::obstacles;
pub use table::changes_table;
pub use tree::{DiffNode, call_tree};
