//! Chrome trace JSON: a list of events, bare or under `traceEvents`.
//!
//! The text is scanned as it arrives and not kept. Events may come in any order, so a few words for
//! each wait in [`UnsortedEvents`], and from there in the store, until the file ends.

mod asynchronous;
pub(super) mod cpuprofile;
mod document;
mod edges;
mod event;
mod ids;
mod json;
mod lanes;
mod records;
mod samples;
mod unsorted;
mod v8;
mod write;

use document::Document;
pub(super) use event::RawEvent;
use json::{Scanner, Stop, members};
use ringscope_model::limits::MAX_JSON_VALUE_BYTES;
use ringscope_model::{DiagnosticKind, Model};
pub(super) use unsorted::UnsortedEvents;
pub(super) use write::write;

use super::ftrace;
use crate::error::LoadError;
use crate::format::Head;
use crate::import::file::ImportedFile;
use crate::importer::Importer;
use crate::text::{Decoder, head_text};

struct ChromeImporter {
    file: ImportedFile,
    decoder: Decoder,
    /// Text that was not whole when it was last scanned.
    unscanned: Vec<u8>,
    /// Scanning it again is put off until it has doubled.
    retry_at_bytes: usize,
    document: Document,
    /// Made when the first bytes are scanned.
    events: Option<UnsortedEvents>,
}

pub(crate) fn open(head: &Head<'_>) -> Option<Box<dyn Importer>> {
    Some(Box::new(ChromeImporter {
        document: recognise(&head_text(head.bytes))?,
        file: ImportedFile::new(head, "chrome"),
        decoder: Decoder::new(head.bytes),
        unscanned: Vec::new(),
        retry_at_bytes: 0,
        events: None,
    }))
}

/// Anything may come before the first event, so a value that outlasts the head may be a trace too.
fn recognise(head: &str) -> Option<Document> {
    let mut scanner = Scanner::new(head.as_bytes());
    let opening = scanner.peek().ok()?;
    let (start, is_long) = (scanner.at, scanner.value() == Err(Stop::Short));
    let has = |wanted: &[u8]| members(&head.as_bytes()[start..]).any(|(key, _)| key == wanted);
    scanner.at = start + 1;
    let is_trace = match (opening, scanner.peek()) {
        (b'[', Ok(b'{')) => head.contains("\"ph\"") || scanner.value() == Err(Stop::Short),
        (b'[', Ok(b']') | Err(Stop::Short)) => true,
        (b'{', _) if has(b"ph") => return Some(Document::without_bracket()),
        // The first line of a Trace2 log may be cut.
        (b'{', Ok(b'"')) if !has(b"event") => {
            is_long
                || head.contains("\"traceEvents\"")
                || has(b"systemTraceEvents")
                || has(b"stackFrames")
        }
        _ => false,
    };
    is_trace.then(Document::default)
}

impl Importer for ChromeImporter {
    fn feed(&mut self, model: &mut Model, bytes: &[u8]) -> Result<(), LoadError> {
        self.unscanned.extend_from_slice(self.decoder.decode(bytes));
        if self.unscanned.len() >= self.retry_at_bytes {
            self.scan(model);
        }
        if self.retry_at_bytes > MAX_JSON_VALUE_BYTES {
            return Err(self.file.error(format!(
                "the value at offset {} is over {} MiB long; remove it",
                self.document.scanned_bytes,
                MAX_JSON_VALUE_BYTES >> 20
            )));
        }
        Ok(())
    }

    fn finish(&mut self, model: &mut Model) -> Result<(), LoadError> {
        self.scan(model);
        let document = std::mem::take(&mut self.document);
        let has_times = self.events.as_ref().is_some_and(|events| events.extent.is_some());
        if !document.has_list && !has_times && document.system_trace.is_empty() {
            return Err(self
                .file
                .error("this JSON has no `traceEvents`, so it is not a Chrome trace"));
        }
        let is_cut = document.is_open() || Scanner::new(&self.unscanned).peek().is_ok();
        self.file.note(model, DiagnosticKind::Incomplete, is_cut.into(), "the JSON is cut short");
        if let Some(offset) = document.first_damage {
            let message = format!("what is not valid JSON was skipped, first at offset {offset}");
            self.file.note(model, DiagnosticKind::Damaged, 1, &message);
        }
        let offset_ns = self.events.take().and_then(|it| write(it, model, &mut self.file, None));
        if !document.system_trace.is_empty() {
            ftrace::read_attached(model, self.file.clone(), offset_ns, &document.system_trace);
        }
        Ok(())
    }
}

impl ChromeImporter {
    fn scan(&mut self, model: &mut Model) {
        let source = self.file.source(model);
        let events = self.events.get_or_insert_with(|| UnsortedEvents::new(model.store(), source));
        let used_bytes = self.document.scan(model, events, &self.unscanned);
        self.unscanned.drain(..used_bytes);
        self.retry_at_bytes = match self.unscanned.len() {
            len if len > MAX_JSON_VALUE_BYTES => len,
            len => MAX_JSON_VALUE_BYTES.min(2 * len),
        };
        events.publish_counts(&mut model.sources[source]);
    }
}
