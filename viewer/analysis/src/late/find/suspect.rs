//! Stretches that may become incidents, and bounded lists of the worst.

use std::cmp::Reverse;

use ringscope_model::time::TimeRange;
use ringscope_model::{LabelId, Model, ThreadId};

use crate::late::explain::Question;
use crate::late::{IncidentKind, words};

#[derive(Clone, Copy, Debug)]
pub(super) struct Suspect {
    pub thread: ThreadId,
    pub range: TimeRange,
    pub charge: Charge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Charge {
    /// `period_ns` is set if the delay made the thread miss its period.
    Delay {
        period_ns: Option<i64>,
    },
    /// From its wakeup, the thread took so long that it missed the next.
    Overrun {
        period_ns: i64,
    },
    /// From when it was due until it was woken.
    LateWakeup {
        period_ns: i64,
    },
    Slow {
        label: LabelId,
        usual_ns: i64,
    },
    Hook {
        label: LabelId,
    },
    Deadline {
        label: Option<LabelId>,
        limit_ns: i64,
    },
}

impl Suspect {
    pub fn len_ns(&self) -> i64 {
        self.range.len_ns()
    }

    pub fn kind(&self) -> IncidentKind {
        match self.charge {
            Charge::Delay { .. } => IncidentKind::Delay,
            Charge::Overrun { .. } | Charge::LateWakeup { .. } => IncidentKind::MissedPeriod,
            Charge::Slow { .. } => IncidentKind::SlowSpan,
            Charge::Hook { .. } => IncidentKind::SlowHook,
            Charge::Deadline { .. } => IncidentKind::MissedDeadline,
        }
    }

    /// Longest first, and then in an order that does not depend on how they were gathered.
    pub fn rank(&self) -> impl Ord + use<> {
        (Reverse(self.len_ns()), self.range.start, self.thread)
    }

    pub fn question(&self, model: &Model) -> Question {
        let (label, expected_ns) = match self.charge {
            Charge::Delay { period_ns } => (None, period_ns),
            Charge::Overrun { period_ns } | Charge::LateWakeup { period_ns } => {
                (None, Some(period_ns))
            }
            Charge::Slow { label, usual_ns } => (Some(label), Some(usual_ns)),
            Charge::Hook { label } => (Some(label), None),
            Charge::Deadline { label, limit_ns } => (label, Some(limit_ns)),
        };
        let span = label.map(|label| model.full_label_name(label));
        let thread = words::thread(model, self.thread);
        let who = span.as_ref().map_or(thread.clone(), |span| format!("{span} in {thread}"));
        let (took, expected) =
            (words::duration(self.len_ns()), words::duration(expected_ns.unwrap_or(0)));
        let headline = match self.charge {
            Charge::Delay { period_ns: None } => format!("{who} was {took} late"),
            Charge::Delay { .. } => {
                format!("{who} was {took} late and missed its {expected} period")
            }
            Charge::Overrun { .. } => format!("{who} took {took} and missed its {expected} period"),
            Charge::LateWakeup { .. } => {
                format!("{who} woke {took} late for its {expected} period")
            }
            Charge::Slow { .. } => format!("{who} took {took} instead of the usual {expected}"),
            Charge::Hook { .. } => format!("{who} held the command up for {took}"),
            Charge::Deadline { .. } => {
                format!("{who} took {took} and missed its {expected} deadline")
            }
        };
        Question {
            kind: self.kind(),
            thread: self.thread,
            range: self.range,
            headline,
            span,
            expected_ns,
        }
    }
}

/// Keeps at least the `KEPT` longest of what it is given, and at most twice as many.
#[derive(Clone, Default)]
pub(super) struct Worst<const KEPT: usize>(Vec<Suspect>);

impl<const KEPT: usize> Worst<KEPT> {
    pub fn add(&mut self, suspect: Suspect) {
        self.0.push(suspect);
        if self.0.len() == 2 * KEPT {
            self.0 = self.longest();
        }
    }

    /// Longest first.
    pub fn longest(&self) -> Vec<Suspect> {
        let mut longest = self.0.clone();
        longest.sort_by_key(Suspect::rank);
        longest.truncate(KEPT);
        longest
    }
}

/// How many findings of one kind are kept for one thread or name.
pub(super) const KEPT_OF_A_KIND: usize = 10;

pub(super) type WorstFew = Worst<KEPT_OF_A_KIND>;

/// The cycles or spans that were held against one deadline.
#[derive(Clone, Default)]
pub(super) struct Score {
    pub checked: u64,
    pub misses: u64,
    pub worst_ns: i64,
    pub missed: Worst<{ ringscope_model::limits::MAX_EXPLAINED_MISSES }>,
}

impl Score {
    /// A stretch whose end was not seen counts only if it is too long already.
    pub fn check(&mut self, suspect: Suspect, is_whole: bool) {
        let is_miss = matches!(suspect.charge, Charge::Deadline { limit_ns, .. } if suspect.len_ns() > limit_ns);
        if is_whole || is_miss {
            self.checked += 1;
            self.worst_ns = self.worst_ns.max(suspect.len_ns());
        }
        if is_miss {
            self.misses += 1;
            self.missed.add(suspect);
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.checked += other.checked;
        self.misses += other.misses;
        self.worst_ns = self.worst_ns.max(other.worst_ns);
        other.missed.0.iter().for_each(|&suspect| self.missed.add(suspect));
    }
}
