//! Reads traces into one [model](model::Model) and answers questions about it.
//!
//! The same code runs natively and in the browser's worker. It has no files, sockets, clock or
//! threads: its host feeds it bytes and lends it a place to [spill](store::Spill).

pub mod binaries;
mod compression;
pub mod diff;
pub mod export;
pub mod format;
mod import;
mod kernel;
pub mod late;
pub mod limits;
mod load;
pub mod model;
pub mod plot;
pub mod profile;
mod recording;
pub mod report;
pub mod store;
mod text;
pub mod time;
mod trace2;
#[doc(hidden)]
pub mod view;

pub use load::{InputId, LoadError, Loader, Wanted};
