//! A stretch that may become an incident, and what is unusual about it.

use std::cmp::Reverse;

use ringscope_model::store::BlobId;
use ringscope_model::time::TimeRange;
use ringscope_model::{LabelId, ThreadId};

use super::IncidentKind;

#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    pub thread: ThreadId,
    pub range: TimeRange,
    pub anomaly: Anomaly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Anomaly {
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
        details: Option<BlobId>,
    },
    Hook {
        label: LabelId,
    },
    Deadline {
        label: Option<LabelId>,
        limit_ns: i64,
        details: Option<BlobId>,
    },
    /// One sleep.
    LongWait {
        usual_ns: Option<i64>,
    },
    /// From taking up work until having none.
    LongStretch {
        usual_ns: Option<i64>,
    },
    /// Nothing is known to be: somebody asked about this stretch, or it is yet to be judged.
    Selected,
}

impl Candidate {
    pub fn len_ns(&self) -> i64 {
        self.range.len_ns()
    }

    pub fn kind(&self) -> IncidentKind {
        match self.anomaly {
            Anomaly::Delay { .. } => IncidentKind::Delay,
            Anomaly::Overrun { .. } | Anomaly::LateWakeup { .. } => IncidentKind::MissedPeriod,
            Anomaly::Slow { .. } => IncidentKind::SlowSpan,
            Anomaly::Hook { .. } => IncidentKind::SlowHook,
            Anomaly::Deadline { .. } => IncidentKind::MissedDeadline,
            Anomaly::LongWait { .. } | Anomaly::LongStretch { .. } => IncidentKind::Stall,
            Anomaly::Selected => IncidentKind::Selection,
        }
    }

    /// Longest first, and then in an order that does not depend on how they were gathered.
    pub fn rank(&self) -> impl Ord + use<> {
        (Reverse(self.len_ns()), self.range.start, self.thread)
    }

    /// Whether it lasts for more than half of `other`.
    pub fn covers(&self, other: &Self) -> bool {
        self.range.clip(other.range).len_ns() > other.len_ns() / 2
    }

    /// The span that it is about.
    pub fn label(&self) -> Option<LabelId> {
        match self.anomaly {
            Anomaly::Slow { label, .. } | Anomaly::Hook { label } => Some(label),
            Anomaly::Deadline { label, .. } => label,
            _ => None,
        }
    }

    /// Of that span.
    pub fn details(&self) -> Option<BlobId> {
        match self.anomaly {
            Anomaly::Slow { details, .. } | Anomaly::Deadline { details, .. } => details,
            _ => None,
        }
    }

    /// The deadline, the period or the usual duration that it is measured against.
    pub fn expected_ns(&self) -> Option<i64> {
        match self.anomaly {
            Anomaly::Delay { period_ns } => period_ns,
            Anomaly::LongWait { usual_ns } | Anomaly::LongStretch { usual_ns } => usual_ns,
            Anomaly::Overrun { period_ns: ns }
            | Anomaly::LateWakeup { period_ns: ns }
            | Anomaly::Slow { usual_ns: ns, .. }
            | Anomaly::Deadline { limit_ns: ns, .. } => Some(ns),
            Anomaly::Hook { .. } | Anomaly::Selected => None,
        }
    }
}
