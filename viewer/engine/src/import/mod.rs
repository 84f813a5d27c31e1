//! Readers for the files of other tools. `docs/import.md` says what each becomes.

mod async_spans;
pub(crate) mod chrome;
pub(crate) mod csv;
mod decimal;
mod file;
pub(crate) mod folded;
pub(crate) mod ftrace;
mod kernel_calls;
mod kernel_text;
mod lines;
pub(crate) mod perf;
pub(crate) mod script;
mod series;

pub(crate) use file::{File, OwnClock, note_unaligned};
