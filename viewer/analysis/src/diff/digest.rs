//! One recording as sums by name, each with a measure of its noise.

use std::collections::BTreeMap;

use ringscope_model::format;
use ringscope_model::time::TimeRange;
use ringscope_model::{LabelId, LabelKind, Model, ThreadState, TrackKind};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::filter::Filter;
use crate::profile::{self, Paths, Selection, Weight, WeightUnit};
use crate::report;

/// A call path with less than this share of the samples is too thin to draw.
const MIN_DRAWN_SHARE: f64 = 1e-4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    Regions,
    Calls,
    Counters,
    Timers,
    /// Time spent waiting for a CPU, by the name of the thread.
    Delays,
    /// Each function's own samples.
    Profile,
}

impl Kind {
    pub const ALL: &[Self] =
        &[Self::Regions, Self::Calls, Self::Counters, Self::Timers, Self::Delays, Self::Profile];

    /// As in JSON.
    pub fn name(self) -> &'static str {
        self.words().0
    }

    pub fn title(self) -> &'static str {
        self.words().1
    }

    /// What its samples are.
    pub fn samples_title(self) -> &'static str {
        self.words().2
    }

    fn words(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Regions => ("regions", "Regions", "Instances"),
            Self::Calls => ("calls", "Calls", "Calls"),
            Self::Counters => ("counters", "Counters", "Processes"),
            Self::Timers => ("timers", "Timers", "Intervals"),
            Self::Delays => ("delays", "Scheduling delay", "Waits"),
            Self::Profile => ("profile", "Profile", "Samples"),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Unit {
    #[default]
    Ns,
    Count,
}

impl Unit {
    /// A value as people read it.
    pub fn text(self, value: i64) -> String {
        match self {
            Self::Ns if value != 0 => format::duration(value),
            _ => format::number(value as f64),
        }
    }
}

/// What a comparison says of a recording as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Overview {
    pub duration_ns: i64,
    pub events: u64,
    pub lost: u64,
    pub complete: bool,
    /// Of the profile.
    pub samples: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Digest {
    pub(super) overview: Overview,
    /// By kind, category and name.
    pub(super) sums: BTreeMap<(Kind, String, String), Sum>,
    /// The time that one sample of the profile stands for, if that is known.
    pub(super) sample_ns: Option<f64>,
    /// The call tree, depth first: each function's name, depth and samples.
    pub(super) tree: Vec<(String, u32, u64)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Sum {
    pub unit: Unit,
    pub value: i64,
    pub samples: u64,
    /// Of `value`, as far as the spread of its samples tells.
    pub variance: f64,
}

impl Digest {
    pub fn new(model: &Model) -> Self {
        let summary = report::summary(model, &Filter::default());
        let (duration_ns, lost, complete) = (summary.duration_ns, summary.lost, summary.complete);
        let overview = Overview { duration_ns, events: summary.total, lost, complete, samples: 0 };
        let mut digest = Self { overview, ..Self::default() };
        digest.add_spans(model);
        digest.add_totals(model);
        digest.add_delays(model);
        digest.add_profile(model);
        digest
    }

    fn add(&mut self, kind: Kind, category: &str, name: &str, part: Sum) {
        let sum = self.sums.entry((kind, category.to_owned(), name.to_owned())).or_default();
        *sum = Sum {
            unit: part.unit,
            value: sum.value.saturating_add(part.value),
            samples: sum.samples.saturating_add(part.samples),
            variance: sum.variance + part.variance,
        };
    }

    /// Functions go by name alone, since the two programs' files often have different names.
    fn add_spans(&mut self, model: &Model) {
        let all = Filter::default();
        let mut spreads: FxHashMap<LabelId, Spread> = FxHashMap::default();
        let tracks = model.tracks.values().filter(|track| track.kind == TrackKind::Spans);
        for row in tracks.flat_map(|track| track.lanes()).flat_map(|lane| lane.rows(TimeRange::ALL))
        {
            row.label()
                .into_iter()
                .for_each(|label| spreads.entry(label).or_default().add(row.len_ns()));
        }
        for (id, label) in model.labels.all().iter() {
            let (kind, category) = match label.kind {
                LabelKind::Region => (Kind::Regions, &model.strings[label.category]),
                LabelKind::Function => (Kind::Calls, ""),
                _ => continue,
            };
            if let Some(spread) = spreads.get(&id) {
                self.add(
                    kind,
                    category,
                    model.label_name(id),
                    Sum { variance: spread.squares, ..Sum::default() },
                );
            }
        }
        for region in report::regions(model, &all).regions {
            let sum = Sum { value: region.total_ns, samples: region.count, ..Sum::default() };
            self.add(Kind::Regions, &region.category, &region.name, sum);
        }
        for function in report::calls(model, &all).functions {
            let by_count = (Unit::Count, function.calls as i64);
            let (unit, value) = function.total_ns.map_or(by_count, |ns| (Unit::Ns, ns));
            self.add(
                Kind::Calls,
                "",
                &function.name,
                Sum { unit, value, samples: function.calls, variance: 0.0 },
            );
        }
    }

    fn add_totals(&mut self, model: &Model) {
        for counter in &model.counters {
            let sum = Sum { unit: Unit::Count, value: counter.total, samples: 1, variance: 0.0 };
            self.add(Kind::Counters, &counter.category, &counter.name, sum);
        }
        for timer in &model.timers {
            // Only the extremes are known. Their distance is commonly about four deviations.
            let deviation = (timer.max_ns as f64 - timer.min_ns as f64) / 4.0;
            let variance = timer.intervals as f64 * deviation * deviation;
            let sum =
                Sum { unit: Unit::Ns, value: timer.total_ns, samples: timer.intervals, variance };
            self.add(Kind::Timers, &timer.category, &timer.name, sum);
        }
    }

    /// Of what was asked to be recorded, or else of every thread but the recorder's.
    fn add_delays(&mut self, model: &Model) {
        let has_target = model.processes.values().any(|process| process.is_target);
        for (thread, _) in model.threads.iter() {
            let process = model.process_of(thread);
            let is_wanted = if has_target { process.is_target } else { !process.is_recorder };
            let Some(states) = model.states(thread).filter(|_| is_wanted) else { continue };
            let mut sum = Sum::default();
            for row in states.rows(TimeRange::ALL) {
                if let ThreadState::Waiting { is_whole: true, .. } = ThreadState::from_row(&row) {
                    // Whether a long wait happens at all is chance, so each counts in full.
                    sum.variance += (row.len_ns() as f64).powi(2);
                    (sum.value, sum.samples) = (sum.value + row.len_ns(), sum.samples + 1);
                }
            }
            self.add(Kind::Delays, "", model.thread_name(thread), sum);
        }
    }

    fn add_profile(&mut self, model: &Model) {
        let weigh = |weight| profile::weigh(model, &Selection::new(Filter::default(), weight));
        let (counted, timed) = (weigh(Weight::Samples), weigh(Weight::OnCpu));
        self.overview.samples = counted.samples;
        let is_timed = timed.unit == WeightUnit::Nanoseconds && timed.samples > 0;
        self.sample_ns = is_timed.then(|| timed.weight as f64 / timed.samples as f64);
        let paths = Paths::new(model, &counted, &[]);
        for function in paths.functions().into_iter().filter(|function| function.self_weight > 0) {
            let samples = function.self_weight;
            let value = samples.try_into().unwrap_or(i64::MAX);
            let sum = Sum { unit: Unit::Count, value, samples, variance: samples as f64 };
            self.add(Kind::Profile, "", model.function_name(function.function), sum);
        }
        let least = counted.samples as f64 * MIN_DRAWN_SHARE;
        let nodes = paths.tree(false).into_iter().filter(|node| node.total as f64 >= least);
        self.tree = nodes
            .map(|node| (model.function_name(node.function).to_owned(), node.depth, node.total))
            .collect();
    }

    /// What one sample of each profile counts for: its time if both know it, since their rates may differ.
    pub(super) fn sample_weights(&self, other: &Self) -> (Unit, [f64; 2]) {
        match self.sample_ns.zip(other.sample_ns) {
            Some(ns) => (Unit::Ns, ns.into()),
            None => (Unit::Count, [1.0; 2]),
        }
    }
}

/// Welford's running sum of squared distances from the mean, which is the variance of the total.
#[derive(Default)]
struct Spread {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Spread {
    fn add(&mut self, duration_ns: i64) {
        let distance = duration_ns as f64 - self.mean;
        self.count += 1.0;
        self.mean += distance / self.count;
        self.squares += distance * (duration_ns as f64 - self.mean);
    }
}
