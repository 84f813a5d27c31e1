//! Perfetto's protobuf traces: a list of packets, from Android, Chrome or Perfetto's SDK.
//!
//! Packets are in no order of time, and may precede what describes them. So a few words for each
//! event wait in sorted runs, which can spill, and are replayed when the file ends: ftrace's events as
//! those of any format, and track events as those of Chrome's JSON.

mod annotations;
mod clocks;
mod ftrace;
mod ftrace_events;
mod packets;
mod processes;
mod sequence;
mod trace;
mod track_events;
mod tracks;

use ringscope_model::{DiagnosticKind, Model};

use crate::error::LoadError;
use crate::format::Head;
use crate::import::file::ImportedFile;
use crate::importer::Importer;
use packets::Splitter;
use trace::Trace;

struct PerfettoImporter {
    file: ImportedFile,
    splitter: Splitter,
    /// Made when the first bytes come.
    trace: Option<Trace>,
}

pub(crate) fn open(head: &Head<'_>) -> Option<Box<dyn Importer>> {
    let file = ImportedFile::new(head, "perfetto");
    packets::begins_trace(head.bytes).then(|| {
        Box::new(PerfettoImporter { file, splitter: Splitter::default(), trace: None }) as _
    })
}

impl Importer for PerfettoImporter {
    fn feed(&mut self, model: &mut Model, bytes: &[u8]) -> Result<(), LoadError> {
        self.file.source(model);
        let trace = self.trace.get_or_insert_with(|| Trace::new(model.store()));
        self.splitter.feed(bytes, false, |packet| trace.add(model, packet));
        Ok(())
    }

    fn finish(&mut self, model: &mut Model) -> Result<(), LoadError> {
        let Some(mut trace) = self.trace.take() else { return Ok(()) };
        self.splitter.feed(&[], true, |packet| trace.add(model, packet));
        let is_cut = self.splitter.is_cut;
        self.file.note(
            model,
            DiagnosticKind::Incomplete,
            is_cut.into(),
            "the last packet is cut short",
        );
        if let Some(offset) = self.splitter.first_damage {
            let message = format!("what is no packet was skipped, first at offset {offset}");
            self.file.note(model, DiagnosticKind::Damaged, 1, &message);
        }
        trace.write(model, &mut self.file);
        Ok(())
    }
}
