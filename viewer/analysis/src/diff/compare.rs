//! Two digests, matched by name, with what is change told apart from what may be noise.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::digest::Sum;
use super::{Digest, Kind, Overview, Unit};

/// A change counts if it is this many standard deviations. Among a few hundred names, chance
/// alone then marks about one.
const MIN_DEVIATIONS: f64 = 3.0;
/// Fewer durations than this say too little of their spread.
const MIN_SAMPLES: u64 = 5;
/// A change in those must instead reach this share of the longer recording, or this long.
const FEW_SAMPLES_SHARE: f64 = 0.05;
const FEW_SAMPLES_ENOUGH_NS: f64 = 10e6;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DiffReport {
    pub before: Overview,
    pub after: Overview,
    /// Has every kind. The largest change is first.
    #[serde(flatten)]
    pub changes: BTreeMap<Kind, Vec<Change>>,
}

/// One name in both recordings. Where one of them lacks it, it has 0 and no samples there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    pub category: String,
    pub name: String,
    pub unit: Unit,
    pub before: i64,
    pub after: i64,
    pub change: i64,
    /// `None` where `before` is 0.
    pub percent: Option<f64>,
    pub before_samples: u64,
    pub after_samples: u64,
    /// It is more than chance explains.
    pub significant: bool,
}

impl Change {
    /// Whether it is a significant growth by more than `percent`. What is new has grown by any.
    pub fn exceeds(&self, percent: f64) -> bool {
        self.significant && self.change > 0 && self.percent.is_none_or(|grown| grown > percent)
    }

    /// `category:name`, or the name where there is no category.
    pub fn full_name(&self) -> String {
        let colon = if self.category.is_empty() { "" } else { ":" };
        format!("{}{colon}{}", self.category, self.name)
    }
}

pub fn compare(before: &Digest, after: &Digest) -> DiffReport {
    let longer_ns = before.overview.duration_ns.max(after.overview.duration_ns) as f64;
    let least_ns = (longer_ns * FEW_SAMPLES_SHARE).min(FEW_SAMPLES_ENOUGH_NS);
    let (sample_unit, sample_weights) = before.sample_weights(after);
    let mut changes: BTreeMap<_, _> = Kind::ALL.iter().map(|&kind| (kind, Vec::new())).collect();
    for key in before.sums.keys().chain(after.sums.keys()).collect::<BTreeSet<_>>() {
        let (kind, category, name) = key.clone();
        let [old, new] = match [before, after].map(|digest| digest.sums.get(key).copied()) {
            sums if kind == Kind::Profile => [0, 1].map(|side| {
                sums[side].unwrap_or_default().weighted(sample_unit, sample_weights[side])
            }),
            // One of the two has only a function's entries.
            [Some(old), Some(new)] if old.unit != new.unit => [old, new].map(Sum::counted),
            [Some(old), Some(new)] => [old, new],
            [Some(old), None] => [old, Sum { unit: old.unit, ..Sum::default() }],
            [None, new] => [Sum::default(), new.unwrap_or_default()],
        };
        if old.samples == 0 && new.samples == 0 {
            continue;
        }
        let change = new.value.saturating_sub(old.value);
        let is_large = change != 0 && change.unsigned_abs() as f64 >= least_ns;
        let is_clear = exceeds_noise(change as f64, old.variance + new.variance);
        let significant = match kind {
            Kind::Profile => is_clear,
            // Waits come in bursts, which the spread of single ones does not show.
            Kind::Delays => is_clear && is_large,
            _ if new.unit == Unit::Ns && old.samples.min(new.samples) < MIN_SAMPLES => is_large,
            _ => is_clear,
        };
        changes.entry(kind).or_default().push(Change {
            category,
            name,
            unit: new.unit,
            before: old.value,
            after: new.value,
            change,
            percent: (old.value != 0).then(|| change as f64 * 100.0 / (old.value as f64).abs()),
            before_samples: old.samples,
            after_samples: new.samples,
            significant,
        });
    }
    for changes in changes.values_mut() {
        changes.sort_by_key(|change| Reverse(change.change.unsigned_abs()));
    }
    DiffReport { before: before.overview, after: after.overview, changes }
}

pub(super) fn exceeds_noise(change: f64, variance: f64) -> bool {
    change.abs() > MIN_DEVIATIONS * variance.sqrt()
}

impl Sum {
    fn weighted(self, unit: Unit, weight: f64) -> Self {
        let value = (self.value as f64 * weight).round() as i64;
        Self { unit, value, variance: self.variance * weight * weight, ..self }
    }

    fn counted(self) -> Self {
        Self { unit: Unit::Count, value: self.samples as i64, variance: 0.0, ..self }
    }
}
