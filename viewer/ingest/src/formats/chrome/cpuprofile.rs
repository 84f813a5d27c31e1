//! A `.cpuprofile`, as `node --cpu-prof` and DevTools write it.

use ringscope_model::limits::MAX_JSON_VALUE_BYTES;
use ringscope_model::{DiagnosticKind, Model};

use super::json::Scanner;
use super::v8::V8Profile;
use crate::error::LoadError;
use crate::format::Head;
use crate::import::file::{ImportedFile, OwnClock, add_lone_thread};
use crate::importer::Importer;
use crate::text::{Decoder, head_text};

const KEYS: [&[u8]; 5] = [b"nodes", b"startTime", b"endTime", b"samples", b"timeDeltas"];

struct CpuProfileImporter {
    file: ImportedFile,
    decoder: Decoder,
    text: Vec<u8>,
}

pub(crate) fn open(head: &Head<'_>) -> Option<Box<dyn Importer>> {
    let text = head_text(head.bytes);
    let mut scanner = Scanner::new(text.as_bytes());
    scanner.expect(b'{').ok()?;
    let (file, decoder) = (ImportedFile::new(head, "cpuprofile"), Decoder::new(head.bytes));
    (KEYS.contains(&scanner.key().ok()??)
        && text.contains("\"callFrame\"")
        && !text.contains("\"traceEvents\""))
    .then(|| Box::new(CpuProfileImporter { file, decoder, text: Vec::new() }) as _)
}

impl Importer for CpuProfileImporter {
    fn feed(&mut self, _: &mut Model, bytes: &[u8]) -> Result<(), LoadError> {
        self.text.extend_from_slice(self.decoder.decode(bytes));
        if self.text.len() > MAX_JSON_VALUE_BYTES {
            return Err(self.file.error(format!(
                "the profile is over {} MiB; record a shorter one, or raise --cpu-prof-interval",
                MAX_JSON_VALUE_BYTES >> 20
            )));
        }
        Ok(())
    }

    fn finish(&mut self, model: &mut Model) -> Result<(), LoadError> {
        let (file, mut profile) = (&mut self.file, V8Profile::default());
        let is_cut = Scanner::new(&self.text).value().is_err();
        file.note(model, DiagnosticKind::Incomplete, is_cut.into(), "the JSON is cut short");
        profile.add(&self.text, 0);
        let (source, start_ns) = (file.source(model), profile.start_ns.unwrap_or(0));
        let offset_ns = file.place(model, OwnClock::from_first_time(start_ns), start_ns);
        let thread = add_lone_thread(model, source, file.short_name());
        let count = profile.write(model, file, thread, offset_ns);
        model.sources[source].count_events("samples", count);
        Ok(())
    }
}
