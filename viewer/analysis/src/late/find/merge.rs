//! One bad moment is one incident, however many rules it breaks.

use ringscope_model::time::TimeNs;

use crate::evidence::{Purpose, Share};
use crate::late::IncidentKind;
use crate::late::candidate::{Anomaly, Candidate};
use crate::late::explain::Explanation;

/// Leaves, of the candidates of one thread that cover the same time, the one that says most.
pub(super) fn merge(mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    candidates.sort_by_key(|candidate| (candidate.thread, candidate.range.start));
    let (mut merged, mut end) = (Vec::new(), TimeNs::MIN);
    let overlaps = move |a: &Candidate, b: &Candidate| {
        end = end.max(a.range.end);
        let goes_on = a.thread == b.thread && b.range.start < end;
        end = if goes_on { end } else { TimeNs::MIN };
        goes_on
    };
    for of_moment in candidates.chunk_by_mut(overlaps) {
        // Shortest first within a kind: of nested slow calls, the innermost is to blame.
        of_moment.sort_by_key(|it| (precedence(it), it.len_ns(), it.range.start));
        let mut kept: Vec<Candidate> = Vec::new();
        for candidate in &*of_moment {
            let shared_ns = |other: &Candidate| other.range.clip(candidate.range).len_ns();
            let is_covered = || kept.iter().any(|other| hides(other, candidate));
            if candidate.kind() == IncidentKind::MissedDeadline || !is_covered() {
                if candidate.kind() == IncidentKind::MissedPeriod {
                    kept.retain(|other| {
                        other.kind() != IncidentKind::Delay || shared_ns(other) == 0
                    });
                }
                kept.push(*candidate);
            } else if let Anomaly::Overrun { period_ns } = candidate.anomaly
                && let Some(delay) = kept
                    .iter_mut()
                    .find(|other| other.kind() == IncidentKind::Delay && other.covers(candidate))
            {
                // One delay was most of the cycle, and is the more exact finding.
                delay.anomaly = Anomaly::Delay { period_ns: Some(period_ns) };
            }
        }
        merged.append(&mut kept);
    }
    merged
}

/// A stall is a moment of its own, if it is only a small part of a missed period.
fn hides(outer: &Candidate, inner: &Candidate) -> bool {
    let is_apart =
        (outer.kind(), inner.kind()) == (IncidentKind::MissedPeriod, IncidentKind::Stall);
    outer.covers(inner) && (!is_apart || inner.len_ns() > outer.len_ns() / 4)
}

fn precedence(candidate: &Candidate) -> u8 {
    match candidate.anomaly {
        Anomaly::Deadline { .. } => 0,
        Anomaly::Hook { .. } => 1,
        Anomaly::Slow { .. } => 2,
        Anomaly::Delay { .. } => 3,
        Anomaly::Overrun { .. } | Anomaly::LateWakeup { .. } => 4,
        Anomaly::LongWait { .. } => 5,
        Anomaly::LongStretch { .. } | Anomaly::Selected => 6,
    }
}

/// Leaves, of a stall and what else the same cause did at that moment, the one that reaches
/// furthest: the outermost thread of a chain waits longest.
pub(super) fn keep_outermost(mut explained: Vec<Explanation>) -> Vec<Explanation> {
    explained.sort_by_key(|it| it.about.rank());
    let is_stall = |it: &Explanation| it.about.kind() == IncidentKind::Stall;
    let (mut stalls, mut others): (Vec<Explanation>, Vec<Explanation>) = Default::default();
    for inner in explained {
        let tells_it =
            |outer: &Explanation| hides(&outer.about, &inner.about) && tells(outer, &inner);
        match inner.about.kind() {
            IncidentKind::Stall
                if let Some(outer) = stalls.iter_mut().find(|outer| {
                    waits_for(&inner, outer) || (tells_it(outer) && says_more(&inner, outer))
                }) =>
            {
                let replaced = std::mem::replace(outer, inner);
                outer.others.extend([replaced.about].into_iter().chain(replaced.others));
            }
            IncidentKind::Stall
                if let Some(outer) =
                    stalls.iter_mut().chain(&mut others).find(|it| tells_it(it)) =>
            {
                outer.others.push(inner.about)
            }
            IncidentKind::Delay | IncidentKind::MissedPeriod
                if let Some(outer) = stalls.iter_mut().find(|it| tells_it(it)) =>
            {
                outer.others.push(inner.about)
            }
            _ if is_stall(&inner) => stalls.push(inner),
            _ => others.push(inner),
        }
    }
    others.append(&mut stalls);
    others
}

/// A peer's piece of work may begin a little before the wait for it, and end a little after.
fn waits_for(inner: &Explanation, outer: &Explanation) -> bool {
    let shared_ns = inner.about.range.clip(outer.about.range).len_ns();
    shared_ns > outer.about.len_ns() / 4 * 3
        && inner.shares[0].chain.holders().any(|holder| holder == outer.about.thread)
}

/// Of two stalls that are nearly as long, the one further from their cause is the victim. A wait
/// that is known to be no idleness is surer than one that may be.
fn says_more(inner: &Explanation, outer: &Explanation) -> bool {
    let merit = |it: &Explanation| {
        let top = &it.shares[0];
        (top.own_wait().mechanism.purpose != Purpose::Unclear, top.chain.links.len())
    };
    inner.about.len_ns() > outer.about.len_ns() / 4 * 3 && merit(inner) > merit(outer)
}

fn tells(outer: &Explanation, inner: &Explanation) -> bool {
    let mut large = outer.shares.iter().take_while(|share| share.ns >= inner.about.len_ns() / 10);
    let top = inner.shares.first();
    let root = top.map(|share| (share.subject(), share.cause.mechanism));
    large.any(|share| {
        share.chain.contains(inner.about.thread)
            || match inner.about.kind() {
                // One that is further from the cause suffered what the other merely set off.
                IncidentKind::Stall => {
                    root == Some((share.subject(), share.cause.mechanism))
                        && top.is_some_and(|top| top.chain.links.len() <= share.chain.links.len())
                }
                _ => top.and_then(Share::culprit) == Some(share.subject()),
            }
    })
}
