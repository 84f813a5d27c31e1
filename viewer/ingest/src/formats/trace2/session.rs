//! All Git processes of one recording, or of one set of logs.

use ringscope_model::store::{BlobId, Row};
use ringscope_model::time::TimeNs;
use ringscope_model::{DiagnosticKind, LabelKind, LogId, Model, SourceId, ThreadId};
use rustc_hash::FxHashMap;

use super::event::{MAIN_THREAD, Trace2Event, ancestors, pid_from_sid};
use super::process::GitProcess;
use super::tree::ProcessTree;

/// Events out of order take further logs. Past this many, one is moved to a later time.
const MAX_LOGS: usize = 256;

/// Finds the kernel's threads for a session, in its own recording or in those beside its logs.
pub(super) trait ThreadFinder {
    /// Whether the events of all processes come in the order of time, within a recording's range.
    const IS_RECORDING: bool;

    /// The kernel's main thread of the process that had `pid` at `time`.
    fn find_thread(&mut self, model: &mut Model, pid: u32, time: TimeNs) -> Option<ThreadId>;
}

pub(super) struct GitSession {
    source: SourceId,
    processes: Vec<GitProcess>,
    /// The newest process with each sid.
    by_sid: FxHashMap<String, usize>,
    /// Those that may not have ended.
    running: Vec<usize>,
    /// Those whose parent had not been seen when they began, with their sids.
    orphans: Vec<(usize, String)>,
    tree: ProcessTree,
    logs: Vec<LogId>,
    /// Where a process with no time of its own starts.
    now: Option<TimeNs>,
}

impl GitSession {
    pub fn new<F: ThreadFinder>(model: &mut Model, source: SourceId) -> Self {
        Self {
            source,
            processes: Vec::new(),
            by_sid: FxHashMap::default(),
            running: Vec::new(),
            orphans: Vec::new(),
            tree: ProcessTree::new(model, source, F::IS_RECORDING),
            logs: Vec::new(),
            now: None,
        }
    }

    pub fn read<F: ThreadFinder>(
        &mut self,
        model: &mut Model,
        finder: &mut F,
        event: Trace2Event<'_>,
        stamp: Option<TimeNs>,
    ) {
        let index = self.process_of(model, finder, &event, stamp);
        let process = &mut self.processes[index];
        let (time, thread) = process.read(model, &mut self.tree, &event, stamp);
        self.now = self.now.max(Some(time));
        if !F::IS_RECORDING {
            model.cover(process.origin);
        }
        model.cover(time.max(model.range().start));
        model.sources[self.source].count_events(&format!("trace2:{}", event.kind), 1);
        self.keep(model, index, event, time, thread);
    }

    /// Ends the processes that the kernel saw die before `time`, though they never said so.
    pub fn end_killed(&mut self, model: &mut Model, time: TimeNs) {
        self.running.retain(|&index| {
            let process = &mut self.processes[index];
            if let Some(died) = model.tasks[process.main_thread].died.filter(|&died| died < time) {
                process.end(model, &mut self.tree, died);
            }
            !process.has_ended
        });
    }

    /// `end` is that of the recording, up to which a process that has not died was alive.
    pub fn finish(&mut self, model: &mut Model, end: Option<TimeNs>) {
        for index in std::mem::take(&mut self.running) {
            let process = &mut self.processes[index];
            if end.is_none() && process.lacks_exit() {
                let message =
                    "Git processes have no exit: they were killed, or the log is cut short";
                model.diagnostics.add(DiagnosticKind::Incomplete, 1, None, message);
            }
            let thread = &model.tasks[process.main_thread];
            let last_alive = thread.died.or(end.filter(|_| thread.born.is_some()));
            process.end(model, &mut self.tree, last_alive.unwrap_or(process.now));
        }
        for (index, sid) in std::mem::take(&mut self.orphans) {
            if let Some(parent) = self.parent_of(&sid) {
                self.tree.set_parent(self.processes[index].node, self.processes[parent].node);
            }
        }
        self.tree.finish(model);
    }

    fn parent_of(&self, sid: &str) -> Option<usize> {
        ancestors(sid).find_map(|ancestor| self.by_sid.get(ancestor).copied())
    }

    fn process_of(
        &mut self,
        model: &mut Model,
        finder: &mut impl ThreadFinder,
        event: &Trace2Event<'_>,
        stamp: Option<TimeNs>,
    ) -> usize {
        let known = self.by_sid.get(&*event.sid).copied().filter(|_| event.kind != "version");
        let is_total = event.kind.ends_with("counter") || event.kind.ends_with("timer");
        if let Some(index) = known.filter(|&index| is_total || !self.processes[index].has_ended) {
            return index;
        }
        let (forked_from, parent) =
            (known.map(|index| &self.processes[index]), self.parent_of(&event.sid));
        let parent = parent.map(|index| &self.processes[index]);
        let by_family = forked_from.or(parent).map(|process| process.now);
        let time = stamp.or(by_family).or(self.now).unwrap_or(model.range().start);
        let pid = pid_from_sid(&event.sid);
        let kernel_thread = match forked_from {
            Some(first) => find_fork(model, first.main_thread, time),
            None => pid.and_then(|pid| finder.find_thread(model, pid, time)),
        };
        let thread = kernel_thread.unwrap_or_else(|| {
            let process = model.add_process(self.source, pid.unwrap_or(0), "git");
            let parent =
                forked_from.or(parent).map(|parent| model.tasks[parent.main_thread].process);
            model.tasks[process].parent = parent;
            model.add_thread(process, pid.unwrap_or(0), MAIN_THREAD)
        });
        let id = model.tasks[thread].process;
        model.tasks[id].is_target = true;

        let index = self.processes.len();
        if parent.is_none() && event.sid.contains('/') {
            self.orphans.push((index, event.sid.to_string()));
        }
        let above = parent.map(|parent| parent.node);
        let process = GitProcess::new(model, &mut self.tree, thread, above, time, forked_from);
        self.processes.push(process);
        self.running.push(index);
        self.by_sid.insert(event.sid.to_string(), index);
        index
    }

    /// Adds the event to the log, and to the timeline if no span or total stands for it.
    fn keep(
        &mut self,
        model: &mut Model,
        index: usize,
        mut event: Trace2Event<'_>,
        time: TimeNs,
        thread: ThreadId,
    ) {
        let is_data = matches!(&*event.kind, "data" | "data_json");
        let is_note =
            is_data || matches!(&*event.kind, "error" | "alias" | "exec" | "printf" | "signal");
        if !is_note && !model.events.are_kept() {
            return;
        }
        let label = model.label(LabelKind::Event, "trace2", &event.kind);
        let mut shown_as = label;
        if is_data {
            let [category, key] =
                ["category", "key"].map(|name| event.text(name).unwrap_or_default());
            shown_as = model.label(LabelKind::Event, category, key);
            let numbers = event.data().into_iter().filter(|(_, value)| value.number().is_some());
            event.fields.splice(..0, numbers.map(|(name, value)| (name.into(), value)));
        }
        let details = model.details.add_fields(label, None, &event.fields);
        if is_note {
            let row = Row::instant(time, shown_as.0.into(), BlobId::code(Some(details)));
            self.processes[index].note(model, &event, row);
        }
        if model.events.are_kept() {
            let log = self.log_for(model, time);
            model.events.push(log, time, Some(thread), details);
        }
    }

    /// The log that ends last without passing `time`. The logs stay sorted by their ends.
    fn log_for(&mut self, model: &mut Model, time: TimeNs) -> LogId {
        let place = self.logs.partition_point(|&log| model.events.logs()[log].end() > time);
        if place == self.logs.len() && place < MAX_LOGS {
            self.logs.push(model.events.add_log());
        }
        self.logs[place.min(MAX_LOGS - 1)]
    }
}

/// Whether the kernel saw nothing that speaks against `thread` running at `time`.
pub(super) fn is_alive(model: &Model, thread: ThreadId, time: TimeNs) -> bool {
    let thread = &model.tasks[thread];
    thread.born.is_none_or(|born| born <= time) && thread.died.is_none_or(|died| time <= died)
}

/// The newest process that `parent` has forked, and that is alive at `time`.
fn find_fork(model: &Model, parent: ThreadId, time: TimeNs) -> Option<ThreadId> {
    model.tasks[parent].born?;
    let mut younger = model.tasks.threads().iter().rev().take_while(|&(id, _)| id > parent);
    let fork = younger.find(|&(id, thread)| {
        thread.creator == Some(parent)
            && thread.process != model.tasks[parent].process
            && is_alive(model, id, time)
    });
    fork.map(|(id, _)| id)
}
