//! One Git process: what each of its events does to the model.

use std::collections::BTreeMap;

use ringscope_model::store::Row;
use ringscope_model::time::{TIME_LIMIT_NS, TimeNs, TimeRange, clamp_time};
use ringscope_model::{
    DiagnosticKind, FieldValue, LabelId, LabelKind, Model, Owner, ThreadId, TrackId, TrackKind,
};

use super::children::Children;
use super::event::{Fields, MAIN_THREAD, Trace2Event};
use super::naming;
use super::spans::ThreadSpans;
use super::totals::ProcessTotals;
use super::tree::{NodeId, ProcessTree};

/// The track of each thread's life and regions.
pub(super) const REGIONS_TRACK: &str = "Git";

pub(super) struct GitProcess {
    pub main_thread: ThreadId,
    pub node: NodeId,
    /// The newest time that it has told of.
    pub now: TimeNs,
    pub has_ended: bool,
    pub name: String,
    /// When its clock for `t_abs` started.
    pub origin: TimeNs,
    /// For the daemon that a process forked: when that began to speak for it.
    detached_at: Option<TimeNs>,
    /// It has said that it exits or execs, so it was not killed if nothing follows.
    is_leaving: bool,
    /// Its `start` was seen, so nothing of it came before the log.
    has_started: bool,
    /// The `exec_id` of an `exec` that has not failed yet.
    exec: Option<Option<i64>>,
    threads: BTreeMap<String, GitThread>,
    children: Children,
    totals: ProcessTotals,
}

struct GitThread {
    id: ThreadId,
    spans: ThreadSpans,
    notes: Option<TrackId>,
}

impl GitProcess {
    /// `forked_from` is the process whose sid it has kept, as `git gc --detach` does.
    pub fn new(
        model: &mut Model,
        tree: &mut ProcessTree,
        main_thread: ThreadId,
        parent: Option<NodeId>,
        time: TimeNs,
        forked_from: Option<&Self>,
    ) -> Self {
        let row = Row::instant(time, life_label(model, "git").0.into(), 0);
        let node = tree.begin(model, parent, row);
        let main = GitThread::new(model, main_thread, "git", time);
        let mut process = Self {
            main_thread,
            node,
            now: time,
            has_ended: false,
            name: forked_from.map_or_else(|| "git".into(), |first| first.name.clone()),
            origin: forked_from.map_or(time, |first| first.origin),
            detached_at: forked_from.map(|_| time),
            is_leaving: false,
            has_started: false,
            exec: None,
            threads: BTreeMap::from([(MAIN_THREAD.to_owned(), main)]),
            children: Children::new(main_thread, node),
            totals: ProcessTotals::default(),
        };
        if forked_from.is_some() {
            process.restate(model, tree);
        }
        process
    }

    /// `stamp` is the time on the event's line, which brief logs lack. Returns the event's time
    /// and its thread.
    pub fn read(
        &mut self,
        model: &mut Model,
        tree: &mut ProcessTree,
        event: &Trace2Event<'_>,
        stamp: Option<TimeNs>,
    ) -> (TimeNs, ThreadId) {
        let since_origin_ns = event.duration_ns("t_abs");
        let stamp = stamp.or_else(|| Some(clamp_time(self.origin + since_origin_ns?)));
        let time = stamp.unwrap_or(self.now);
        self.now = self.now.max(time);
        let pid = model.tasks.process_of(self.main_thread).pid;
        match &*event.kind {
            "counter" | "th_counter" => self.totals.add_counter(model, pid, event),
            "timer" | "th_timer" => self.totals.add_timer(model, pid, event),
            "start" => {
                self.has_started = true;
                self.origin = clamp_time(time - since_origin_ns.unwrap_or(0));
                self.name = naming::command(&event.argv(), false);
                self.describe(event.pick(&["argv"]));
                self.restate(model, tree);
            }
            // Names that start with `_` say only how Git looks for a command.
            "cmd_name" if self.name == "git" => {
                if let Some(name) = event.text("name").filter(|name| !name.starts_with('_')) {
                    self.name = format!("git {name}");
                    self.restate(model, tree);
                }
            }
            "version" => self.describe(renamed(event, "exe", "version")),
            "cmd_mode" => self.describe(renamed(event, "name", "mode")),
            "cmd_path" => self.describe(event.pick(&["path"])),
            "cmd_ancestry" => self.describe(event.pick(&["ancestry"])),
            "def_repo" => self.describe(event.pick(&["worktree"])),
            "def_param" => {
                self.describe(renamed(event, "value", event.text("param").unwrap_or("")))
            }
            "child_start" => {
                let floor =
                    self.threads.get(&*event.thread).map_or(time, |thread| thread.spans.floor());
                self.children.start(model, tree, event, time.max(floor));
            }
            "child_exit" | "child_ready" => {
                let end = self.children.end(model, tree, event, stamp);
                self.now = self.now.max(end.unwrap_or(time));
                if end.is_none() && self.detached_at.is_none() {
                    note_unmatched(model, event, "child_start", time);
                }
            }
            "exit" => self.is_leaving = true,
            "exec" => (self.is_leaving, self.exec) = (true, Some(event.integer("exec_id"))),
            "exec_result" => match self.exec.take_if(|id| *id == event.integer("exec_id")) {
                Some(_) => self.is_leaving = false,
                None => note_unmatched(model, event, "exec", time),
            },
            "too_many_files" => {
                let message = "the directory had reached trace2.maxFiles, so later Git processes wrote no log";
                model.diagnostics.add(DiagnosticKind::Missing, 1, None, message);
            }
            "atexit" | "signal" => {
                let outcome = if event.kind == "signal" { "signo" } else { "code" };
                let text = event.get(outcome).map(|value| FieldValue::Text(value.to_string()));
                self.describe(text.map(|text| (outcome.to_owned(), text)).into_iter().collect());
                self.is_leaving = true;
                self.end(model, tree, time);
            }
            "region_enter" | "region_leave" | "thread_start" | "thread_exit" | "data"
            | "data_json" => {
                return self.read_in_thread(model, event, stamp);
            }
            _ => {}
        }
        (time, self.threads.get(&*event.thread).map_or(self.main_thread, |thread| thread.id))
    }

    /// It was seen to start, and has not said that it exits.
    pub fn lacks_exit(&self) -> bool {
        self.has_started && !self.is_leaving
    }

    /// Shows an event as an instant.
    pub fn note(&mut self, model: &mut Model, event: &Trace2Event<'_>, row: Row) {
        let name =
            if self.threads.contains_key(&*event.thread) { &event.thread } else { MAIN_THREAD };
        let Some(thread) = self.threads.get_mut(name) else { return };
        let add_track =
            || model.add_track(TrackKind::Instants, Owner::Thread(thread.id), "Git data");
        let track = *thread.notes.get_or_insert_with(add_track);
        model.tracks[track].lane_mut().push(row);
    }

    /// Closes what is open. `killed_at` counts only if the process has not said that it leaves.
    pub fn end(&mut self, model: &mut Model, tree: &mut ProcessTree, killed_at: TimeNs) {
        if std::mem::replace(&mut self.has_ended, true) {
            return;
        }
        let time = if self.is_leaving { self.now } else { killed_at.max(self.now) };
        self.children.abandon(model, tree, time);
        for thread in self.threads.values_mut() {
            thread.spans.abandon_regions(model, 1, time);
            let is_main = thread.id == self.main_thread;
            let life = match is_main && self.is_leaving {
                true => thread.spans.leave(model, Some(time), None),
                false => thread.spans.abandon(model, time),
            };
            if let Some(life) = life.filter(|_| is_main) {
                tree.end(model, self.node, life);
            }
        }
    }

    fn read_in_thread(
        &mut self,
        model: &mut Model,
        event: &Trace2Event<'_>,
        stamp: Option<TimeNs>,
    ) -> (TimeNs, ThreadId) {
        let time = stamp.unwrap_or(self.now);
        if !self.threads.contains_key(&*event.thread) {
            // Git tells no thread's id, so the kernel's thread cannot be found.
            let id = model.add_thread(model.tasks[self.main_thread].process, 0, &event.thread);
            self.threads
                .insert(event.thread.to_string(), GitThread::new(model, id, &event.thread, time));
        }
        let thread = self.threads.get_mut(&*event.thread).expect("it was just made");
        let spans = &mut thread.spans;
        let nesting = event.integer("nesting").map(|nesting| nesting.max(1) as u64);
        let (open, length_ns) = (spans.nesting().unwrap_or(0), event.duration_ns("t_rel"));
        let enter = |spans: &mut ThreadSpans, model: &mut Model, nesting, time| {
            let category = event.text("category").unwrap_or_default();
            let label =
                model.label(LabelKind::Region, category, event.text("label").unwrap_or(category));
            spans.enter(model, nesting, time, label, event.pick(&["msg"]));
        };
        match &*event.kind {
            "region_enter" => {
                let nesting = nesting.unwrap_or(open + 1);
                spans.abandon_regions(model, nesting, time);
                enter(spans, model, nesting, time);
            }
            "region_leave" => {
                let nesting = nesting.unwrap_or(open.max(1));
                spans.abandon_regions(model, nesting + 1, time);
                // A daemon leaves regions that were counted as its parent's.
                if spans.nesting() != Some(nesting) && self.detached_at.is_none() {
                    let length_ns = length_ns.filter(|_| stamp.is_some()).unwrap_or(0);
                    let start = clamp_time(time - length_ns);
                    note_unmatched(model, event, "region_enter", time);
                    // It may have begun before the log did, but not before spans that have ended.
                    if !self.has_started || spans.floor() <= start {
                        enter(spans, model, nesting, start);
                    }
                }
                if spans.nesting() == Some(nesting) {
                    spans.leave(model, stamp, length_ns);
                }
            }
            "thread_exit" if thread.id != self.main_thread => {
                spans.abandon_regions(model, 1, time);
                spans.leave(model, stamp, length_ns);
            }
            "data" | "data_json" => spans.attach(event.data()),
            _ => {}
        }
        (stamp.unwrap_or(time.max(spans.floor())), thread.id)
    }

    fn describe(&mut self, fields: Fields) {
        if let Some(main) = self.threads.get_mut(MAIN_THREAD) {
            main.spans.attach_to_life(fields);
        }
    }

    /// Shows its name and its start, as far as they are known by now.
    fn restate(&mut self, model: &mut Model, tree: &mut ProcessTree) {
        let suffix = if self.detached_at.is_some() { " (detached)" } else { "" };
        let label = life_label(model, &format!("{}{suffix}", self.name));
        let process = model.tasks[self.main_thread].process;
        model.tasks[process].name = model.labels[label].name;
        let (start, main) =
            (self.detached_at.unwrap_or(self.origin), self.threads.get_mut(MAIN_THREAD));
        if let Some(row) = main.and_then(|main| main.spans.restate_life(model, start, label)) {
            tree.restate(model, self.node, row);
        }
    }
}

impl GitThread {
    fn new(model: &mut Model, id: ThreadId, name: &str, time: TimeNs) -> Self {
        let track = model.add_track(TrackKind::Spans, Owner::Thread(id), REGIONS_TRACK);
        let data_label = model.label(LabelKind::Event, "trace2", "data");
        let mut spans =
            ThreadSpans::new(track, data_label, model.tasks[id].born.unwrap_or(-TIME_LIMIT_NS));
        let label = life_label(model, name);
        spans.enter(model, 0, time, label, Fields::new());
        Self { id, spans, notes: None }
    }
}

fn note_unmatched(model: &mut Model, end: &Trace2Event<'_>, beginning: &str, time: TimeNs) {
    let message = format!("a Trace2 `{}` has no `{beginning}` before it", end.kind);
    model.diagnostics.add(DiagnosticKind::Skipped, 1, Some(TimeRange::new(time, time)), &message);
}

fn life_label(model: &mut Model, name: &str) -> LabelId {
    model.label(LabelKind::Process, "git", name)
}

fn renamed(event: &Trace2Event<'_>, field: &str, name: &str) -> Fields {
    event.get(field).map(|value| (name.to_owned(), value.clone())).into_iter().collect()
}
