//! How much two runs of the same code differ. `docs/diff.md` gives the rules in the user's terms,
//! and `cargo xtask bench gates` measures how well they do.

use super::digest::{Kind, Sum, Unit};
use super::durations::Estimate;

/// A change counts if it is this many standard deviations.
const MIN_DEVIATIONS: f64 = 3.0;
/// Fewer durations than this say too little of their spread.
const MIN_DURATIONS: u64 = 5;

// One run cannot show how whole runs differ. These are their standard deviations, as shares of the value.
const SAMPLES_DRIFT: f64 = 0.015;
const USUAL_DURATION_DRIFT: f64 = 0.015;
/// In addition, for the share of spans that competed for a CPU, as far as the quartile feels it.
const CONTENDED_DRIFT: f64 = 0.3;
const HARMLESS_CONTENDED_SHARE: f64 = 0.4;
const TOTAL_DRIFT: f64 = 0.025;
/// Where the usual duration is judged too, the total only has to catch a slow tail.
const TAIL_DRIFT: f64 = 0.05;

/// Waits for a CPU depend on all else that the machine does, so they must change by this factor.
const DELAY_FACTOR: f64 = 3.0;

/// What a change is held against: the largest name of its kind, or all samples, or the run's length.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    pub largest_ns: f64,
    pub duration_ns: f64,
    pub samples: f64,
    /// What one sample counts for.
    pub sample_weight: f64,
}

/// The change in percent as far as noise cannot explain it; infinite for what is new.
pub(super) fn firm_percent(kind: Kind, old: &Sum, new: &Sum, scale: Scale) -> Option<f64> {
    let totals = [old, new].map(Sum::undisturbed_total);
    match (kind, new.unit) {
        (Kind::Profile, _) => {
            // Interrupts and page faults come in bursts, which single samples do not show.
            let least = (1.25 * scale.samples.sqrt()).max(0.005 * scale.samples).max(20.0);
            clear_percent(totals, SAMPLES_DRIFT, least * scale.sample_weight)
        }
        (Kind::Delays, _) => {
            let least_ns = (DELAY_FACTOR - 1.0) * totals[0].value.min(totals[1].value);
            clear_percent(totals, 0.0, least_ns.max(0.01 * scale.duration_ns).max(10e6))
        }
        (_, Unit::Count) => clear_percent(totals, 0.0, 0.0),
        (_, Unit::Ns) => time_percent(old, new, scale.largest_ns),
    }
}

fn time_percent(old: &Sum, new: &Sum, largest_ns: f64) -> Option<f64> {
    // 1 ms beside 100 ms, and 10 ms beside 10 s: a longer run meets longer disturbances.
    let least_ns = (largest_ns * 10e3).sqrt().max(1e6);
    let totals = [old, new].map(Sum::undisturbed_total);
    let sides = [old.durations, new.durations];
    let contended = sides.map(|it| it.contended as f64 / it.count.max(1) as f64);
    let crowding =
        CONTENDED_DRIFT * (contended[0].max(contended[1]) - HARMLESS_CONTENDED_SHARE).max(0.0);
    if old.samples.min(new.samples) < MIN_DURATIONS {
        let totals = totals.map(|total| Estimate { variance: 0.0, ..total });
        return clear_percent(totals, TOTAL_DRIFT + crowding, 5.0 * least_ns);
    }
    if sides.iter().any(|durations| durations.count == 0) {
        return clear_percent(totals, TOTAL_DRIFT, least_ns);
    }
    let usual =
        clear_percent(sides.map(|it| it.usual_total), USUAL_DURATION_DRIFT + crowding, least_ns);
    let tail = clear_percent(totals, TAIL_DRIFT + crowding, 5.0 * least_ns);
    let change = totals[1].value - totals[0].value;
    let agrees = |percent: &f64| percent * change > 0.0 && change.abs() >= least_ns;
    [usual, tail].into_iter().flatten().filter(agrees).max_by(|a, b| a.abs().total_cmp(&b.abs()))
}

fn clear_percent([old, new]: [Estimate; 2], drift: f64, least: f64) -> Option<f64> {
    let change = new.value - old.value;
    let variance = old.variance + new.variance + (drift * old.value.hypot(new.value)).powi(2);
    (change.abs() >= least && exceeds_noise(change, variance))
        .then(|| change * 100.0 / old.value.abs())
}

pub(super) fn exceeds_noise(change: f64, variance: f64) -> bool {
    change.abs() > MIN_DEVIATIONS * variance.sqrt()
}
