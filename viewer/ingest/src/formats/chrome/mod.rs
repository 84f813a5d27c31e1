//! Chrome trace JSON: a list of events, bare or under `traceEvents`.
//!
//! The text is scanned as it arrives and not kept. Events may come in any order, so a few words for
//! each wait in a [`Trace`], and from there in the store, until the file ends.

mod event;
mod json;
mod names;
mod timeline;
mod trace;
mod waiting;

use event::RawEvent;
use json::{Scanner, Stop};
use ringscope_model::limits::MAX_JSON_VALUE_BYTES;
use ringscope_model::{DiagnosticKind, Model};
use trace::Trace;

use super::{File, ftrace};
use crate::importer::{Head, Importer, LoadError};
use crate::text::{Decoder, head_text};

/// Members that may come before `traceEvents`, and be longer than a file's head.
const LEADING_KEYS: &str =
    "metadata otherData stackFrames samples systemTraceEvents displayTimeUnit";

struct ChromeImporter {
    file: File,
    decoder: Decoder,
    /// Text that was not whole when it was last scanned.
    unscanned: Vec<u8>,
    /// Scanning it again is put off until it has doubled.
    retry_at_bytes: usize,
    document: Document,
    /// Made when the first bytes are scanned.
    trace: Option<Trace>,
}

#[derive(Default)]
struct Document {
    place: Place,
    has_list: bool,
    scanned_bytes: u64,
    first_damage: Option<u64>,
    /// What was scanned again after damage.
    repeated_bytes: u64,
    /// ftrace text that came with the events.
    system_trace: String,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Outside,
    InObject,
    InList {
        is_bare: bool,
    },
    /// Looking for the next thing that can be an event.
    AfterDamage,
}

pub(crate) fn open(head: &Head<'_>) -> Option<Box<dyn Importer>> {
    let text = head_text(head.bytes);
    let mut scanner = Scanner::new(text.as_bytes());
    let opening = scanner.peek().ok()?;
    scanner.at += 1;
    let is_trace = match (opening, scanner.peek()) {
        (b'[', Ok(b'{')) => text.contains("\"ph\""),
        (b'[', Ok(b']') | Err(Stop::Short)) => true,
        (b'{', _) => {
            let key = scanner.key().ok()??;
            text.contains("\"traceEvents\"")
                || LEADING_KEYS.split(' ').any(|it| it.as_bytes() == key)
        }
        _ => false,
    };
    is_trace.then(|| {
        Box::new(ChromeImporter {
            file: File::new(head, "chrome"),
            decoder: Decoder::new(head.bytes),
            unscanned: Vec::new(),
            retry_at_bytes: 0,
            document: Document::default(),
            trace: None,
        }) as _
    })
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
        let Document { place, has_list, first_damage, system_trace, .. } =
            std::mem::take(&mut self.document);
        if !has_list && system_trace.is_empty() {
            return Err(self
                .file
                .error("this JSON has no `traceEvents`, so it is not a Chrome trace"));
        }
        // A bare list may be left open, so that a program need not live to close it.
        let is_open = matches!(place, Place::InObject | Place::InList { is_bare: false });
        let is_cut = is_open || Scanner::new(&self.unscanned).peek().is_ok();
        self.file.note(model, DiagnosticKind::Incomplete, is_cut.into(), "the JSON is cut short");
        if let Some(offset) = first_damage {
            let message = format!("what is not valid JSON was skipped, first at offset {offset}");
            self.file.note(model, DiagnosticKind::Damaged, 1, &message);
        }
        let offset_ns = self.trace.take().and_then(|it| timeline::write(it, model, &mut self.file));
        if !system_trace.is_empty() {
            ftrace::read_attached(model, self.file.clone(), offset_ns, &system_trace);
        }
        Ok(())
    }
}

impl ChromeImporter {
    fn scan(&mut self, model: &mut Model) {
        let source = self.file.source(model);
        let trace = self.trace.get_or_insert_with(|| Trace::new(model.store(), source));
        let used_bytes = self.document.scan(model, trace, &self.unscanned);
        self.unscanned.drain(..used_bytes);
        self.retry_at_bytes = match self.unscanned.len() {
            len if len > MAX_JSON_VALUE_BYTES => len,
            len => MAX_JSON_VALUE_BYTES.min(2 * len),
        };
        trace.publish_counts(&mut model.sources[source]);
    }
}

impl Document {
    /// Returns how much of `text` it is done with.
    fn scan(&mut self, model: &mut Model, trace: &mut Trace, text: &[u8]) -> usize {
        let mut scanner = Scanner::new(text);
        while let Ok(next) = scanner.peek() {
            let start = scanner.at;
            match self.step(model, trace, &mut scanner, next) {
                Ok(()) => {}
                Err(Stop::Short) => {
                    scanner.at = start;
                    break;
                }
                Err(Stop::Malformed) => {
                    self.first_damage.get_or_insert(self.scanned_bytes + start as u64);
                    // A stray quote turns the text after it inside out, so the line starts afresh.
                    let line_end = memchr::memchr(b'\n', &text[start..scanner.at]);
                    let afresh = line_end.map_or(scanner.at, |end| start + end);
                    // Lines that each open a long value would make that quadratic.
                    let allowed_bytes = 4 * (self.scanned_bytes + start as u64) + (1 << 20);
                    if self.repeated_bytes < allowed_bytes {
                        self.repeated_bytes += (scanner.at - afresh) as u64;
                        scanner.at = afresh;
                    }
                    scanner.at = scanner.at.max(start + 1);
                    self.place = Place::AfterDamage;
                }
            }
        }
        self.scanned_bytes += scanner.at as u64;
        scanner.at
    }

    #[inline]
    fn step(
        &mut self,
        model: &mut Model,
        trace: &mut Trace,
        scanner: &mut Scanner<'_>,
        next: u8,
    ) -> Result<(), Stop> {
        self.place = match (self.place, next) {
            (Place::InList { .. } | Place::AfterDamage, b'{') => {
                let event = RawEvent::scan(scanner)?;
                if self.place != Place::AfterDamage || !event.phase.is_empty() {
                    trace.add(model, &event);
                }
                return Ok(());
            }
            (Place::InList { is_bare: true }, b']') | (Place::InObject, b'}') => Place::Outside,
            (Place::InList { .. }, b']') | (Place::Outside, b'{') => Place::InObject,
            (Place::InList { .. }, _) => {
                return scanner.value().map(|_| trace.add(model, &RawEvent::default()));
            }
            (Place::Outside, b'[') => Place::InList { is_bare: true },
            (Place::Outside, _) => return Err(Stop::Malformed),
            (Place::AfterDamage, _) => Place::AfterDamage,
            (Place::InObject, _) => match (scanner.key()?, scanner.peek()?) {
                (Some(b"traceEvents"), b'[') => Place::InList { is_bare: false },
                (Some(b"systemTraceEvents"), b'"') => {
                    self.system_trace = json::unescape(scanner.value()?).into_owned();
                    return Ok(());
                }
                _ => return scanner.value().map(drop),
            },
        };
        self.has_list |= matches!(self.place, Place::InList { .. });
        scanner.at += 1;
        Ok(())
    }
}
