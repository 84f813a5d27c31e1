//! Decodes printed events, and holds them in a window.
//!
//! What a missing event means depends on which events were recorded, and only the lines that have
//! been read can tell. The window also puts them in order.

use ringscope_model::limits::MAX_CPUS;
use ringscope_model::store::BlobId;
use ringscope_model::time::TimeNs;
use ringscope_model::{DiagnosticKind, GapReason, LabelId, LabelKind, Model, StrId, ThreadId};
use rustc_hash::FxHashMap;

use super::line::{Columns, DecodedLine, LineStack};
use super::observed::{Observed, Printer};
use super::replay::TextReplay;
use crate::import::file::{ImportedFile, OwnClock, shifted};
use crate::import::kernel_calls::{self, KernelCalls};
use crate::kernel::{Action, KernelEvent, Sorter, Step, TaskScope, TracepointDecoder, system_of};

/// Half of the window is let go whenever it holds this many lines.
const WINDOW_LINES: usize = 1 << 17;

pub struct KernelText {
    pub file: ImportedFile,
    /// As `uname -m` prints it, if the file says.
    pub arch: String,
    /// What to add to the file's times, once that is settled.
    pub offset_ns: Option<i64>,
    /// Its lines are not counted as the events of their source.
    pub is_attached: bool,
    pub observed: Observed,
    printer: Printer,
    kinds: Vec<EventKind>,
    kind_indices: FxHashMap<String, usize>,
    window: Sorter<Vec<DecodedLine>>,
    replay: Option<TextReplay>,
    calls: KernelCalls,
    undecodable: u64,
}

struct EventKind {
    /// As the file has it.
    name: String,
    label: LabelId,
    decoder: Option<TracepointDecoder>,
    new_count: u64,
}

impl KernelText {
    pub fn new(file: ImportedFile, printer: Printer) -> Self {
        Self {
            file,
            arch: String::new(),
            offset_ns: None,
            is_attached: false,
            observed: Observed::default(),
            printer,
            kinds: Vec::new(),
            kind_indices: FxHashMap::default(),
            window: Sorter::default(),
            replay: None,
            calls: KernelCalls::default(),
            undecodable: 0,
        }
    }

    /// Adds the tracepoint called `name`, with or without its system.
    pub fn add(&mut self, model: &mut Model, columns: &Columns<'_>, name: &str, body: &str) {
        let index = self.count(model, name);
        let EventKind { label, decoder, .. } = &mut self.kinds[index];
        let action = decoder.as_mut().map_or(Some(Action::Instant), |it| it.read_text(model, body));
        self.undecodable += u64::from(action.is_none());
        let action = action.unwrap_or(Action::Instant);
        let event = KernelEvent {
            origin: Columns { pid: columns.pid.or(action.stated_pid()), ..*columns }.origin(),
            action,
            label: Some(*label),
            details: (model.events.are_kept() || decoder.is_none())
                .then(|| model.details.add_printed(*label, columns.cpu, body)),
        };
        self.push(model, columns, event);
    }

    /// Adds a tracepoint that is decoded already. `details` is called if the model keeps them.
    #[inline]
    pub fn add_action(
        &mut self,
        model: &mut Model,
        columns: &Columns<'_>,
        name: &str,
        action: Action,
        details: impl FnOnce(&mut Model, LabelId) -> BlobId,
    ) {
        let index = self.count(model, name);
        let label = self.kinds[index].label;
        let details = model.events.are_kept().then(|| details(model, label));
        let event = KernelEvent { origin: columns.origin(), action, label: Some(label), details };
        self.push(model, columns, event);
    }

    /// Adds a sample of an event that is no tracepoint, and is not drawn as an instant.
    pub fn add_sample(&mut self, model: &mut Model, columns: &Columns<'_>, name: &str, body: &str) {
        let index = self.count(model, name);
        let label = self.kinds[index].label;
        let details =
            model.events.are_kept().then(|| model.details.add_printed(label, columns.cpu, body));
        let (origin, action) = (columns.origin(), Action::Instant);
        self.push(model, columns, KernelEvent { origin, action, label: None, details });
    }

    /// Adds a line of the function tracer.
    pub fn add_call(&mut self, model: &mut Model, columns: &Columns<'_>, name: &str, body: &str) {
        self.count(model, name);
        let (origin, action) = (columns.origin(), Action::Instant);
        let mut event = KernelEvent { origin, action, label: None, details: None };
        let names = kernel_calls::parse(model, body);
        self.calls.describe(model, &mut event, columns.cpu, names);
        self.push(model, columns, event);
    }

    /// Adds one of perf's records that are no samples, and do not count as events.
    pub fn add_record(&mut self, model: &mut Model, columns: &Columns<'_>, action: Action) {
        let event = KernelEvent { origin: columns.origin(), action, label: None, details: None };
        self.push(model, columns, event);
    }

    pub fn note_switch_records(&mut self, scope: TaskScope) {
        self.observed.switch_records = Some(scope);
    }

    /// Gives the line that was added last its stack.
    pub fn set_stack(&mut self, stack: LineStack) {
        if let Some(line) = self.window.newest() {
            line.stack = Some(stack);
        }
    }

    fn push(&mut self, model: &mut Model, columns: &Columns<'_>, event: KernelEvent) {
        if self.window.waiting_bytes() >= WINDOW_LINES * size_of::<(DecodedLine, [u64; 2])>() {
            self.release(model, self.window.middle_time());
        }
        let cpu = columns.cpu.filter(|&cpu| cpu < MAX_CPUS);
        self.observed.note(columns.time_ns, cpu, &event.action);
        let task_name = model.strings.intern(columns.task_name);
        let line = DecodedLine { cpu, task_name, step: Step::Event(event), stack: None };
        self.window.push(columns.time_ns, line);
    }

    /// Counts a line of the event called `name`, and returns the index of its kind.
    pub fn count(&mut self, model: &mut Model, name: &str) -> usize {
        let index = self.kind_indices.get(name).copied().unwrap_or_else(|| {
            let (given_system, short_name) = name.split_once(':').unwrap_or(("", name));
            let system = if given_system.is_empty() { system_of(name) } else { given_system };
            let label = model.label(LabelKind::Event, given_system, short_name);
            self.observed.new_events.push((format!("{system}:{short_name}"), label));
            let decoder = TracepointDecoder::new(system, short_name, &self.arch);
            self.kinds.push(EventKind { name: name.to_owned(), label, decoder, new_count: 0 });
            self.kind_indices.insert(name.to_owned(), self.kinds.len() - 1);
            self.kinds.len() - 1
        });
        self.kinds[index].new_count += 1;
        index
    }

    /// Events of `cpu` were lost between its last line and its next.
    pub fn add_loss(&mut self, model: &mut Model, cpu: Option<u32>, count: u64) {
        let source = self.file.source(model);
        let source = &mut model.sources[source];
        source.lost = source.lost.saturating_add(count);
        let cpu = cpu.filter(|&cpu| cpu < MAX_CPUS);
        if let Some(cpu) = cpu {
            let lost = source.lost_by_cpu.entry(cpu).or_default();
            *lost = lost.saturating_add(count);
        }
        let (task_name, step) = (StrId::default(), Step::GapBegin(GapReason::Lost));
        let since_ns = self.observed.note_loss(cpu).unwrap_or(i64::MIN);
        self.window.push(since_ns, DecodedLine { cpu, task_name, step, stack: None });
    }

    /// For lines that need no window: their time on the timeline, and their thread.
    pub fn locate(
        &mut self,
        model: &mut Model,
        columns: &Columns<'_>,
    ) -> (TimeNs, Option<ThreadId>) {
        let name = model.strings.intern(columns.task_name);
        let replay = self.start(model, columns.time_ns);
        let time = shifted(columns.time_ns, replay.offset_ns);
        (time, replay.thread(model, time, &columns.origin(), name, false))
    }

    fn start(&mut self, model: &mut Model, first_ns: i64) -> &mut TextReplay {
        self.replay.get_or_insert_with(|| {
            let first_ns = self.observed.first_ns.map_or(first_ns, |seen| seen.min(first_ns));
            let place = || self.file.place(model, OwnClock::from_first_time(first_ns), first_ns);
            let offset_ns = self.offset_ns.unwrap_or_else(place);
            let source = self.file.source(model);
            TextReplay::new(model, source, (first_ns, offset_ns), self.printer)
        })
    }

    /// Lets the lines up to `limit_ns` go.
    fn release(&mut self, model: &mut Model, limit_ns: i64) {
        let source = self.file.source(model);
        for kind in self.kinds.iter_mut().filter(|kind| kind.new_count > 0 && !self.is_attached) {
            model.sources[source].count_events(&kind.name, std::mem::take(&mut kind.new_count));
        }
        let Some(first_ns) = self.observed.first_ns else { return };
        self.start(model, first_ns);
        if let Some(replay) = &mut self.replay {
            replay.learn_coverage(model, &mut self.observed);
            let apply =
                |_, time_ns: i64, line: &_| replay.apply(model, time_ns.max(first_ns), line);
            self.window.drain(limit_ns, apply);
            model.cover(replay.driver.now());
        }
    }

    pub fn finish(&mut self, model: &mut Model) {
        use DiagnosticKind::{LostEvents, Reordered, Undecodable};
        self.release(model, i64::MAX);
        self.replay.iter_mut().for_each(|replay| replay.finish(model));
        let source = self.file.source(model);
        let reordered = self.replay.as_ref().map_or(0, |replay| replay.driver.reordered);
        let findings = [
            (
                LostEvents,
                model.sources[source].lost,
                "events were lost; record with a larger buffer",
            ),
            (
                Undecodable,
                self.undecodable,
                "events lack their usual fields, and are shown as instants",
            ),
            (Reordered, reordered, "events came long after newer ones, and were moved up to those"),
        ];
        for (kind, count, message) in findings {
            self.file.note(model, kind, count, message);
        }
    }
}
