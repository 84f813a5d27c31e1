//! Two digests, matched by name, with what is change told apart from what may be noise.

use std::collections::{BTreeMap, BTreeSet};

use ringscope_model::Number;
use serde::{Deserialize, Serialize};

use super::digest::{Digest, Kind, Overview, Sum, Unit};
use super::noise::{self, Scale};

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
    pub before: Number,
    pub after: Number,
    pub change: Number,
    /// `None` where `before` is 0.
    pub percent: Option<f64>,
    pub before_samples: u64,
    pub after_samples: u64,
    /// It is more than chance explains.
    pub significant: bool,
    /// The change in the measure that showed it, which other work on the machine disturbs less.
    #[serde(skip)]
    firm_percent: Option<f64>,
}

impl Change {
    /// Whether it is a significant growth by more than `percent`. What is new has grown by any.
    pub fn exceeds(&self, percent: f64) -> bool {
        self.firm_percent.is_some_and(|firm| firm > percent)
            && self.change.to_f64() > 0.0
            && self.percent.is_none_or(|grown| grown > percent)
    }

    /// `category:name`, or the name where there is no category.
    pub fn full_name(&self) -> String {
        let colon = if self.category.is_empty() { "" } else { ":" };
        format!("{}{colon}{}", self.category, self.name)
    }
}

pub fn compare(before: &Digest, after: &Digest) -> DiffReport {
    let (sample_unit, sample_weights) = before.sample_weights(after);
    let mut changes: BTreeMap<_, _> = Kind::ALL.iter().map(|&kind| (kind, Vec::new())).collect();
    let mut largest = BTreeMap::new();
    for ((kind, ..), sum) in
        before.sums.iter().chain(&after.sums).filter(|it| it.1.unit == Unit::Ns)
    {
        let so_far: &mut f64 = largest.entry(*kind).or_default();
        *so_far = so_far.max(sum.value.to_f64());
    }
    let scale = |kind| Scale {
        largest_ns: largest.get(&kind).copied().unwrap_or(0.0),
        duration_ns: before.overview.duration_ns.max(after.overview.duration_ns) as f64,
        samples: before.overview.samples.max(after.overview.samples) as f64,
        sample_weight: sample_weights[0].min(sample_weights[1]),
    };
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
        let change = new.value - old.value;
        let firm_percent =
            noise::firm_percent(kind, &old, &new, scale(kind)).filter(|_| change != 0);
        // What the rest of the machine did is shown, but is no fault of the code.
        let [own_old, own_new] = [old, new].map(Sum::less_foreign);
        let own_percent = noise::firm_percent(kind, &own_old, &own_new, scale(kind));
        changes.entry(kind).or_default().push(Change {
            category,
            name,
            unit: new.unit,
            before: old.value,
            after: new.value,
            change,
            percent: (old.value != 0).then(|| change.to_f64() * 100.0 / old.value.to_f64().abs()),
            before_samples: old.samples,
            after_samples: new.samples,
            significant: firm_percent.is_some(),
            firm_percent: firm_percent.and(own_percent),
        });
    }
    for changes in changes.values_mut() {
        changes.sort_by(|a, b| b.change.to_f64().abs().total_cmp(&a.change.to_f64().abs()));
    }
    DiffReport { before: before.overview, after: after.overview, changes }
}

impl Sum {
    fn weighted(self, unit: Unit, weight: f64) -> Self {
        let value = (self.value.to_f64() * weight).round().into();
        Self { unit, value, variance: self.variance * weight * weight, ..self }
    }

    fn less_foreign(self) -> Self {
        let own = self.value.to_f64() - self.foreign_ns;
        Self { value: if self.foreign_ns > 0.0 { own.into() } else { self.value }, ..self }
    }

    fn counted(self) -> Self {
        Self {
            unit: Unit::Count,
            value: (self.samples as i64).into(),
            samples: self.samples,
            ..Self::default()
        }
    }
}
