//! The target's processes: what each ran, what it took, and which of them the command waited for.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ringscope_model::format::{self, counted, duration};
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{Id, Model, ProcessChangeKind, ProcessId, ThreadId, naming};
use serde::Serialize;

use super::kind::{Report, ReportKind};
use super::request::Request;
use crate::filter::Filter;
use crate::process_path::{ProcessRun, critical_path};
use crate::table::ColumnType::{Bar, Count, Duration, Id as Pid, Name, Number, Share, Text, Time};
use crate::table::{Layout, Link, Table};

pub const KIND: ReportKind = ReportKind::new(
    "processes",
    "Each process's command, wall and CPU time, and the critical path of a build",
    |model, request| Ok(Box::new(processes(model, &request.filter))),
);

/// How many stretches of time get their parallelism.
const STRETCHES: usize = 10;
/// Rows that a terminal shows of the tree, and of the other tables.
const MAX_SHOWN_PROCESSES: usize = 25;
const MAX_SHOWN: usize = 10;
/// A smaller part of the critical path gets no row of its own.
const MIN_PATH_SHARE: f64 = 0.005;

#[derive(Serialize)]
struct ProcessesReport {
    /// Each before its children, and those in the order of their starts.
    processes: Vec<ProcessStats>,
    /// From the first start to the last end, and the CPU time of all.
    wall_ns: i64,
    cpu_ns: i64,
    parallelism: Vec<Stretch>,
    /// By CPU time.
    programs: Vec<ProgramStats>,
}

#[derive(Serialize)]
struct ProcessStats {
    pid: u32,
    parent_pid: Option<u32>,
    /// As the kernel has it.
    name: String,
    /// What it does, such as `cc1 parser.c`.
    label: String,
    argv: Vec<String>,
    titles: Vec<Title>,
    exit_code: Option<i32>,
    start_ns: i64,
    duration_ns: i64,
    /// `None` without its threads' states, as in an export of other threads.
    cpu_ns: Option<i64>,
    critical_ns: i64,
    depth: u32,
    #[serde(skip)]
    link: Option<Link>,
    #[serde(skip)]
    parent: Option<usize>,
}

#[derive(Serialize)]
struct Title {
    start_ns: i64,
    text: String,
}

#[derive(Serialize)]
struct Stretch {
    start_ns: i64,
    duration_ns: i64,
    /// How many CPUs the processes used, on average.
    cpus: f64,
    /// The label of the one that used most.
    busiest: Option<String>,
}

#[derive(Default, Serialize)]
struct ProgramStats {
    name: String,
    count: u64,
    cpu_ns: i64,
    critical_ns: i64,
}

fn processes(model: &Model, filter: &Filter) -> ProcessesReport {
    let runs = runs(model, filter);
    let mut roots: Vec<usize> =
        (0..runs.len()).filter(|&index| runs[index].parent.is_none()).collect();
    let mut critical_ns = vec![0; runs.len()];
    // A server that runs on waits for none of its workers.
    let is_command = |run: &ProcessRun| {
        launch_time(model, run.process, &run.threads).is_some()
            || run.threads.iter().all(|&it| model.tasks[it].died.is_some())
    };
    if roots.len() == 1 && is_command(&runs[roots[0]]) {
        for (index, step) in critical_path(model, &runs, roots[0]) {
            critical_ns[index] += step.len_ns();
        }
    }
    roots.sort_by_key(|&index| Reverse((runs[index].life.start, index)));
    let mut pending: Vec<(usize, Option<usize>)> =
        roots.into_iter().map(|root| (root, None)).collect();
    let mut processes: Vec<ProcessStats> = Vec::new();
    while let Some((index, parent)) = pending.pop() {
        let depth = parent.map_or(0, |parent| processes[parent].depth + 1);
        pending
            .extend(runs[index].children.iter().rev().map(|&child| (child, Some(processes.len()))));
        processes.push(ProcessStats {
            critical_ns: critical_ns[index],
            depth,
            parent,
            ..stats(model, &runs[index])
        });
    }
    let mut programs = BTreeMap::<&str, ProgramStats>::new();
    for process in &processes {
        let program = programs.entry(&process.name).or_default();
        program.count += 1;
        program.cpu_ns = program.cpu_ns.saturating_add(process.cpu_ns.unwrap_or(0));
        program.critical_ns += process.critical_ns;
    }
    let mut programs: Vec<_> = programs
        .into_iter()
        .map(|(name, it)| ProgramStats { name: name.to_owned(), ..it })
        .collect();
    programs.sort_by_key(|it| Reverse(it.cpu_ns));
    let whole = runs.iter().map(|run| run.life).reduce(TimeRange::hull).unwrap_or_default();
    let cpu_ns = programs.iter().map(|it| it.cpu_ns).fold(0, i64::saturating_add);
    ProcessesReport {
        processes,
        wall_ns: whole.len_ns(),
        cpu_ns,
        parallelism: parallelism(model, &runs, whole),
        programs,
    }
}

/// The `exec` of the recorded command, which is forked before the recording starts.
fn launch_time(model: &Model, process: ProcessId, threads: &[ThreadId]) -> Option<TimeNs> {
    let first = model.tasks[process]
        .command_lines
        .first()
        .filter(|line| line.since > model.range().start)?;
    threads.iter().any(|&thread| model.tasks[thread].born.is_none()).then_some(first.since)
}

/// Those of the target, unless the filter names others. A process that it names brings its descendants.
fn runs(model: &Model, filter: &Filter) -> Vec<ProcessRun> {
    let (window, all) = (filter.window(model), model.tasks.processes());
    let has_target = all.values().any(|it| it.is_target);
    let has_lines = all.values().any(|it| !it.command_lines.is_empty());
    let (mut runs, mut indexes) = (Vec::<ProcessRun>::new(), vec![None; all.len()]);
    for ((id, process), threads) in all.iter().zip(model.tasks.threads_by_process()) {
        let parent: Option<usize> = process.parent.and_then(|parent| indexes[parent.index()]);
        let is_meant = match filter.narrows_tasks() {
            true => {
                parent.is_some()
                    || threads.iter().any(|&thread| filter.allows_thread(model, thread))
            }
            false if has_target => process.is_target,
            // The kernel's threads have no command line.
            false => {
                !process.is_recorder
                    && process.pid != 0
                    && !(has_lines && process.command_lines.is_empty())
            }
        };
        let since = launch_time(model, id, &threads).unwrap_or(window.start);
        let window = TimeRange::new(since, window.end).clip(window);
        if let Some(life) = model.tasks.life_of(&threads, window).filter(|_| is_meant) {
            let index = runs.len();
            indexes[id.index()] = Some(index);
            parent.into_iter().for_each(|parent| runs[parent].children.push(index));
            runs.push(ProcessRun { process: id, threads, life, parent, children: Vec::new() });
        }
    }
    runs
}

fn stats(model: &Model, run: &ProcessRun) -> ProcessStats {
    let (process, origin) = (&model.tasks[run.process], model.range().start);
    let titles = process.command_lines.iter().filter(|line| line.kind == ProcessChangeKind::Titled);
    let titles = titles.map(|it| Title {
        start_ns: it.since - origin,
        text: Vec::from_iter(it.arguments()).join(" "),
    });
    let track = run.threads.iter().find_map(|&thread| model.tasks[thread].states);
    ProcessStats {
        pid: process.pid,
        parent_pid: process.parent.map(|parent| model.tasks[parent].pid),
        name: model.strings[process.name].to_owned(),
        label: naming::process_name(model, run.process),
        argv: process
            .command_line()
            .iter()
            .flat_map(|line| line.arguments())
            .map(str::to_owned)
            .collect(),
        titles: titles.collect(),
        exit_code: process.exit_code(),
        start_ns: run.life.start - origin,
        duration_ns: run.life.len_ns(),
        cpu_ns: track.map(|_| run.cpu_ns(model, run.life)),
        critical_ns: 0,
        depth: 0,
        link: track.map(|track| Link { track, range: Some(run.life) }),
        parent: None,
    }
}

fn parallelism(model: &Model, runs: &[ProcessRun], whole: TimeRange) -> Vec<Stretch> {
    let edge = |index: usize| {
        whole.start + (i128::from(whole.len_ns()) * index as i128 / STRETCHES as i128) as i64
    };
    let stretch = |range: TimeRange| {
        let used = runs
            .iter()
            .filter(|run| !run.life.clip(range).is_empty())
            .map(|run| (run.cpu_ns(model, range), run.process));
        let used: Vec<_> = used.collect();
        let busiest = used.iter().filter(|(ns, _)| *ns > 0).max();
        Stretch {
            start_ns: range.start - model.range().start,
            duration_ns: range.len_ns(),
            cpus: used.iter().map(|&(ns, _)| ns as f64).sum::<f64>() / range.len_ns() as f64,
            busiest: busiest.map(|&(_, process)| naming::process_name(model, process)),
        }
    };
    let ranges = (0..STRETCHES).map(|index| TimeRange::new(edge(index), edge(index + 1)));
    ranges.filter(|range| !range.is_empty()).map(stretch).collect()
}

impl Report for ProcessesReport {
    fn layout(&self, model: &Model, _: &Request) -> Layout {
        let mut layout = Layout::default();
        if !self.processes.is_empty() {
            let count = self.processes.len() as u64;
            layout.line(format!(
                "{} {} used {} of CPU time in {}: {:.1} of {} on average.",
                format::count(count),
                if count == 1 { "process" } else { "processes" },
                duration(self.cpu_ns),
                duration(self.wall_ns),
                self.cpu_ns as f64 / self.wall_ns.max(1) as f64,
                counted(model.cpus.len() as u64, "CPU"),
            ));
        }
        layout.gap().table(self.tree_table()).gap();
        if self.processes.len() > 1 {
            layout.table(self.path_table()).gap().table(self.programs_table()).gap();
            layout.table(self.parallelism_table(model.cpus.len()));
        }
        layout
    }
}

impl ProcessesReport {
    /// A terminal shows those that weigh most, with their ancestors.
    fn tree_table(&self) -> Table {
        let all = &self.processes;
        let mut order: Vec<usize> = (0..all.len()).collect();
        order.sort_by_key(|&index| {
            Reverse(all[index].cpu_ns.unwrap_or(0).saturating_add(all[index].critical_ns))
        });
        let (mut is_shown, mut shown) = (vec![false; all.len()], 0);
        for index in order {
            let mut next = Some(index).filter(|_| shown < MAX_SHOWN_PROCESSES);
            while let Some(index) = next.filter(|&index| !is_shown[index]) {
                (is_shown[index], shown, next) = (true, shown + 1, all[index].parent);
            }
        }
        let omitted = format::count((all.len() - shown) as u64);
        Table::of("Processes", all.iter().zip(is_shown))
            .column("Process", Name, |(it, _)| &it.label)
            .column("PID", Pid, |(it, _)| it.pid)
            .column("Start", Time, |(it, _)| it.start_ns)
            .column("Wall", Duration, |(it, _)| it.duration_ns)
            .column("CPU", Duration, |(it, _)| it.cpu_ns)
            .column("Critical", Duration, |(it, _)| (it.critical_ns > 0).then_some(it.critical_ns))
            .column("Exit", Pid, |(it, _)| it.exit_code.map(i64::from))
            .extra_column("Command line", Text, |(it, _)| it.argv.join(" "))
            .tree(|(it, _)| it.depth)
            .extra_rows(|(_, is_shown)| !is_shown)
            .links(|(it, _)| it.link)
            .note(
                (shown < all.len())
                    .then(|| format!("{omitted} more took less time; --csv and --json list all.")),
            )
            .when_empty("No process lived in this part of the recording.")
            .finish()
    }

    fn path_table(&self) -> Table {
        let total_ns: i64 = self.processes.iter().map(|it| it.critical_ns).sum();
        let share = |ns: i64| ns as f64 / total_ns.max(1) as f64;
        let mut steps: Vec<_> =
            self.processes.iter().filter(|it| share(it.critical_ns) >= MIN_PATH_SHARE).collect();
        steps.sort_by_key(|it| Reverse(it.critical_ns));
        steps.truncate(2 * MAX_SHOWN);
        steps.sort_by_key(|it| it.start_ns);
        let rest_ns = total_ns - steps.iter().map(|it| it.critical_ns).sum::<i64>();
        let note = format!(
            "Other processes make up the remaining {} of the critical path.",
            duration(rest_ns)
        );
        Table::of("Critical path", steps)
            .column("Start", Time, |it| it.start_ns)
            .column("Critical", Duration, |it| it.critical_ns)
            .column("Share", Share, |it| share(it.critical_ns))
            .column("On the critical path", Name, |it| &it.label)
            .links(|it| it.link)
            .note((share(rest_ns) >= MIN_PATH_SHARE).then_some(note))
            .finish()
    }

    fn programs_table(&self) -> Table {
        Table::of("Programs", self.programs.iter().enumerate())
            .column("Program", Name, |(_, it)| &it.name)
            .column("Processes", Count, |(_, it)| it.count)
            .column("CPU", Duration, |(_, it)| it.cpu_ns)
            .column("Critical", Duration, |(_, it)| (it.critical_ns > 0).then_some(it.critical_ns))
            .extra_rows(|(index, _)| index >= MAX_SHOWN)
            .finish()
    }

    fn parallelism_table(&self, cpu_count: usize) -> Table {
        Table::of("Parallelism", &self.parallelism)
            .column("From", Time, |it| it.start_ns)
            .column("CPUs busy", Number, |it| (it.cpus * 10.0).round() / 10.0)
            .column("Of all", Bar, |it| (it.cpus / cpu_count.max(1) as f64).min(1.0))
            .column("Busiest", Name, |it| it.busiest.as_ref())
            .finish()
    }
}
