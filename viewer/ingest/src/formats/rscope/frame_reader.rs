//! What the reader of one kind of frame implements, and what it is given.

use ringscope_model::time::TimeNs;
use ringscope_model::{DiagnosticKind, Model, SourceId};
use ringscope_protocol::frame::{Frame, FrameDecoder, FrameError, FrameKind};
use ringscope_protocol::payload::Payload;

use super::clock::RecordingClock;
use crate::kernel::KernelState;

/// Reads some kinds of frames of one recording, in the order of the file.
pub(crate) trait FrameReader {
    fn reads(&self, kind: FrameKind) -> bool;

    fn read(&mut self, frame: &Frame<'_>, context: &mut FrameContext<'_>)
    -> Result<(), FrameError>;

    /// Frames of `stream` are missing before the next one.
    fn skip(&mut self, _stream: u32, _context: &mut FrameContext<'_>) {}

    /// The recording ends at `end`.
    fn finish(&mut self, _end: TimeNs, _context: &mut FrameContext<'_>) {}
}

/// What a [`FrameReader`] works with.
pub(crate) struct FrameContext<'a> {
    pub model: &'a mut Model,
    /// `kernel.tasks.thread_at` finds threads.
    pub kernel: &'a mut KernelState,
    pub clock: &'a RecordingClock,
    pub source: SourceId,
    pub(super) decoder: &'a mut FrameDecoder,
}

impl FrameContext<'_> {
    pub fn decode<P: Payload>(&mut self, frame: &Frame<'_>) -> Result<P, FrameError> {
        self.decoder.decode(frame)
    }
}

/// Adds a diagnostic that makes its source incomplete.
pub(crate) fn note_broken(
    model: &mut Model,
    source: SourceId,
    kind: DiagnosticKind,
    count: u64,
    message: &str,
) {
    model.sources[source].is_broken = true;
    model.diagnostics.add(kind, count, None, message);
}

pub(super) fn note_unreadable(
    model: &mut Model,
    source: SourceId,
    offset: u64,
    error: &FrameError,
) {
    let message = format!("the frame at offset {offset} was skipped: {error}");
    note_broken(model, source, DiagnosticKind::Damaged, 1, &message);
}
