//! A reader for each format. `docs/import.md` says what each becomes.

pub(crate) mod chrome;
pub(crate) mod csv;
mod dates;
mod decimal;
mod excerpt;
mod file;
pub(crate) mod folded;
pub(crate) mod ftrace;
mod kernel_calls;
mod kernel_text;
mod lines;
mod pairing;
pub mod perf;
pub mod rscope;
pub(crate) mod script;
mod series;
pub mod trace2;
pub mod unsupported;
mod weights;

pub(crate) use file::{File, OwnClock, note_unaligned};
