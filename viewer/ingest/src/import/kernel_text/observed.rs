//! Text does not say how it was recorded. This gathers what its lines show of that.

use std::collections::{BTreeMap, BTreeSet};

use ringscope_model::LabelId;
use rustc_hash::FxHashMap;

use crate::kernel::{Action, Coverage, Switches, TaskScope};

/// A CPU that is given a task and has no event for this long afterwards was not recorded.
const SILENCE_NS: i64 = 10_000_000;

/// Fewer switches than this from a task that was not seen to arrive prove no filter.
const MIN_BREAKS: u64 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Printer {
    Ftrace,
    /// Names and ids on a line are those at its time, and it may have recorded only some tasks.
    Perf,
}

#[derive(Default)]
pub struct Observed {
    /// As a header gives it, where every recorded CPU is sure to have events.
    pub cpu_count: usize,
    /// Each CPU's buffer may have dropped its oldest events.
    pub has_wrapped: bool,
    pub(super) first_ns: Option<i64>,
    last_ns: i64,
    cpus: FxHashMap<Option<u32>, CpuLines>,
    /// When a task was first sent to each CPU.
    destinations: BTreeMap<u32, i64>,
    /// Tracepoints with their systems, which the coverage does not have yet.
    pub(super) new_events: Vec<(String, LabelId)>,
    pub(super) switch_records: Option<TaskScope>,
    /// Switches from the task that the CPU's last one was to, and the others.
    chained: u64,
    broken: u64,
    has_left_idle: bool,
    has_moved_task: bool,
}

#[derive(Default)]
struct CpuLines {
    last_ns: i64,
    running: Option<u32>,
}

impl Observed {
    pub(super) fn note(&mut self, time_ns: i64, cpu: Option<u32>, action: &Action) {
        self.first_ns = Some(self.first_ns.map_or(time_ns, |first| first.min(time_ns)));
        self.last_ns = self.last_ns.max(time_ns);
        let lines = self.cpus.entry(cpu).or_default();
        lines.last_ns = lines.last_ns.max(time_ns);
        match *action {
            Action::Switch { prev, next, .. } => {
                self.has_left_idle |= prev.kernel_tid == 0;
                self.has_moved_task |= next.name().starts_with(b"migration/");
                match lines.running.replace(next.kernel_tid) {
                    Some(tid) if tid == prev.kernel_tid => self.chained += 1,
                    Some(_) => self.broken += 1,
                    None => {}
                }
            }
            Action::Wakeup { cpu: Some(to), .. } | Action::Migrate { to, .. } => {
                self.destinations.entry(to).or_insert(time_ns);
            }
            _ => {}
        }
    }

    /// Events of `cpu` are missing from here on. Returns the time of its last line.
    pub(super) fn note_loss(&mut self, cpu: Option<u32>) -> Option<i64> {
        let lines = self.cpus.get_mut(&cpu)?;
        lines.running = None;
        Some(lines.last_ns)
    }

    pub(super) fn cpus(&self) -> BTreeSet<u32> {
        self.cpus.keys().flatten().copied().collect()
    }

    /// Takes each kind of event that was seen so far to be recorded.
    pub(super) fn add_to(&mut self, coverage: &mut Coverage, printer: Printer) {
        // Where whole CPUs were recorded, nearly each switch follows from the one before.
        let is_chained = self.broken * 100 < self.chained;
        let all_tasks = printer == Printer::Ftrace || self.has_left_idle || is_chained;
        for (name, label) in self.new_events.drain(..) {
            coverage.add_event(&name, label, TaskScope::new(all_tasks, false));
        }
        if let Some(scope) = self.switch_records {
            coverage.add_switch_records(scope);
        }
        coverage.omits_switches =
            printer == Printer::Ftrace && self.broken >= MIN_BREAKS.max(self.chained / 10);
        if coverage.switches() == Switches::All {
            let cpus = self.cpus();
            let is_silent = |(cpu, since_ns): (&u32, &i64)| {
                !cpus.contains(cpu) && self.last_ns.saturating_sub(*since_ns) >= SILENCE_NS
            };
            let has_others =
                self.destinations.iter().any(is_silent) || self.has_moved_task && cpus.len() == 1;
            let cpu_count = self.cpu_count.max(cpus.len() + usize::from(has_others));
            coverage.set_cpus(cpus, cpu_count);
        }
    }
}
