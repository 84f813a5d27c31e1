//! The owned form of each frame's FlatBuffer. `schema/recording.fbs` documents the fields.
//!
//! Tables can gain fields, so make one with `Default::default()` and then set what you know.

use flatbuffers::{FlatBufferBuilder, VerifierOptions};

use crate::frame::{FrameError, FrameKind};
use crate::generated::kernel_calls_generated;
use crate::generated::recording_generated as wire;
use crate::generated::trace2_generated;
use crate::limits::{MAX_PAYLOAD_BYTES, MAX_PAYLOAD_TABLES};

pub use kernel_calls_generated::{
    KernelCallLossT as KernelCallLoss, KernelCallSiteT as KernelCallSite,
    KernelCallsT as KernelCalls,
};
pub use trace2_generated::Trace2T as Trace2;
pub use wire::{
    BatchT as Batch, CheckpointT as Checkpoint, ClockPairT as ClockPair, CostT as Cost,
    DefinitionsT as Definitions, EndT as End, HeaderT as Header, HostCpuT as HostCpu,
    HostT as Host, LossT as Loss, NoteKind, NoteT as Note, ProgressT as Progress,
    ReadingsT as Readings, SchemaT as Schema, SeriesT as Series, StatusT as Status, StreamKind,
    StreamT as Stream, TaskT as Task, WatermarkT as Watermark,
};

/// The content of one kind of frame.
pub trait Payload: Sized {
    const KIND: FrameKind;

    /// Writes and finishes the FlatBuffer.
    fn build(&self, builder: &mut FlatBufferBuilder<'_>);

    /// Verifies and reads a FlatBuffer.
    fn parse(bytes: &[u8]) -> Result<Self, FrameError>;
}

/// Implements [`Payload`] for the owned form of a generated table.
macro_rules! impl_payload {
    ($owned:ty, $table:ty, $kind:ident) => {
        impl $crate::payload::Payload for $owned {
            const KIND: $crate::frame::FrameKind = $crate::frame::FrameKind::$kind;

            fn build(&self, builder: &mut flatbuffers::FlatBufferBuilder<'_>) {
                let root = self.pack(builder);
                builder.finish_minimal(root);
            }

            fn parse(bytes: &[u8]) -> Result<Self, $crate::frame::FrameError> {
                let options = $crate::payload::verifier_options(bytes.len());
                match flatbuffers::root_with_opts::<$table>(&options, bytes) {
                    Ok(table) => Ok(table.unpack()),
                    Err(_) => Err($crate::frame::FrameError::Malformed("not a valid FlatBuffer")),
                }
            }
        }
    };
}
pub(crate) use impl_payload;

impl_payload!(Header, wire::Header<'_>, HEADER);
impl_payload!(Definitions, wire::Definitions<'_>, DEFINITIONS);
impl_payload!(Checkpoint, wire::Checkpoint<'_>, CHECKPOINT);
impl_payload!(Batch, wire::Batch<'_>, BATCH);
impl_payload!(Progress, wire::Progress<'_>, PROGRESS);
impl_payload!(Status, wire::Status<'_>, STATUS);
impl_payload!(End, wire::End<'_>, END);
impl_payload!(Readings, wire::Readings<'_>, READINGS);
impl_payload!(Trace2, trace2_generated::Trace2<'_>, TRACE2);
impl_payload!(KernelCalls, kernel_calls_generated::KernelCalls<'_>, KERNEL_CALLS);

/// Offsets may point at one string many times, so the size after unpacking needs its own bound.
pub(crate) fn verifier_options(len_bytes: usize) -> VerifierOptions {
    VerifierOptions {
        max_tables: MAX_PAYLOAD_TABLES,
        max_apparent_size: 8 * len_bytes.min(MAX_PAYLOAD_BYTES) + 4096,
        ..VerifierOptions::default()
    }
}
