//! One recording as sums by name, each with a measure of its noise.

use std::collections::BTreeMap;

use ringscope_model::format;
use ringscope_model::store::Row;
use ringscope_model::time::TimeRange;
use ringscope_model::{CpuRun, LabelKind, Model, Number, ThreadState};
use serde::{Deserialize, Serialize};

use super::durations::{self, Durations, Estimate, Unclosed};
use crate::completeness::{DataKind, MissingData, missing_data};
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

    pub(crate) fn data_kind(self) -> DataKind {
        match self {
            Self::Regions | Self::Calls => DataKind::Spans,
            Self::Counters | Self::Timers => DataKind::Totals,
            Self::Delays => DataKind::Scheduling,
            Self::Profile => DataKind::Samples,
        }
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
    pub fn text(self, value: Number) -> String {
        match self {
            Self::Ns if value != 0 => format::duration(value.to_parts().0),
            _ => format::number(value.to_f64()),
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
    pub(crate) missing: Vec<MissingData>,
    /// The name of the profile's event.
    sampled_event: Option<String>,
    /// The time that one sample of the profile stands for, if that is known.
    pub(super) sample_ns: Option<f64>,
    /// The call tree, depth first: each function's name, depth and samples.
    pub(super) tree: Vec<(String, u32, u64)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Sum {
    pub unit: Unit,
    pub value: Number,
    pub samples: u64,
    /// Of `value`, as far as the spread of its samples tells.
    pub variance: f64,
    /// Of spans, which have their variance there.
    pub durations: Durations,
    /// Of delays, the part behind tasks outside the target.
    pub foreign_ns: f64,
}

impl Sum {
    fn new(unit: Unit, value: impl Into<Number>, samples: u64, variance: f64) -> Self {
        Self { unit, value: value.into(), samples, variance, ..Self::default() }
    }

    /// For spans, without their waits for a CPU.
    pub fn undisturbed_total(&self) -> Estimate {
        let Durations { whole_ns, total, .. } = self.durations;
        let own_share = if whole_ns > 0.0 { total.value / whole_ns } else { 1.0 };
        Estimate {
            value: self.value.to_f64() * own_share,
            variance: self.variance + total.variance,
        }
    }
}

impl Digest {
    pub fn new(model: &Model) -> Self {
        let summary = report::summary(model, &Filter::default());
        let (duration_ns, lost, complete) = (summary.duration_ns, summary.lost, summary.complete);
        let overview = Overview { duration_ns, events: summary.total, lost, complete, samples: 0 };
        let mut digest =
            Self { overview, missing: missing_data(model, TimeRange::ALL), ..Self::default() };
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
            value: sum.value + part.value,
            samples: sum.samples.saturating_add(part.samples),
            variance: sum.variance + part.variance,
            durations: sum.durations + part.durations,
            foreign_ns: sum.foreign_ns + part.foreign_ns,
        };
    }

    /// Functions go by name alone, since the two programs' files often have different names.
    fn add_spans(&mut self, model: &Model) {
        let all = Filter::default();
        let durations = durations::by_label(model);
        for (id, label) in model.labels.all().iter() {
            let (kind, category) = match label.kind {
                LabelKind::Region => (Kind::Regions, &model.strings[label.category]),
                LabelKind::Function => (Kind::Calls, ""),
                _ => continue,
            };
            if let Some(&durations) = durations.get(&id) {
                self.add(kind, category, model.label_name(id), Sum { durations, ..Sum::default() });
            }
        }
        for region in report::regions(model, &all).regions {
            let sum = Sum::new(Unit::Ns, region.total_ns, region.count, 0.0);
            self.add(Kind::Regions, &region.category, &region.name, sum);
        }
        for function in report::calls(model, &all).functions {
            let by_count = (Unit::Count, function.calls as i64);
            let (unit, value) = function.total_ns.map_or(by_count, |ns| (Unit::Ns, ns));
            self.add(Kind::Calls, "", &function.name, Sum::new(unit, value, function.calls, 0.0));
        }
    }

    fn add_totals(&mut self, model: &Model) {
        for counter in model.totals.counters() {
            let sum = Sum::new(Unit::Count, counter.total, 1, 0.0);
            self.add(Kind::Counters, &counter.category, &counter.name, sum);
        }
        for timer in model.totals.timers() {
            // Only the extremes and the mean are known. The longest interval is often a lone one.
            let (count, min, max) =
                (timer.intervals.max(1) as f64, timer.min_ns as f64, timer.max_ns as f64);
            let mean = timer.total_ns as f64 / count;
            let deviation = ((max - min) / 4.0).min(mean - min);
            let variance = count * deviation.powi(2) + (max - mean).max(0.0).powi(2);
            let sum = Sum::new(Unit::Ns, timer.total_ns, timer.intervals, variance);
            self.add(Kind::Timers, &timer.category, &timer.name, sum);
        }
    }

    /// Of what was asked to be recorded, or else of every thread but the recorder's.
    fn add_delays(&mut self, model: &Model) {
        let has_target = model.tasks.processes().values().any(|process| process.is_target);
        for (thread, _) in model.tasks.threads().iter() {
            let process = model.tasks.process_of(thread);
            let is_wanted = if has_target { process.is_target } else { !process.is_recorder };
            let Some(states) = model.states(thread).filter(|_| is_wanted) else { continue };
            let mut sum = Sum::default();
            for row in states.rows(TimeRange::ALL) {
                if let ThreadState::Waiting { is_whole: true, .. } = ThreadState::from_row(&row) {
                    // Whether a long wait happens at all is chance, so each counts in full.
                    sum.variance += (row.len_ns() as f64).powi(2);
                    sum.foreign_ns += if has_target { behind_others_ns(model, &row) } else { 0.0 };
                    (sum.value, sum.samples) = (sum.value + row.len_ns().into(), sum.samples + 1);
                }
            }
            self.add(Kind::Delays, "", model.thread_name(thread), sum);
        }
    }

    fn add_profile(&mut self, model: &Model) {
        let weigh = |weight| profile::weigh(model, &Selection::new(Filter::default(), weight));
        let (counted, timed) = (weigh(Weight::Samples), weigh(Weight::OnCpu));
        self.overview.samples = counted.samples;
        let event = counted.event.map(|event| model.samples.events()[event].name);
        self.sampled_event = event.map(|name| model.strings[name].to_owned());
        let is_timed = timed.unit == WeightUnit::Nanoseconds && timed.samples > 0;
        self.sample_ns = is_timed.then(|| timed.weight as f64 / timed.samples as f64);
        let paths = Paths::new(&model.stacks, &model.strings, &counted, &[]);
        for function in paths.functions().into_iter().filter(|function| function.self_weight > 0) {
            let samples = function.self_weight;
            let value: i64 = samples.try_into().unwrap_or(i64::MAX);
            let sum = Sum::new(Unit::Count, value, samples, samples as f64);
            self.add(Kind::Profile, "", model.function_name(function.function), sum);
        }
        let least = counted.samples as f64 * MIN_DRAWN_SHARE;
        let nodes = paths.tree(false).into_iter().filter(|node| node.total as f64 >= least);
        self.tree = nodes
            .map(|node| (model.function_name(node.function).to_owned(), node.depth, node.total))
            .collect();
    }

    /// The events of the two profiles, if they differ and are not both known to measure time.
    pub(crate) fn unlike_sampling<'a>(&'a self, other: &'a Self) -> Option<[&'a str; 2]> {
        let events = [self.sampled_event.as_deref()?, other.sampled_event.as_deref()?];
        (events[0] != events[1] && self.sample_ns.zip(other.sample_ns).is_none()).then_some(events)
    }

    pub(crate) fn unclosed(&self, kind: Kind, category: &str, name: &str) -> Unclosed {
        let sum = self.sums.get(&(kind, category.to_owned(), name.to_owned()));
        sum.map(|sum| sum.durations.unclosed).unwrap_or_default()
    }

    /// What one sample of each profile counts for: its time if both know it, since their rates may differ.
    pub(super) fn sample_weights(&self, other: &Self) -> (Unit, [f64; 2]) {
        match self.sample_ns.zip(other.sample_ns) {
            Some(ns) => (Unit::Ns, ns.into()),
            None => (Unit::Count, [1.0; 2]),
        }
    }
}

/// How much of a `wait` for a CPU the target's own threads did not take. Short ones are not examined.
fn behind_others_ns(model: &Model, wait: &Row) -> f64 {
    const MIN_NS: i64 = 100_000;
    /// Beyond this many, the runs so far speak for the rest.
    const MAX_RUNS: usize = 64;
    let ThreadState::Waiting { cpu: Some(cpu), .. } = ThreadState::from_row(wait) else {
        return 0.0;
    };
    let Some(runs) = model.cpus[cpu].runs.filter(|_| wait.len_ns() >= MIN_NS) else { return 0.0 };
    let (mut own_ns, mut seen_ns) = (0, wait.len_ns());
    for (run, count) in model.tracks[runs].lane().rows(wait.range()).zip(1..=MAX_RUNS) {
        let is_own =
            CpuRun::from_row(&run).is_some_and(|it| model.tasks.process_of(it.thread).is_target);
        own_ns += if is_own { run.range().clip(wait.range()).len_ns() } else { 0 };
        seen_ns = if count == MAX_RUNS { seen_ns.min(run.end - wait.start) } else { seen_ns };
    }
    wait.len_ns() as f64 * (1.0 - own_ns as f64 / seen_ns.max(1) as f64)
}
