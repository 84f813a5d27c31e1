//! Whose lateness the user cares about, and in which order.

use ringscope_model::{Model, ThreadId};

use crate::evidence::CauseKind;
use crate::filter::Filter;
use crate::late::candidate::Candidate;
use crate::late::explain::Explanation;
use crate::late::{IncidentKind, Options};

/// Bystanders whose worst incident is listed.
const MAX_BYSTANDERS: usize = 5;

/// The parent of all kernel threads, and their usual names for files that give no parents.
const KTHREADD_PID: u32 = 2;
const KERNEL_NAMES: [&str; 5] = ["kworker/", "ksoftirqd/", "migration/", "rcu_", "kcompactd"];

/// A thread that sleeps for longer than both of these has stopped keeping time.
const IDLE_NS: i64 = 1_000_000_000;
const IDLE_PERIODS: i64 = 50;

pub(super) struct Victims<'a> {
    model: &'a Model,
    pub has_target: bool,
    /// The user named threads, and only those were read.
    is_narrowed: bool,
}

impl<'a> Victims<'a> {
    pub fn new(model: &'a Model, filter: &Filter) -> Self {
        let is_narrowed = filter.narrows_tasks();
        let has_target = !is_narrowed && model.processes.values().any(|process| process.is_target);
        Self { model, has_target, is_narrowed }
    }

    pub fn is_watched(&self, thread: ThreadId) -> bool {
        self.is_narrowed || !self.model.process_of(thread).is_recorder
    }

    /// It was recorded only because it shares the machine.
    pub fn is_bystander(&self, thread: ThreadId) -> bool {
        let (model, process) = (self.model, self.model.process_of(thread));
        let is_kernel = || {
            process.parent.is_some_and(|parent| model.processes[parent].pid == KTHREADD_PID)
                || KERNEL_NAMES.iter().any(|name| model.thread_name(thread).starts_with(name))
        };
        !self.is_narrowed && !process.is_target && (self.has_target || is_kernel())
    }

    /// The candidates to explain, in the order of the report.
    pub fn choose(&self, candidates: Vec<Candidate>, options: &Options) -> Vec<Candidate> {
        let (mut misses, mut others): (Vec<_>, Vec<_>) = candidates
            .into_iter()
            .partition(|candidate| candidate.kind() == IncidentKind::MissedDeadline);
        misses.sort_by_key(Candidate::rank);
        misses.truncate(options.max_misses);
        others.sort_by_key(Candidate::rank);
        let mut bystanders: Vec<Candidate> = Vec::new();
        for candidate in others.extract_if(.., |candidate| self.is_bystander(candidate.thread)) {
            if bystanders.len() < MAX_BYSTANDERS
                && bystanders.iter().all(|listed| listed.thread != candidate.thread)
            {
                bystanders.push(candidate);
            }
        }
        misses.extend(others.into_iter().chain(bystanders).take(options.max_incidents));
        misses
    }

    /// A thread that ticks only while it has work seems to miss its period when it has none.
    pub fn is_idling(&self, explanation: &Explanation) -> bool {
        let Explanation { about, shares } = explanation;
        let only_slept = shares.first().is_some_and(|share| share.kind() == CauseKind::Blocked);
        let idle_ns = about.expected_ns().unwrap_or(0).saturating_mul(IDLE_PERIODS).max(IDLE_NS);
        let was_asked_for = self.model.process_of(about.thread).is_target || self.is_narrowed;
        about.kind() == IncidentKind::MissedPeriod
            && only_slept
            && (!was_asked_for || about.len_ns() > idle_ns)
    }
}
