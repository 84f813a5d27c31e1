//! What a reader states about how its events were recorded, and so what their absence means.

use std::collections::BTreeSet;

use ringscope_model::{Id, LabelId};
use rustc_hash::FxHashMap;

/// For which tasks an event was recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TaskScope {
    All,
    /// Those that the user asked for.
    Targets,
    /// A filter may have dropped any record.
    Filtered,
}

impl TaskScope {
    pub fn new(all_tasks: bool, is_filtered: bool) -> Self {
        match (all_tasks, is_filtered) {
            (_, true) => Self::Filtered,
            (true, false) => Self::All,
            (false, false) => Self::Targets,
        }
    }
}

/// How much of the switching between tasks can be seen, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Switches {
    #[default]
    None,
    /// `sched_switch` through a filter: any switch may be missing.
    Filtered,
    /// `sched_switch` for some tasks, which shows them leave but not always arrive.
    Departures,
    /// Context-switch records: both directions, for the recorded tasks.
    Records,
    /// `sched_switch` on whole CPUs.
    All,
}

#[derive(Default)]
pub(crate) struct Coverage {
    pub(super) switches: Switches,
    /// Switches are seen whichever task makes them.
    pub(super) has_all_tasks: bool,
    pub(super) has_waking: bool,
    pub(super) has_wakeup: bool,
    pub(super) has_wakeup_new: bool,
    /// `None` if all CPUs were recorded.
    recorded_cpus: Option<BTreeSet<u32>>,
    /// Only the switches from and to some tasks are there, as with ftrace's `set_event_pid`.
    pub omits_switches: bool,
    events: FxHashMap<String, LabelId>,
    /// By label: the event that closes or opens this one's span was recorded too.
    has_partner: Vec<bool>,
}

impl Coverage {
    /// The tracepoint called `system:name` was recorded, and its events have this label.
    pub fn add_event(&mut self, name: &str, label: LabelId, scope: TaskScope) {
        match (name, scope) {
            ("sched:sched_switch", TaskScope::All) => self.add_switches(Switches::All, scope),
            ("sched:sched_switch", TaskScope::Targets) => {
                self.add_switches(Switches::Departures, scope)
            }
            ("sched:sched_switch", _) => self.add_switches(Switches::Filtered, scope),
            ("sched:sched_waking", _) => self.has_waking = true,
            ("sched:sched_wakeup", _) => self.has_wakeup = true,
            ("sched:sched_wakeup_new", _) => self.has_wakeup_new = true,
            _ => {}
        }
        self.events.insert(name.to_owned(), label);
        if let Some(&other) = partner(name).and_then(|partner| self.events.get(&partner)) {
            let len = self.has_partner.len().max(label.max(other).index() + 1);
            self.has_partner.resize(len, false);
            (self.has_partner[label.index()], self.has_partner[other.index()]) = (true, true);
        }
    }

    /// perf's context-switch records were recorded.
    pub fn add_switch_records(&mut self, scope: TaskScope) {
        self.add_switches(Switches::Records, scope);
    }

    fn add_switches(&mut self, switches: Switches, scope: TaskScope) {
        self.switches = self.switches.max(switches);
        self.has_all_tasks |= scope == TaskScope::All;
    }

    /// These CPUs were recorded, on a machine that has at least `cpu_count`.
    pub fn set_cpus(&mut self, recorded: BTreeSet<u32>, cpu_count: usize) {
        self.recorded_cpus = Some(recorded).filter(|cpus| (1..cpu_count).contains(&cpus.len()));
    }

    pub fn switches(&self) -> Switches {
        self.switches
    }

    /// Only the tasks that the user asked for make events.
    pub fn is_per_task(&self) -> bool {
        self.switches > Switches::Filtered && !self.has_all_tasks
    }

    #[inline]
    pub(super) fn lacks_cpu(&self, number: u32) -> bool {
        self.recorded_cpus.as_ref().is_some_and(|cpus| !cpus.contains(&number))
    }

    /// A thread that is seen at one time may run unseen at another.
    #[inline]
    pub(super) fn has_unseen_runs(&self) -> bool {
        self.recorded_cpus.is_some() || self.omits_switches
    }

    #[inline]
    pub(super) fn has_partner(&self, label: Option<LabelId>) -> bool {
        label.is_some_and(|label| self.has_partner.get(label.index()) == Some(&true))
    }

    /// What the user should know before trusting thread states.
    pub(super) fn limitations(&self) -> impl Iterator<Item = &'static str> {
        let of_events = match self.switches {
            Switches::None => None,
            _ if self.omits_switches || self.switches < Switches::Records => Some(
                "sched_switch was recorded for some switches only, so much of each thread's time is unknown; \
                 record it with -a and no filter",
            ),
            _ if self.has_waking || self.has_wakeup => None,
            _ => Some(
                "wakeups were not recorded, so the wait for a CPU after a sleep counts as blocked time; \
                 record sched:sched_waking and sched:sched_wakeup too, which takes root",
            ),
        };
        let of_cpus = "only some CPUs were recorded, so time that a thread may have spent on another is unknown";
        of_events.into_iter().chain(self.recorded_cpus.as_ref().map(|_| of_cpus))
    }
}

/// The other half of a tracepoint that opens or closes a span. Without it, it is an instant.
fn partner(event: &str) -> Option<String> {
    let pairs = [("sys_enter", "sys_exit"), ("_entry", "_exit")];
    let mut swaps = pairs.into_iter().flat_map(|(enter, exit)| [(enter, exit), (exit, enter)]);
    swaps.find(|(from, _)| event.contains(from)).map(|(from, to)| event.replacen(from, to, 1))
}
