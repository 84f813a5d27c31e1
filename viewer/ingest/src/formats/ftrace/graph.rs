//! The lines of the function_graph tracer, to spans.
//!
//! ```text
//!    20.896568 |   0)    work-180    |               |    vfs_read() {
//!    20.897258 |   0)    work-180    | + 14.136 us   |      read_zero();
//!    20.897275 |   0)    work-180    | ! 705.454 us  |    }
//! ```
//!
//! The time and the task are there only on request. Without a time, calls are laid end to end.

use ringscope_model::time::{TimeNs, clamp_time};
use ringscope_model::{DiagnosticKind, LabelKind, Model, Owner, ThreadId, TrackId, TrackKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::line::parse_task;
use crate::import::decimal;
use crate::import::file::add_lone_thread;
use crate::import::kernel_text::{Columns, KernelText};

const MAX_COLUMNS: usize = 6;

pub(super) struct GraphLine<'a> {
    pub columns: Columns<'a>,
    pub has_time: bool,
    pub len_ns: Option<i64>,
    /// A call, a closing brace or a comment.
    pub body: &'a str,
}

#[derive(Default)]
pub(super) struct Graph {
    /// By CPU: its task's name and id, as the last line about a switch gave them.
    running: FxHashMap<Option<u32>, (String, Option<u32>)>,
    /// By CPU: a stand-in for the idle task, or for a task that is not named.
    unnamed: FxHashMap<Option<u32>, ThreadId>,
    /// Each thread's track, and the newest time on it.
    tracks: FxHashMap<ThreadId, (TrackId, TimeNs)>,
    /// Threads that may have open calls.
    in_calls: FxHashSet<ThreadId>,
    unclosed: u64,
    lacks_times: bool,
}

impl<'a> GraphLine<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let mut parsed =
            Self { columns: Columns::default(), has_time: false, len_ns: None, body: line };
        for _ in 0..MAX_COLUMNS {
            let (column, body) = parsed.body.split_once('|')?;
            parsed.body = body.trim();
            let (cpu, column) = split_cpu(column);
            let columns = &mut parsed.columns;
            columns.cpu = columns.cpu.or(cpu);
            let duration =
                column.strip_suffix("us").map(|it| it.trim_matches(|c: char| !c.is_ascii_digit()));
            if column.is_empty()
                || column.contains("====")
                || duration.is_some() && !is_before_cpu(parsed.body)
            {
                parsed.len_ns = duration.and_then(|it| decimal::scaled(it.as_bytes(), 3));
                return Some(parsed);
            } else if let Some(task) = parse_task(column) {
                (columns.task_name, columns.tid) = (task.task_name, task.tid);
            } else if let Some(time_ns) =
                decimal::ns_from_seconds(column).filter(|_| columns.cpu.is_none())
            {
                (columns.time_ns, parsed.has_time) = (time_ns, true);
            }
        }
        None
    }

    pub fn is_call(&self) -> bool {
        self.body.starts_with('}') || self.call().is_some()
    }

    /// The function, and whether its call also ends on this line.
    fn call(&self) -> Option<(&'a str, bool)> {
        let code = self.body.split("/*").next()?.trim_end();
        let (name, _) = code.split_once('(')?;
        code.ends_with(['{', ';']).then_some((name.split(' ').next()?, code.ends_with(';')))
    }
}

/// Takes `0)` off the front.
fn split_cpu(text: &str) -> (Option<u32>, &str) {
    let numbered =
        text.split_once(')').and_then(|(cpu, rest)| Some((cpu.trim().parse().ok()?, rest)));
    numbered.map_or((None, text.trim()), |(cpu, rest)| (Some(cpu), rest.trim()))
}

/// A column of microseconds before the CPU is the time since the trace began.
fn is_before_cpu(rest: &str) -> bool {
    split_cpu(rest).0.is_some()
}

impl Graph {
    /// Reads `0)  a-1  =>  b-2`. Returns false for any other line.
    pub fn read_switch(&mut self, line: &str) -> bool {
        let (cpu, tasks) = split_cpu(line);
        let next =
            tasks.split_once("=>").and_then(|(_, next)| parse_task(next)).filter(|_| cpu.is_some());
        next.map(|next| self.running.insert(cpu, (next.task_name.to_owned(), next.tid))).is_some()
    }

    pub fn read_call(&mut self, model: &mut Model, text: &mut KernelText, line: &GraphLine<'_>) {
        let (mut columns, cpu) = (line.columns, line.columns.cpu);
        if let Some((name, tid)) = self.running.get(&cpu).filter(|_| columns.tid.is_none()) {
            (columns.task_name, columns.tid) = (name, *tid);
        }
        self.lacks_times |= !line.has_time;
        let (time, thread) = text.locate(model, &columns);
        let thread = thread.unwrap_or_else(|| {
            let source = text.file.source(model);
            let name = format!("CPU {}", cpu.unwrap_or(0));
            *self.unnamed.entry(cpu).or_insert_with(|| add_lone_thread(model, source, &name))
        });
        let add =
            || (model.add_track(TrackKind::Spans, Owner::Thread(thread), "Kernel functions"), time);
        let (track, now) = self.tracks.entry(thread).or_insert_with(add);

        let call = line.call();
        text.count(model, if call.is_some() { "funcgraph_entry" } else { "funcgraph_exit" });
        if let Some((name, _)) = call {
            *now = time.max(*now);
            let label = model.label(LabelKind::Function, "kernel", name);
            model.enter_span(*track, *now, label, None);
            self.in_calls.insert(thread);
        }
        if call.is_none_or(|(_, is_leaf)| is_leaf) {
            // The duration has more digits than the time.
            let start = model.tracks[*track].innermost_open_span().map(|open| open.start);
            let end = start.zip(line.len_ns).map(|(start, len_ns)| start.saturating_add(len_ns));
            *now = clamp_time(end.unwrap_or(time)).max(*now);
            model.tracks[*track].leave(*now);
        }
        model.cover(*now);
    }

    /// Any call that is open may have returned among events that were lost.
    pub fn abandon_calls(&mut self, model: &mut Model) {
        for (track, now) in self.in_calls.drain().filter_map(|it| self.tracks.get(&it)) {
            self.unclosed += model.tracks[*track].abandon_open_spans(*now) as u64;
        }
    }

    pub fn finish(&mut self, model: &mut Model, text: &mut KernelText) {
        self.abandon_calls(model);
        text.file.note(
            model,
            DiagnosticKind::Unclosed,
            self.unclosed,
            "calls do not return within the trace",
        );
        let message =
            "its calls have no times, and are laid end to end; set the option funcgraph-abstime";
        text.file.note(model, DiagnosticKind::Limited, self.lacks_times.into(), message);
    }
}
