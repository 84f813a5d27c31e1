//! Whether a run has grown by more than a percentage.

use crate::diff::{Change, DiffReport, Digest, Kind};

/// Why the kinds in `report`, which compares the two digests, do not pass. A sentence each.
pub fn growth_failures(report: &DiffReport, sides: [&Digest; 2], percent: f64) -> Vec<String> {
    let compared = || report.changes.iter().filter(|(_, changes)| !changes.is_empty());
    let mut failures = Vec::new();
    for (&kind, changes) in compared() {
        failures.extend(changes.iter().filter(|change| change.exceeds(percent)).map(|change| {
            let [before, after] = [change.before, change.after].map(|it| change.unit.text(it));
            let (kind, name) = (kind.name(), change.full_name());
            format!("over {percent}% in {kind}: {name} went from {before} to {after}")
        }));
    }
    let mut doubts = Vec::new();
    for (side, digest) in ["first", "second"].into_iter().zip(sides) {
        for missing in &digest.missing {
            if compared().any(|(&kind, _)| missing.affects(kind.data_kind())) {
                doubts.push(format!("the {side} run lacks data: {}", missing.reason));
            }
        }
    }
    doubts.dedup();
    let has =
        |samples: fn(&Change) -> u64| compared().flat_map(|it| it.1).any(|it| samples(it) > 0);
    if has(|change| change.before_samples) && has(|change| change.after_samples) {
        doubts.extend(compared().flat_map(|(&kind, changes)| doubts_about(kind, changes, sides)));
    } else {
        doubts.push("one of the two has nothing to compare; record both in the same way".into());
    }
    failures.extend(doubts.iter().map(|doubt| format!("--fail-over cannot judge, since {doubt}")));
    failures
}

fn doubts_about(kind: Kind, changes: &[Change], [before, after]: [&Digest; 2]) -> Vec<String> {
    let mut doubts = Vec::new();
    // A counter that stays at 0, or a thread that never waits, is not listed.
    if matches!(kind, Kind::Regions | Kind::Calls | Kind::Profile)
        && changes.iter().any(|change| change.significant)
        && changes.iter().all(|change| change.after_samples == 0)
    {
        doubts.push(format!("the second run has no {}; record both in the same way", kind.name()));
    }
    if let (Kind::Profile, Some([first, second])) = (kind, before.unlike_sampling(after)) {
        doubts.push(format!("one profile counts {first} and the other {second}"));
    }
    // A program that always exits inside a span abandons as many in each run.
    let mut unclosed = changes.iter().filter(|change| {
        let [old, new] =
            [before, after].map(|digest| digest.unclosed(kind, &change.category, &change.name));
        old.unknown > 0 || new.unknown > 0 || new.abandoned > old.abandoned
    });
    if let Some(first) = unclosed.next() {
        let others = match unclosed.count() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        doubts.push(format!("{}{others} did not end, so the total is unknown", first.full_name()));
    }
    doubts
}
