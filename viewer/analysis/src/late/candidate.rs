//! A stretch that may become an incident, and what is unusual about it.

use std::cmp::Reverse;

use ringscope_model::store::{BlobId, Class, Row};
use ringscope_model::time::TimeRange;
use ringscope_model::{LabelId, Model, Owner, ThreadId, TrackKind, WaitEnding};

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
    /// The reverse of [`kind`](Self::kind) and [`expected_ns`](Self::expected_ns).
    pub fn with_verdict(
        model: &Model,
        thread: ThreadId,
        range: TimeRange,
        (kind, expected_ns): (IncidentKind, Option<i64>),
    ) -> Self {
        let first_state = model.states(thread).and_then(|states| states.row_at(range.start));
        let sleep =
            first_state.filter(|row| matches!(row.class, Class::Sleeping | Class::Uninterruptible));
        let span =
            || span_of(model, thread, range).and_then(|row| Some((row.label()?, row.details())));
        let anomaly = match (kind, expected_ns) {
            (IncidentKind::Delay, period_ns) => Some(Anomaly::Delay { period_ns }),
            (IncidentKind::Stall, usual_ns) if sleep.is_some_and(|row| row.end >= range.end) => {
                Some(Anomaly::LongWait { usual_ns })
            }
            (IncidentKind::Stall, usual_ns) => Some(Anomaly::LongStretch { usual_ns }),
            (IncidentKind::MissedPeriod, Some(period_ns)) if sleep.is_some() => {
                Some(Anomaly::LateWakeup { period_ns })
            }
            (IncidentKind::MissedPeriod, Some(period_ns)) => Some(Anomaly::Overrun { period_ns }),
            (IncidentKind::SlowHook, _) => span().map(|(label, _)| Anomaly::Hook { label }),
            (IncidentKind::SlowSpan, Some(usual_ns)) => {
                span().map(|(label, details)| Anomaly::Slow { label, usual_ns, details })
            }
            (IncidentKind::MissedDeadline, Some(limit_ns)) => {
                let (label, details) = span().unzip();
                Some(Anomaly::Deadline { label, limit_ns, details: details.flatten() })
            }
            _ => None,
        };
        Self { thread, range, anomaly: anomaly.unwrap_or(Anomaly::Selected) }
    }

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

    /// A stall may outlast the recording.
    pub fn is_unfinished(&self, model: &Model) -> bool {
        let last_wait = || model.waits.during(self.thread, self.range);
        self.kind() == IncidentKind::Stall
            && (self.range.end >= model.range().end
                || last_wait().is_some_and(|wait| wait.details.ending == WaitEnding::Unfinished))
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

/// The innermost span of just this range, of the thread or of its process.
fn span_of(model: &Model, thread: ThreadId, range: TimeRange) -> Option<Row> {
    let owners = [Owner::Thread(thread), Owner::Process(model.tasks[thread].process)];
    let tracks = model
        .tracks
        .values()
        .filter(|it| it.kind == TrackKind::Spans && owners.contains(&it.owner));
    let mut rows =
        tracks.flat_map(|track| track.lanes()).filter_map(|lane| lane.row_at(range.start));
    rows.rfind(|row| row.range() == range)
}
