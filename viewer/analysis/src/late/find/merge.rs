//! One bad moment is one incident, however many rules it breaks.

use crate::late::IncidentKind;
use crate::late::candidate::{Anomaly, Candidate};

/// Leaves, of the candidates of one thread that cover the same time, the one that says most.
pub(super) fn merge(mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    // Shortest first within a kind: of nested slow calls, the innermost is to blame.
    candidates.sort_by_key(|candidate| {
        (candidate.thread, precedence(candidate), candidate.len_ns(), candidate.range.start)
    });
    let mut merged = Vec::new();
    for of_thread in candidates.chunk_by(|a, b| a.thread == b.thread) {
        let mut kept: Vec<Candidate> = Vec::new();
        for candidate in of_thread {
            let shared_ns = |other: &Candidate| other.range.clip(candidate.range).len_ns();
            let is_covered = || kept.iter().any(|other| shared_ns(other) > candidate.len_ns() / 2);
            if candidate.kind() == IncidentKind::MissedDeadline || !is_covered() {
                if candidate.kind() == IncidentKind::MissedPeriod {
                    kept.retain(|other| {
                        other.kind() != IncidentKind::Delay || shared_ns(other) == 0
                    });
                }
                kept.push(*candidate);
            } else if let Anomaly::Overrun { period_ns } = candidate.anomaly
                && let Some(delay) = kept.iter_mut().find(|other| {
                    other.kind() == IncidentKind::Delay && shared_ns(other) > candidate.len_ns() / 2
                })
            {
                // One delay was most of the cycle, and is the more exact finding.
                delay.anomaly = Anomaly::Delay { period_ns: Some(period_ns) };
            }
        }
        merged.append(&mut kept);
    }
    merged
}

fn precedence(candidate: &Candidate) -> u8 {
    match candidate.anomaly {
        Anomaly::Deadline { .. } => 0,
        Anomaly::Hook { .. } => 1,
        Anomaly::Slow { .. } => 2,
        Anomaly::Delay { .. } => 3,
        Anomaly::Overrun { .. } | Anomaly::LateWakeup { .. } => 4,
        Anomaly::Selected => 5,
    }
}
