//! Git's Trace2: from the frames of a recording, and from logs in each of its three formats.
//!
//! Every format becomes the same [events](event::Trace2Event), and one [`GitSession`](session::GitSession)
//! turns those into processes, spans, instants and totals.

mod children;
mod event;
mod frames;
mod json;
mod logs;
mod naming;
mod process;
mod session;
mod spans;
mod text;
mod totals;
mod tree;

pub(crate) use frames::Trace2Reader;
pub use logs::reader;
