//! Whose lateness the user cares about, and in which order.

use ringscope_model::{Model, ThreadId};

use crate::evidence::{CauseKind, Purpose};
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

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Section {
    Deadlines,
    Target,
    Bystanders,
}

pub(super) struct Victims<'a> {
    filter: &'a Filter,
    model: &'a Model,
    pub has_target: bool,
    /// The user named threads.
    is_narrowed: bool,
}

impl<'a> Victims<'a> {
    pub fn new(model: &'a Model, filter: &'a Filter) -> Self {
        let is_narrowed = filter.narrows_tasks();
        let has_target =
            !is_narrowed && model.tasks.processes().values().any(|process| process.is_target);
        Self { filter, model, has_target, is_narrowed }
    }

    pub fn is_watched(&self, thread: ThreadId) -> bool {
        self.is_narrowed || !self.model.tasks.process_of(thread).is_recorder
    }

    /// It was recorded only because it shares the machine.
    pub fn is_bystander(&self, thread: ThreadId) -> bool {
        let is_target = self.model.tasks.process_of(thread).is_target;
        !self.is_narrowed && !is_target && (self.has_target || self.is_kernel(thread))
    }

    pub fn is_kernel(&self, thread: ThreadId) -> bool {
        let (model, process) = (self.model, self.model.tasks.process_of(thread));
        process.parent.is_some_and(|parent| model.tasks[parent].pid == KTHREADD_PID)
            || KERNEL_NAMES.iter().any(|name| model.thread_name(thread).starts_with(name))
    }

    /// Its own stalls are of interest, and so are those that it causes.
    pub fn may_stall(&self, thread: ThreadId) -> bool {
        self.is_watched(thread)
            && !self.is_bystander(thread)
            && self.filter.allows_thread(self.model, thread)
    }

    /// Missed deadlines, then what concerns the recorded command, then the rest of the machine.
    pub fn section(&self, candidate: &Candidate) -> Section {
        match candidate.kind() {
            IncidentKind::MissedDeadline => Section::Deadlines,
            IncidentKind::Stall => Section::Target,
            _ if self.is_bystander(candidate.thread) => Section::Bystanders,
            _ => Section::Target,
        }
    }

    /// Longest first within each section, without the misses and bystanders that are too many.
    pub fn choose(&self, mut candidates: Vec<Candidate>, options: &Options) -> Vec<Candidate> {
        candidates.sort_by_cached_key(|it| (self.section(it), it.rank()));
        let (mut misses, mut bystanders) = (0..options.max_misses, Vec::new());
        candidates.retain(|candidate| match self.section(candidate) {
            Section::Deadlines => misses.next().is_some(),
            Section::Target => true,
            Section::Bystanders => {
                let is_listed =
                    bystanders.len() < MAX_BYSTANDERS && !bystanders.contains(&candidate.thread);
                bystanders.extend(is_listed.then_some(candidate.thread));
                is_listed
            }
        });
        candidates
    }

    /// A thread that ticks only while it has work seems to miss its period when it has none.
    pub fn is_idling(&self, explanation: &Explanation) -> bool {
        let Explanation { about, shares, .. } = explanation;
        let Some(top) = shares.first().filter(|_| about.kind() == IncidentKind::MissedPeriod)
        else {
            return false;
        };
        let idle_ns = about.expected_ns().unwrap_or(0).saturating_mul(IDLE_PERIODS).max(IDLE_NS);
        let was_asked_for = self.model.tasks.process_of(about.thread).is_target || self.is_narrowed;
        let mut purposes =
            top.chain.links.iter().chain([&top.cause]).map(|it| it.mechanism.purpose);
        match purposes.find(|&it| it != Purpose::Unclear).unwrap_or(Purpose::Unclear) {
            Purpose::Work | Purpose::Spare => true,
            Purpose::HeldUp | Purpose::Reply => false,
            _ => top.kind() == CauseKind::Blocked && (!was_asked_for || about.len_ns() > idle_ns),
        }
    }
}
