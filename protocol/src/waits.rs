//! What threads waited for. `schema/waits.fbs` documents the fields.

use crate::generated::waits_generated as wire;
use crate::payload::impl_payload;

pub use wire::{
    ResourceKind, ResourceT as Resource, SocketRole, ThrottlingT as Throttling, WaitCondition,
    WaitDetailsT as WaitDetails, WaitEnding, WaitT as Wait, WaitsT as Waits,
};

impl_payload!(Waits, wire::Waits<'_>, WAITS);
impl_payload!(Throttling, wire::Throttling<'_>, THROTTLING);
