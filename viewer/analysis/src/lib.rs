//! Answers questions about a model. No analysis knows a format, or how its result is drawn.

mod completeness;
pub mod diff;
mod distribution;
mod evidence;
mod filter;
pub mod gate;
pub mod late;
mod process_path;
pub mod profile;
pub mod report;
pub mod table;
mod words;
