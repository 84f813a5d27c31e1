//! What the bytes of a ringscope recording mean.
//!
//! A file is a run of [frames](frame), each of which holds one [`payload`]. Most payloads
//! are [batches](batch) of [perf records](perf), whose raw data [`tracepoint`] decodes by field
//! name. Nothing here touches the operating system, and no input can make it panic.

pub mod batch;
pub mod excerpt;
pub mod frame;
mod generated;
pub mod limits;
pub mod payload;
pub mod perf;
pub mod probe;
pub mod processes;
pub mod profile;
pub mod request;
pub mod socket;
pub mod spans;
pub mod tracepoint;
pub mod varint;
pub mod waits;
