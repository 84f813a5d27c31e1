//! The loader, and the typed queries of the page.
//!
//! The same code runs natively and in the browser's worker. It has no files, sockets, clock or
//! threads: its host feeds it bytes and lends it a place to [spill](ringscope_model::store::Spill).

pub mod handover;
mod load;
pub mod plot;
pub mod view;

pub use load::{Loader, Wanted};
