//! Which events were recorded, and so what their absence means.

use rustc_hash::FxHashSet;

use super::names;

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
    pub switches: Switches,
    pub has_waking: bool,
    pub has_wakeup: bool,
    pub has_wakeup_new: bool,
    events: FxHashSet<String>,
}

impl Coverage {
    /// Notes that the event called `name` was recorded.
    pub fn add_event(&mut self, name: &str, all_tasks: bool, is_filtered: bool) {
        match name {
            "sched:sched_switch" if is_filtered => self.add_switches(Switches::Filtered),
            "sched:sched_switch" if all_tasks => self.add_switches(Switches::All),
            "sched:sched_switch" => self.add_switches(Switches::Departures),
            "sched:sched_waking" => self.has_waking = true,
            "sched:sched_wakeup" => self.has_wakeup = true,
            "sched:sched_wakeup_new" => self.has_wakeup_new = true,
            _ => {}
        }
        self.events.insert(name.to_owned());
    }

    pub fn add_switches(&mut self, switches: Switches) {
        self.switches = self.switches.max(switches);
    }

    /// Whether the event that closes or opens this one's span was recorded too.
    pub fn has_partner_of(&self, name: &str) -> bool {
        names::partner(name).is_some_and(|partner| self.events.contains(&partner))
    }

    /// What the user should know before trusting thread states.
    pub fn limitation(&self) -> Option<&'static str> {
        match self.switches {
            Switches::None => None,
            Switches::Filtered | Switches::Departures => Some(
                "sched_switch was recorded for some switches only, so much of each thread's time is unknown; \
                 record it with -a and no filter",
            ),
            _ if self.has_waking || self.has_wakeup => None,
            _ => Some(
                "wakeups were not recorded, so the wait for a CPU after a sleep counts as blocked time; \
                 the default events include them when recorded as root",
            ),
        }
    }
}
