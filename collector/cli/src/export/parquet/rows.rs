//! The tables' columns, and their rows from the model.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::io::Write;

use parquet::errors::Result;
use ringscope_analysis::late::{self, LongSleep, LongSleeps};
use ringscope_analysis::report::{self, Filter};
use ringscope_export::{fields, rows_within};
use ringscope_model::store::{Class, Row};
use ringscope_model::{
    LabelKind, Left, Measure, Model, Owner, SourceId, StackId, ThreadState, Track, TrackKind, Unit,
    WaitReason, Waker,
};

use super::table::Type::{Flag, Float, Integer, Text};
use super::table::{Cell, Type};

type Table<'a> = super::table::Table<&'a mut (dyn Write + Send + 'a)>;
type Columns = &'static [(&'static str, Type)];

pub struct Layout {
    pub name: &'static str,
    pub columns: &'static [Columns],
    pub fill: fn(&Rows<'_>, &mut Table<'_>) -> Result<()>,
}

const MAX_INCIDENTS: usize = 1000;

const SOURCE: Columns = &[("host", Text), ("recording", Text)];
const OWNER: Columns = &[("pid", Integer), ("process", Text), ("tid", Integer), ("thread", Text)];
const RANGE: Columns = &[("start_ns", Integer), ("duration_ns", Integer)];

#[rustfmt::skip]
pub const TABLES: &[Layout] = &[
    Layout { name: "recordings", fill: recordings, columns: &[SOURCE, RANGE, &[
        ("wall_origin_ns", Integer), ("file", Text), ("kernel", Text), ("command", Text),
        ("lost", Integer), ("complete", Flag), ("id", Text),
    ]] },
    Layout { name: "sched", fill: sched, columns: &[SOURCE, OWNER, RANGE, &[
        ("state", Text), ("cpu", Integer), ("priority", Integer), ("ended_by", Text),
        ("is_delay", Flag), ("waker_tid", Integer), ("waker", Text),
    ]] },
    Layout { name: "waits", fill: waits, columns: &[SOURCE, OWNER, RANGE, &[
        ("reason", Text), ("syscall", Text), ("resource", Text), ("result", Integer),
        ("waker_tid", Integer), ("stack", Integer), ("waker_stack", Integer),
    ]] },
    Layout { name: "incidents", fill: incidents, columns: &[SOURCE, OWNER, RANGE, &[
        ("kind", Text), ("expected_ns", Integer), ("pattern", Integer), ("reason", Text),
        ("resource", Text), ("holder_tid", Integer), ("holder", Text), ("text", Text),
    ]] },
    Layout { name: "spans", fill: spans, columns: &[SOURCE, OWNER, RANGE, &[
        ("cpu", Integer), ("track", Text), ("depth", Integer), ("kind", Text), ("category", Text),
        ("name", Text), ("is_instant", Flag), ("is_unclosed", Flag), ("args", Text),
    ]] },
    Layout { name: "samples", fill: samples, columns: &[SOURCE, OWNER, &[
        ("time_ns", Integer), ("event", Text), ("stack", Integer), ("samples", Integer),
        ("weight", Integer),
    ]] },
    Layout { name: "stacks", fill: stacks, columns: &[SOURCE, &[
        ("stack", Integer), ("depth", Integer), ("function", Text), ("module", Text),
        ("file", Text), ("line", Integer), ("is_inlined", Flag),
    ]] },
    Layout { name: "counters", fill: counters, columns: &[SOURCE, OWNER, &[
        ("time_ns", Integer), ("cpu", Integer), ("name", Text), ("value", Float), ("unit", Text),
        ("is_cumulative", Flag),
    ]] },
    Layout { name: "totals", fill: totals, columns: &[SOURCE, &[
        ("pid", Integer), ("category", Text), ("name", Text), ("total", Integer),
        ("intervals", Integer), ("real_total", Float),
    ]] },
];

macro_rules! cells {
    ($($value:expr),* $(,)?) => { [$(Cell::from($value)),*] };
}

pub struct Rows<'a> {
    pub model: &'a Model,
    pub filter: &'a Filter,
    pub keys: &'a BTreeMap<SourceId, String>,
}

/// The `recording` column. Times and stack numbers hold within one export only, and files on many
/// hosts have one name, so each key has a random part.
pub fn new_keys(model: &Model) -> BTreeMap<SourceId, String> {
    let random = RandomState::new();
    let keys = model.sources.iter().map(|(id, source)| {
        let name = source.files.first().map_or("", String::as_str);
        (id, format!("{name}#{:016x}", random.hash_one(id)))
    });
    keys.collect()
}

fn recordings(rows: &Rows<'_>, table: &mut Table<'_>) -> Result<()> {
    let (model, window) = (rows.model, rows.filter.window(rows.model));
    let wall_origin_ns =
        model.clock.wall_offset_ns().map(|it| it.saturating_add(model.range().start));
    for (id, source) in model.sources.iter() {
        let (file, command) = (source.files.first(), source.command_line.join(" "));
        let kernel = source.host.as_ref().map(|host| &*host.kernel);
        table.row(&[
            &rows.source(id),
            &cells![window.start - model.range().start, window.len_ns(), wall_origin_ns],
            &cells![file.map(String::as_str), kernel, &*command, source.lost, !source.is_broken],
            &cells![Some(&*source.id).filter(|id| !id.is_empty())],
        ])?;
    }
    Ok(())
}

fn sched(rows: &Rows<'_>, table: &mut Table<'_>) -> Result<()> {
    let model = rows.model;
    let cpu_number = |cpu| model.cpus[cpu].number;
    rows.each(
        |kind| kind == TrackKind::ThreadStates,
        |_, owner, _, row| {
            let (state, rest) = match ThreadState::from_row(row) {
                ThreadState::Running { cpu, priority, left } => {
                    let ended_by =
                        left.map(|it| if it == Left::Preempted { "preemption" } else { "itself" });
                    let priority = priority.map(i64::from);
                    ("running", cells![cpu_number(cpu), priority, ended_by, false, "", ""])
                }
                ThreadState::Waiting { cpu, reason, is_whole } => {
                    let (waker_tid, waker) = match reason {
                        WaitReason::Woken(Some(Waker::Thread(waker))) => {
                            (Some(model.tasks[waker].tid), model.thread_name(waker))
                        }
                        WaitReason::Woken(Some(Waker::Interrupt { label, .. })) => {
                            (None, model.label_name(label))
                        }
                        _ => (None, ""),
                    };
                    let state =
                        if reason == WaitReason::Preempted { "preempted" } else { "runnable" };
                    (state, cells![cpu.map(cpu_number), "", "", is_whole, waker_tid, waker])
                }
                ThreadState::Sleeping => ("sleeping", cells!["", "", "", false, "", ""]),
                ThreadState::Uninterruptible => {
                    ("uninterruptible", cells!["", "", "", false, "", ""])
                }
                _ => return Ok(()),
            };
            table.row(&[owner, &cells![rows.start_ns(row), row.len_ns(), state], &rest])
        },
    )
}

fn waits(rows: &Rows<'_>, table: &mut Table<'_>) -> Result<()> {
    let known = |stack: StackId| Some(stack.0).filter(|_| stack != StackId::EMPTY);
    rows.each_long_sleep(|_, owner, row, sleep| {
        let waker_tid = sleep.waker.map(|waker| rows.model.tasks[waker].tid);
        let stacks = sleep.wait.details;
        table.row(&[
            owner,
            &cells![rows.start_ns(row), row.len_ns(), sleep.reason, sleep.syscall, sleep.resource],
            &cells![sleep.wait.result, waker_tid, known(stacks.stack), known(stacks.waker_stack)],
        ])
    })
}

fn incidents(rows: &Rows<'_>, table: &mut Table<'_>) -> Result<()> {
    let options = late::Options { max_incidents: MAX_INCIDENTS, ..Default::default() };
    for incident in late::report(rows.model, rows.filter, &options).incidents {
        let (kind, top) = (serde_json::json!(incident.kind), incident.causes.first());
        let holder = top.and_then(|top| top.holder.as_ref());
        let (holder_tid, holder) = holder.map(|it| (it.tid, &*it.name)).unzip();
        let (reason, resource) =
            top.map_or((None, None), |it| (it.reason.as_deref(), it.resource.as_deref()));
        let pattern = incident.pattern.map(|index| index as u64);
        table.row(&[
            &rows.owner(Owner::Thread(incident.thread)),
            &cells![incident.start_ns, incident.duration_ns, kind.as_str(), incident.expected_ns],
            &cells![pattern, reason, resource, holder_tid, holder, &*incident.text],
        ])?;
    }
    Ok(())
}

fn spans(rows: &Rows<'_>, table: &mut Table<'_>) -> Result<()> {
    let model = rows.model;
    let is_wanted = |kind| matches!(kind, TrackKind::Spans | TrackKind::Instants);
    rows.each(is_wanted, |track, owner, depth, row| {
        let Some(label) = row.label().map(|label| model.labels[label]) else { return Ok(()) };
        let fields = Some(fields(model, row)).filter(|fields| !fields.is_empty());
        let args = fields.map(|fields| serde_json::Value::from(fields).to_string());
        let [track_name, category, name] =
            [track.name, label.category, label.name].map(|it| &model.strings[it]);
        table.row(&[
            owner,
            &cells![rows.start_ns(row), row.len_ns(), rows.cpu(track), track_name, depth],
            &cells![kind_name(label.kind), category, name, track.kind == TrackKind::Instants],
            &cells![row.class == Class::Unclosed, args.as_deref()],
        ])
    })
}

fn kind_name(kind: LabelKind) -> &'static str {
    match kind {
        LabelKind::Region => "region",
        LabelKind::Function => "function",
        LabelKind::Process => "process",
        LabelKind::Syscall => "syscall",
        LabelKind::HardIrq => "irq",
        LabelKind::SoftIrq => "softirq",
        LabelKind::Mark => "mark",
        _ => "event",
    }
}

fn samples(rows: &Rows<'_>, table: &mut Table<'_>) -> Result<()> {
    let (model, filter) = (rows.model, rows.filter);
    for &(event, thread, track) in
        model.samples.tracks().iter().filter(|it| filter.allows_thread(model, it.1))
    {
        let (event, owner) = (model.samples.events()[event], rows.owner(Owner::Thread(thread)));
        for row in model.tracks[track].lane().rows(filter.search_range(model)) {
            let (samples, weight) = match event.measure {
                Measure::Samples => (row.aux, None),
                Measure::OffCpu => (1, None),
                _ => (1, Some(row.aux)),
            };
            let name = &model.strings[event.name];
            table.row(&[
                &owner,
                &cells![rows.start_ns(&row), name, row.stack().0, samples, weight],
            ])?;
        }
    }
    Ok(())
}

fn stacks(rows: &Rows<'_>, table: &mut Table<'_>) -> Result<()> {
    let model = rows.model;
    let mut used: BTreeSet<(SourceId, StackId)> = BTreeSet::new();
    rows.each(
        |kind| kind == TrackKind::Samples,
        |track, _, _, row| {
            used.insert((rows.source_of(track.owner), row.stack()));
            Ok(())
        },
    )?;
    rows.each_long_sleep(|track, _, _, sleep| {
        let stacks = [sleep.wait.details.stack, sleep.wait.details.waker_stack];
        used.extend(stacks.map(|stack| (rows.source_of(track.owner), stack)));
        Ok(())
    })?;
    for (source, stack) in used {
        for (frame, depth) in model.stacks.walk(stack).zip(0u32..) {
            let (function, module) =
                (model.function_name(frame.function), model.function_module(frame.function));
            let (file, line) =
                (&model.strings[frame.file], Some(frame.line).filter(|&line| line != 0));
            let is_inlined = frame.inlined_into.is_some();
            table.row(&[
                &rows.source(source),
                &cells![stack.0, depth, function, module, file, line, is_inlined],
            ])?;
        }
    }
    Ok(())
}

fn counters(rows: &Rows<'_>, table: &mut Table<'_>) -> Result<()> {
    rows.each(
        |kind| matches!(kind, TrackKind::Counter { .. }),
        |track, owner, _, row| {
            let TrackKind::Counter { unit, cumulative } = track.kind else { return Ok(()) };
            let unit = match unit {
                Unit::Nanoseconds => "ns",
                Unit::Bytes => "bytes",
                Unit::Percent => "%",
                _ => "",
            };
            let (name, value) = (&rows.model.strings[track.name], Cell::Float(row.number()));
            table.row(&[
                owner,
                &cells![rows.start_ns(row), rows.cpu(track), name, value, unit, cumulative],
            ])
        },
    )
}

/// A total names only its pid, which finds its source.
fn totals(rows: &Rows<'_>, table: &mut Table<'_>) -> Result<()> {
    let report = report::counters(&rows.model.totals, rows.filter);
    let sources: std::collections::HashMap<_, _> = rows
        .model
        .tasks
        .processes()
        .values()
        .map(|process| (process.pid, process.source))
        .collect();
    let counters = report
        .counters
        .iter()
        .map(|it| (it.pid, &it.category, &it.name, it.total.to_parts(), None));
    let timers = report
        .timers
        .iter()
        .map(|it| (it.pid, &it.category, &it.name, (it.total_ns, None), Some(it.intervals)));
    for (pid, category, name, (total, real_total), intervals) in counters.chain(timers) {
        let source = rows.source(sources.get(&pid).copied().unwrap_or_default());
        let pid = Some(pid).filter(|&pid| pid != 0);
        table.row(&[
            &source,
            &cells![pid, &**category, &**name, total, intervals, real_total.map(Cell::Float)],
        ])?;
    }
    Ok(())
}

impl<'a> Rows<'a> {
    /// Calls `visit` with each selected row of the wanted tracks, its owner's cells and its depth.
    fn each(
        &self,
        is_wanted: impl Fn(TrackKind) -> bool,
        mut visit: impl FnMut(&Track, &[Cell<'_>], u32, &Row) -> Result<()>,
    ) -> Result<()> {
        let Self { model, filter, .. } = *self;
        let tracks = model.tracks.values();
        for track in tracks.filter(|it| is_wanted(it.kind) && filter.allows_owner(model, it.owner))
        {
            let owner = self.owner(track.owner);
            for (lane, depth) in track.lanes().iter().zip(0..) {
                let mut rows = rows_within(model, filter, track.kind, lane);
                rows.try_for_each(|row| visit(track, &owner, depth, &row))?;
            }
        }
        Ok(())
    }

    fn each_long_sleep(
        &self,
        mut visit: impl FnMut(&Track, &[Cell<'_>], &Row, LongSleep<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut sleeps = LongSleeps::new(self.model);
        self.each(
            |kind| kind == TrackKind::ThreadStates,
            |track, owner, _, row| {
                let Owner::Thread(thread) = track.owner else { return Ok(()) };
                sleeps.of(thread, row).map_or(Ok(()), |sleep| visit(track, owner, row, sleep))
            },
        )
    }

    /// The cells of [`SOURCE`].
    fn source(&self, id: SourceId) -> [Cell<'a>; 2] {
        let host = self.model.sources[id].host.as_ref();
        cells![host.map(|host| &*host.name), &*self.keys[&id]]
    }

    /// The cells of [`SOURCE`] and [`OWNER`].
    fn owner(&self, owner: Owner) -> [Cell<'a>; 6] {
        let model = self.model;
        let (process, thread) = match owner {
            Owner::Thread(id) => (Some(model.tasks.process_of(id)), Some(&model.tasks[id])),
            Owner::Process(id) => (Some(&model.tasks[id]), None),
            Owner::Machine(_) | Owner::Cpu(_) => (None, None),
        };
        let (pid, process) = process.map(|it| (it.pid, &model.strings[it.name])).unzip();
        let (tid, thread) = thread.map(|it| (it.tid, &model.strings[it.name])).unzip();
        let [host, recording] = self.source(self.source_of(owner));
        cells![host, recording, pid, process, tid, thread]
    }

    fn source_of(&self, owner: Owner) -> SourceId {
        match owner {
            Owner::Machine(source) => source,
            Owner::Cpu(cpu) => self.model.cpus[cpu].source,
            Owner::Process(process) => self.model.tasks[process].source,
            Owner::Thread(thread) => self.model.tasks.process_of(thread).source,
        }
    }

    fn cpu(&self, track: &Track) -> Option<u32> {
        if let Owner::Cpu(cpu) = track.owner { Some(self.model.cpus[cpu].number) } else { None }
    }

    fn start_ns(&self, row: &Row) -> i64 {
        row.start - self.model.range().start
    }
}
