//! Scheduler and interrupt events from BPF programs, at a fraction of what perf events cost.
//!
//! [`Programs::load`] attaches the programs of `programs/`. Each writes one small record into its
//! CPU's [`Ring`]. An [`Expander`] turns those into perf records, which the [`Tracepoint`]s'
//! schemas describe, so nothing further on can tell the two paths apart.
//!
//! Nothing is pinned: the kernel unloads all of it when the process ends, however that happens.

#![warn(missing_docs)]

mod attach;
mod call_cost;
mod error;
mod expander;
mod kernel_types;
mod layout;
mod mapping;
mod programs;
mod python;
mod repeats;
mod ring;
mod target;
mod target_records;
mod tracepoint;
mod wait_hooks;
mod waits;
mod wakeups;
mod watched;

pub use error::Error;
pub use expander::Expander;
pub use layout::RECORD_BYTES;
pub use programs::{Programs, Settings};
pub use python::{PythonInterpreter, PythonRecord, PythonRing};
pub use repeats::Repeats;
pub use ring::Ring;
pub use target::{
    CALL_NUMBERS, CallResource, FILE_KEYS, SyscallSettings, TargetMembers, TargetRing, TargetRings,
    TargetSettings,
};
pub use target_records::{CallRecord, MAX_ARGUMENT_BYTES, ProcessRecord, StretchRecord};
pub use tracepoint::Tracepoint;
pub use waits::{FileFacts, WaitHead, WaitRecord, WaitRing, WaitSettings};
pub use wakeups::Wakeups;
pub use watched::WatchedThreads;
