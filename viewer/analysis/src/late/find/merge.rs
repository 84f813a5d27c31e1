//! One bad moment is one incident, however many rules it breaks.

use super::suspect::{Charge, Suspect};
use crate::late::IncidentKind;

/// Leaves, of the suspects of one thread that cover the same time, the one that says most.
pub(super) fn merge(mut suspects: Vec<Suspect>) -> Vec<Suspect> {
    // Shortest first within a kind: of nested slow calls, the innermost is to blame.
    suspects.sort_by_key(|suspect| {
        (suspect.thread, precedence(suspect), suspect.len_ns(), suspect.range.start)
    });
    let mut merged = Vec::new();
    for of_thread in suspects.chunk_by(|a, b| a.thread == b.thread) {
        let mut kept: Vec<Suspect> = Vec::new();
        for suspect in of_thread {
            let shared_ns = |other: &Suspect| other.range.clip(suspect.range).len_ns();
            let is_covered = || kept.iter().any(|other| shared_ns(other) > suspect.len_ns() / 2);
            if suspect.kind() == IncidentKind::MissedDeadline || !is_covered() {
                if suspect.kind() == IncidentKind::MissedPeriod {
                    kept.retain(|other| {
                        other.kind() != IncidentKind::Delay || shared_ns(other) == 0
                    });
                }
                kept.push(*suspect);
            } else if let Charge::Overrun { period_ns } = suspect.charge
                && let Some(delay) = kept.iter_mut().find(|other| {
                    other.kind() == IncidentKind::Delay && shared_ns(other) > suspect.len_ns() / 2
                })
            {
                // One delay was most of the cycle, and is the more exact finding.
                delay.charge = Charge::Delay { period_ns: Some(period_ns) };
            }
        }
        merged.append(&mut kept);
    }
    merged
}

fn precedence(suspect: &Suspect) -> u8 {
    match suspect.charge {
        Charge::Deadline { .. } => 0,
        Charge::Hook { .. } => 1,
        Charge::Slow { .. } => 2,
        Charge::Delay { .. } => 3,
        Charge::Overrun { .. } | Charge::LateWakeup { .. } => 4,
    }
}
