//! The Trace2 frames of a recording.

use ringscope_model::time::TimeNs;
use ringscope_model::{DiagnosticKind, Model, ThreadId};
use ringscope_protocol::frame::{Frame, FrameError, FrameKind};
use ringscope_protocol::payload::Trace2;

use super::json;
use super::session::{GitSession, ThreadFinder, is_alive};
use crate::formats::rscope::{FrameContext, FrameReader};
use crate::kernel::TaskTracker;

/// The last lines of a process reach the recording within this long after the lines of others.
const MAX_LAG_NS: i64 = 1_000_000_000;

#[derive(Default)]
pub(crate) struct Trace2Reader {
    session: Option<GitSession>,
}

impl FrameReader for Trace2Reader {
    fn reads(&self, kind: FrameKind) -> bool {
        kind == FrameKind::TRACE2
    }

    fn read(
        &mut self,
        frame: &Frame<'_>,
        context: &mut FrameContext<'_>,
    ) -> Result<(), FrameError> {
        let payload = context.decode::<Trace2>(frame)?;
        let FrameContext { model, kernel, clock, source, .. } = context;
        if payload.lost > 0 {
            let lost = &mut model.sources[*source].lost;
            *lost = lost.saturating_add(payload.lost);
            let message = "events of Git, at the least, were cut off or could not be read";
            model.diagnostics.add(DiagnosticKind::LostEvents, payload.lost, None, message);
        }
        let session =
            self.session.get_or_insert_with(|| GitSession::new::<TaskTracker>(model, *source));
        for (line, time_ns) in payload.lines.lines().zip(payload.times_ns) {
            let stamp = (time_ns != 0).then(|| clock.time(time_ns));
            match json::parse(line) {
                Some(event) => session.read(model, &mut kernel.tasks, event, stamp),
                None => {
                    let message = "lines of the recording's Trace2 are not events";
                    model.diagnostics.add(DiagnosticKind::SkippedLines, 1, None, message);
                }
            }
        }
        session.end_killed(model, clock.time(frame.header.place.first_ns) - MAX_LAG_NS);
        Ok(())
    }

    fn finish(&mut self, end: TimeNs, context: &mut FrameContext<'_>) {
        if let Some(session) = &mut self.session {
            session.finish(context.model, Some(end));
        }
    }
}

impl ThreadFinder for TaskTracker {
    const IS_RECORDING: bool = true;

    /// A Git in a container of its own gives a pid that means another process here, or none.
    fn find_thread(&mut self, model: &mut Model, pid: u32, time: TimeNs) -> Option<ThreadId> {
        Some(self.thread_at(model, pid, pid, time)).filter(|&thread| is_alive(model, thread, time))
    }
}
