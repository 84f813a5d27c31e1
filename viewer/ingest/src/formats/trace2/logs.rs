//! Trace2 logs that Git wrote by itself. All those of one load form one source, since a
//! directory has a file for each process.

use std::cell::RefCell;
use std::rc::Rc;

use ringscope_model::time::{TimeNs, TimeRange, clamp_time};
use ringscope_model::{DiagnosticKind, Model, Owner, Source, SourceId, ThreadId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::event::{Trace2Event, pid_from_sid};
use super::json;
use super::process::REGIONS_TRACK;
use super::session::{GitSession, ThreadFinder, is_alive};
use super::text::{Lineage, TextFile, TextFormat};
use crate::error::LoadError;
use crate::format::{FormatReader, Head};
use crate::import::file::note_unaligned;
use crate::importer::{Importer, one_by_one_then};
use crate::text::{Line, Lines, head_text};

pub fn reader() -> Box<dyn FormatReader> {
    let logs = Logs::default();
    let same_logs = logs.clone();
    one_by_one_then(move |head| logs.open(head), move |model| same_logs.finish(model))
}

#[derive(Clone, Default)]
struct Logs(Rc<RefCell<Option<LogSet>>>);

impl Logs {
    /// Gives an importer if a file that starts with `head` is a Trace2 log.
    fn open(&self, head: &Head<'_>) -> Option<Box<dyn Importer>> {
        let Head { name, bytes: head, shift_ns, .. } = *head;
        let text = head_text(head);
        let is_event = |line| json::parse(line).is_some_and(|event| !event.sid.is_empty());
        let text_file = match text.lines().filter(|line| line.contains("\"sid\"")).any(is_event) {
            true => None,
            false => Some(TextFile::new(TextFormat::sniff(&text)?, name)),
        };
        let (logs, lines) = (self.clone(), Lines::new(head));
        Some(Box::new(LogFile { logs, name: name.to_owned(), lines, text_file, shift_ns }))
    }

    /// No further log will be read.
    fn finish(&self, model: &mut Model) {
        if let Some(mut shared) = self.0.take() {
            shared.session.finish(model, None);
        }
    }

    fn with<T>(&self, model: &mut Model, work: impl FnOnce(&mut LogSet, &mut Model) -> T) -> T {
        work(self.0.borrow_mut().get_or_insert_with(|| LogSet::new(model)), model)
    }
}

struct LogFile {
    logs: Logs,
    name: String,
    lines: Lines,
    /// `None` for the event format.
    text_file: Option<TextFile>,
    shift_ns: i64,
}

impl Importer for LogFile {
    fn feed(&mut self, model: &mut Model, bytes: &[u8]) -> Result<(), LoadError> {
        self.logs.with(model, |shared, model| {
            model.sources[shared.source].file_bytes += bytes.len() as u64;
            shared.shift_ns = self.shift_ns;
            self.lines.feed(bytes, |line| shared.read(model, &mut self.text_file, line));
        });
        Ok(())
    }

    fn finish(&mut self, model: &mut Model) -> Result<(), LoadError> {
        self.logs.with(model, |shared, model| {
            self.lines.finish(|line| shared.read(model, &mut self.text_file, line));
            let source = &mut model.sources[shared.source];
            source.files.push(self.name.clone());
            source.is_broken |= self.lines.is_cut();
        });
        self.lines.report(model, &self.name, "Trace2 events");
        if self.text_file.is_some() {
            limited(
                model,
                "Trace2's text formats name no process, so those that ran at the same time may be mixed up; GIT_TRACE2_EVENT is exact",
            );
        }
        Ok(())
    }
}

struct LogSet {
    source: SourceId,
    session: GitSession,
    recorded: RecordedThreads,
    lineage: Lineage,
    /// The sids of processes whose events a recording holds too.
    repeated: FxHashSet<String>,
    lacks_times: bool,
    /// What the user adds to the times of the file that is being read.
    shift_ns: i64,
}

impl LogSet {
    fn new(model: &mut Model) -> Self {
        let recorded = RecordedThreads::new(model);
        let source = model.sources.push(Source { format: "trace2".into(), ..Source::default() });
        let wall_start_ns = model
            .clock
            .wall_offset_ns()
            .map(|offset| clamp_time(model.range().start.saturating_add(offset)));
        Self {
            source,
            session: GitSession::new::<RecordedThreads>(model, source),
            recorded,
            lineage: Lineage::new(wall_start_ns),
            repeated: FxHashSet::default(),
            lacks_times: false,
            shift_ns: 0,
        }
    }

    /// Returns whether the line was of use.
    fn read(
        &mut self,
        model: &mut Model,
        text_file: &mut Option<TextFile>,
        line: Line<'_>,
    ) -> bool {
        let event = match text_file {
            Some(file) => file.parse(&mut self.lineage, line),
            None => json::parse(line.text),
        };
        let Some(event) = event else {
            return text_file.as_mut().is_some_and(|file| file.continues(line.text))
                || line.text.trim().is_empty();
        };
        let stamp = event.wall_ns.map(|wall_ns| place(model, wall_ns, self.shift_ns));
        if stamp.is_none() && !std::mem::replace(&mut self.lacks_times, true) {
            limited(
                model,
                "a brief Trace2 log has few times: lengths are exact, but places are estimates",
            );
        }
        if event.kind == "version" {
            self.begin_process(model, &event, stamp, text_file.is_none());
        }
        if self.repeated.contains(&*event.sid) {
            let message = "Trace2 events that the recording holds too were read only once";
            model.diagnostics.add(DiagnosticKind::Skipped, 1, None, message);
        } else {
            self.session.read(model, &mut self.recorded, event, stamp);
        }
        true
    }

    fn begin_process(
        &mut self,
        model: &mut Model,
        event: &Trace2Event<'_>,
        stamp: Option<TimeNs>,
        has_date: bool,
    ) {
        let thread = pid_from_sid(&event.sid)
            .zip(stamp)
            .and_then(|(pid, time)| self.recorded.find_thread(model, pid, time));
        if thread.is_some_and(|thread| self.recorded.with_trace2.contains(&thread)) {
            self.repeated.insert(event.sid.to_string());
        }
        let source = &mut model.sources[self.source];
        let wall_ns = event.wall_ns.filter(|_| has_date);
        source.start_wall_ns = source.start_wall_ns.into_iter().chain(wall_ns).min();
        if let Some(version) = event.text("exe").filter(|_| source.writer.is_empty()) {
            let is_git = version.starts_with(|first: char| first.is_ascii_digit());
            source.writer = format!("{}{version}", if is_git { "git " } else { "" });
        }
    }
}

/// By the wall clock if a source knows it. Otherwise the log starts with the timeline.
fn place(model: &mut Model, wall_ns: i64, shift_ns: i64) -> TimeNs {
    let range = model.range();
    if model.clock.wall_offset_ns().is_none() && !range.is_empty() {
        note_unaligned(model, "the Trace2 log", "its first event is put at their start");
    }
    let start = model.clock.unshifted_start().unwrap_or(range.start);
    let ahead_ns = model.clock.wall_offset_or(wall_ns - start);
    clamp_time(wall_ns.saturating_sub(ahead_ns).saturating_add(shift_ns))
}

fn limited(model: &mut Model, message: &str) {
    if !model.diagnostics.all().iter().any(|diagnostic| diagnostic.message == message) {
        model.diagnostics.add(DiagnosticKind::Limited, 1, None, message);
    }
}

/// The processes of the recordings that were read before the logs.
struct RecordedThreads {
    range: TimeRange,
    main_threads: FxHashMap<u32, Vec<ThreadId>>,
    with_trace2: FxHashSet<ThreadId>,
}

impl RecordedThreads {
    fn new(model: &Model) -> Self {
        let mut main_threads: FxHashMap<u32, Vec<ThreadId>> = FxHashMap::default();
        for (id, thread) in model
            .tasks
            .threads()
            .iter()
            .filter(|&(id, thread)| thread.tid == model.tasks.process_of(id).pid)
        {
            main_threads.entry(thread.tid).or_default().push(id);
        }
        let with_trace2 = model.tracks.values().filter_map(|track| match track.owner {
            Owner::Thread(thread) if &model.strings[track.name] == REGIONS_TRACK => Some(thread),
            _ => None,
        });
        Self { range: model.range(), main_threads, with_trace2: with_trace2.collect() }
    }
}

impl ThreadFinder for RecordedThreads {
    const IS_RECORDING: bool = false;

    fn find_thread(&mut self, model: &mut Model, pid: u32, time: TimeNs) -> Option<ThreadId> {
        let threads = self.main_threads.get(&pid).filter(|_| self.range.contains(time))?;
        threads.iter().copied().rfind(|&thread| is_alive(model, thread, time))
    }
}
