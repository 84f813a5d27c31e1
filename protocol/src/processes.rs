//! What processes run, and how they end. `schema/processes.fbs` documents the fields.

use crate::generated::processes_generated as wire;
use crate::payload::impl_payload;

pub use wire::{
    ProcessChangeKind, ProcessChangeT as ProcessChange, ProcessChangesT as ProcessChanges,
};

impl_payload!(ProcessChanges, wire::ProcessChanges<'_>, PROCESS_CHANGES);
