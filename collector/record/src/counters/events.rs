//! Perf events that only count. They have descriptors of their own and no ring, so they cannot
//! change what any other event records.

use ringscope_perf::{CpuSet, Error as PerfError, Event, Schema, Scope, parse_events, sys};

use super::curves::{Curves, Quantity};
use super::estimate::{Estimate, Reading};
use crate::error::Error;
use crate::target::{Target, Who};

const DEFAULT_SET: &[&str] = &[
    "task-clock",
    "page-faults",
    "context-switches",
    "cpu-migrations",
    "cycles",
    "instructions",
    "cache-misses",
];

/// Counters, each summed over the target.
#[derive(Default)]
pub(super) struct Counters {
    /// The events of a group take their turns on the hardware together.
    groups: Vec<Vec<Schema>>,
    totals: Vec<Total>,
    sites: Vec<Site>,
    online: CpuSet,
}

struct Total {
    name: String,
    unit: &'static str,
    value: f64,
}

/// All counters of one task or one CPU.
struct Site {
    cpu: Option<u32>,
    /// One for each of `Counters::totals`.
    tallies: Vec<Tally>,
}

/// The events that together make one count. A hybrid processor needs one for each kind of core.
#[derive(Default)]
struct Tally {
    events: Vec<Event>,
    /// It counts a task on some kinds of core only. Time on the others cannot be told from time in
    /// which it waited for its turn, so it is not scaled.
    is_partial: bool,
    estimate: Estimate,
}

impl Counters {
    /// Fails if the machine lacks one of `lists`, or the user may not count it.
    pub fn named(lists: &[String], target: &Target) -> Result<Self, Error> {
        let mut counters = Self::default();
        for list in lists {
            counters.add(list, target)?;
        }
        Ok(counters)
    }

    /// Also returns the names that had to be left out.
    pub fn default_set(target: &Target) -> (Self, Vec<&'static str>) {
        let mut counters = Self::default();
        let is_left_out = |name: &&str| counters.add(name, target).is_err();
        let left_out = DEFAULT_SET.iter().copied().filter(is_left_out).collect();
        (counters, left_out)
    }

    fn add(&mut self, list: &str, target: &Target) -> Result<(), PerfError> {
        for group in parse_events(list)? {
            let mut members = Vec::new();
            for schema in group {
                let schema = allowed_form(schema.counting(), target)?;
                let is_same = |other: &Schema| {
                    let cpus = other.cpus().zip(schema.cpus());
                    other.name() == schema.name()
                        && other.attr().config == schema.attr().config
                        && cpus.is_none_or(|(theirs, ours)| theirs.overlaps(ours))
                };
                if self.groups.iter().flatten().chain(&members).any(is_same) {
                    continue;
                }
                if !self.totals.iter().any(|total| total.name == schema.name()) {
                    let name = schema.name().to_owned();
                    self.totals.push(Total { name, unit: unit_of(&schema), value: 0.0 });
                }
                members.push(schema);
            }
            self.groups.push(members);
        }
        Ok(())
    }

    /// Opens the counters, disabled. With `at_exec`, a command's begin when its program does.
    pub fn open(&mut self, target: &Target, at_exec: bool) -> Result<(), Error> {
        for schema in self.groups.iter_mut().flatten() {
            schema.attr_mut().set_enable_on_exec(at_exec.into());
        }
        self.online = CpuSet::online()?;
        let ids: Vec<u32> = match target.is_tasks() {
            true => target.threads().into_iter().map(|(_, tid)| tid).collect(),
            false => target.cpus.iter().collect(),
        };
        for id in ids {
            match self.open_site(target, id) {
                Ok(site) => self.sites.push(site),
                Err(PerfError::NoSuchTask(_) | PerfError::CpuOffline(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// A CPU's counters die when it goes offline, so one that returns needs new ones.
    pub fn reopen(&mut self, target: &Target, cpu: u32) -> Result<(), Error> {
        if !target.is_tasks() && target.cpus.contains(cpu) {
            self.update_totals();
            self.sites.retain(|site| site.cpu != Some(cpu));
            let site = self.open_site(target, cpu)?;
            self.sites.push(site);
        }
        Ok(())
    }

    /// `id` is a thread's if the target is tasks, and else a CPU's.
    fn open_site(&self, target: &Target, id: u32) -> Result<Site, PerfError> {
        let (scope, cpu) = place(target, id);
        let tally = |total: &Total| {
            let is_partial = cpu.is_none() && !self.counts_everywhere(&total.name);
            Tally { is_partial, ..Tally::default() }
        };
        let mut tallies: Vec<_> = self.totals.iter().map(tally).collect();
        for group in &self.groups {
            let mut opened: Vec<(&str, Event)> = Vec::new();
            for schema in group {
                if cpu.zip(schema.cpus()).is_some_and(|(cpu, cpus)| !cpus.contains(cpu)) {
                    continue;
                }
                let event = match opened.first_mut() {
                    Some((_, leader)) => schema.open_in_group(scope, cpu, leader)?,
                    None => schema.open(scope, cpu)?,
                };
                opened.push((schema.name(), event));
            }
            for (name, event) in opened {
                let index = self.totals.iter().position(|total| total.name == name);
                tallies[index.expect("`add` made a total for it")].events.push(event);
            }
        }
        Ok(Site { cpu, tallies })
    }

    fn counts_everywhere(&self, name: &str) -> bool {
        let schemas = || self.groups.iter().flatten().filter(|schema| schema.name() == name);
        let counts_on = |cpu| schemas().any(|it| it.cpus().is_none_or(|cpus| cpus.contains(cpu)));
        self.online.iter().all(counts_on)
    }

    pub fn set_enabled(&self, enabled: bool) {
        let tallies = self.sites.iter().flat_map(|site| &site.tallies);
        for event in tallies.flat_map(|tally| &tally.events) {
            // This fails only where the task or the CPU is gone, and nothing is left to count.
            let _ = if enabled { event.enable() } else { event.disable() };
        }
    }

    pub fn read(&mut self, time_ns: u64, curves: &mut Curves) {
        self.update_totals();
        for Total { name, unit, value } in &self.totals {
            curves.push(Quantity { name, unit, cumulative: true }, None, time_ns, value.round());
        }
    }

    fn update_totals(&mut self) {
        for site in &mut self.sites {
            for (tally, total) in site.tallies.iter_mut().zip(&mut self.totals) {
                total.value += tally.growth().unwrap_or(0.0);
            }
        }
    }
}

impl Tally {
    fn growth(&mut self) -> Result<f64, PerfError> {
        let mut sum = Reading::default();
        for event in &mut self.events {
            let count = event.read()?;
            sum.value += count.value;
            sum.running_ns += count.running_ns;
            // Each is enabled all the time, and runs while the task is on its kind of core.
            sum.enabled_ns = sum.enabled_ns.max(count.enabled_ns);
        }
        if self.is_partial {
            sum.enabled_ns = sum.running_ns;
        }
        Ok(self.estimate.growth(sum))
    }
}

/// A task's counter is bound to no CPU, or its enabled time would include time spent on others.
fn place(target: &Target, id: u32) -> (Scope<'_>, Option<u32>) {
    match &target.who {
        Who::AllTasks => (Scope::AllTasks, Some(id)),
        Who::Cgroup { dir, .. } => (Scope::Cgroup(dir), Some(id)),
        Who::Command | Who::Attached(_) => (Scope::Task { tid: id, inherit: true }, None),
    }
}

/// `schema` if it can be opened, or else its user-mode part if that can.
fn allowed_form(mut schema: Schema, target: &Target) -> Result<Schema, PerfError> {
    let id = match (target.is_tasks(), schema.cpus()) {
        (true, _) => Some(std::process::id()),
        (false, Some(cpus)) => cpus.iter().next(),
        (false, None) => CpuSet::online()?.iter().next(),
    };
    let (scope, cpu) = place(target, id.unwrap_or(0));
    match schema.open(scope, cpu) {
        Err(PerfError::Denied { .. }) if schema.restrict_to_user_mode() => {
            schema.open(scope, cpu)?
        }
        opened => opened?,
    };
    Ok(schema)
}

fn unit_of(schema: &Schema) -> &'static str {
    let attr = schema.attr();
    let is_clock = attr.type_ == sys::PERF_TYPE_SOFTWARE
        && attr.config <= u64::from(sys::PERF_COUNT_SW_TASK_CLOCK);
    if is_clock { "ns" } else { "" }
}
