//! Command lines, titles and exit statuses, to the processes that had them.

use ringscope_model::time::TimeNs;
use ringscope_model::{CommandLine, DiagnosticKind, ProcessChangeKind};
use ringscope_protocol::frame::{Frame, FrameError, FrameKind};
use ringscope_protocol::processes::ProcessChanges;

use super::{FrameContext, FrameReader, process_tree};

#[derive(Default)]
pub(super) struct ProcessesReader {
    has_read: bool,
}

impl FrameReader for ProcessesReader {
    fn reads(&self, kind: FrameKind) -> bool {
        kind == FrameKind::PROCESS_CHANGES
    }

    fn read(
        &mut self,
        frame: &Frame<'_>,
        context: &mut FrameContext<'_>,
    ) -> Result<(), FrameError> {
        let frame: ProcessChanges = context.decode(frame)?;
        let FrameContext { model, kernel, clock, .. } = context;
        self.has_read = true;
        if frame.lost > 0 {
            let message = "command lines or exit statuses of processes were lost";
            model.diagnostics.add(DiagnosticKind::Limited, frame.lost, None, message);
        }
        for change in &frame.changes {
            let time = clock.time(change.time_ns);
            let Some(process) = kernel.tasks.process_at(model, change.pid, time) else { continue };
            let process = &mut model.tasks[process];
            if change.kind == ProcessChangeKind::Exited {
                process.exit_status = Some(change.status);
            } else if process.command_lines.last().is_none_or(|last| last.since < time) {
                // An `exec` whose arguments were read a moment later comes twice.
                process.command_lines.pop_if(|last| last.arguments().next().is_none());
                process.command_lines.push(CommandLine::new(time, change.kind, &change.arguments));
            }
        }
        Ok(())
    }

    fn finish(&mut self, _: TimeNs, context: &mut FrameContext<'_>) {
        if self.has_read {
            process_tree::add(context.model, context.source);
        }
    }
}
