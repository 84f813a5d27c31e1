//! What the fuzzer runs: one [`Target`] for each kind of input that comes from outside.
//!
//! A fault is a panic, a hang or a large allocation. The inputs of the file targets are whole
//! files, so `ringscope` itself opens whatever the fuzzer finds.

mod campaign;
mod files;
mod messages;
mod mutate;
mod probe;
mod protobuf;
mod questions;
mod records;
mod seeds;
mod targets;

pub use campaign::Campaign;
pub use mutate::Mutator;
pub use targets::{TARGETS, Target};
