//! The recorder's side of a program's shared memory. It is no API for other crates.
//!
//! The program can write anything there at any time. So the file's seals are checked, each value is
//! copied once and then validated, and no loop runs for longer than a limit of the layout.

mod mapping;
mod segment;
mod span_buffer;
mod thread;

pub use crate::shared::clock::Clock;
pub use crate::shared::layout::{self, Kind, MEMFD_NAME, SpanBufferKind};
pub use crate::shared::settings::{MAX_DEPTH_LIMIT, MAX_RING_CALLS, OnFull, Settings, VARIABLE};
pub use segment::{Code, Definition, ModuleFile, Refusal, Segment, Shortfalls};
pub use span_buffer::{SpanBufferCounts, SpanBufferReader, Step};
pub use thread::{BlockReader, Growth, ThreadReader};

#[cfg(test)]
mod tests;
