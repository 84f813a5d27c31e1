//! Takes credentials out of text before it is stored, since recordings get shared.
//!
//! Every frame of a source passes through [`Scrub`] on its way to the writer, so a source never
//! scrubs, and a new kind of frame does not compile until `frames.rs` says where its text is.

mod frames;
mod inline;
mod names;
mod options;
mod payloads;
mod programs;
mod redact;
mod shell;
mod sql;
#[cfg(test)]
mod tests;

pub use frames::Scrub;
pub use payloads::PayloadEraser;
pub use redact::{command_line, text};
