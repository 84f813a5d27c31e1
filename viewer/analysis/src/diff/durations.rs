//! The spans of one name, reduced to what tells a change from noise.
//!
//! Other work on the machine only ever adds time. So each span counts without its waits for a CPU,
//! and the usual duration is the lower quartile.

use std::ops::Add;

use ringscope_model::store::{Class, Lane, Row};
use ringscope_model::time::TimeRange;
use ringscope_model::{LabelId, Model, Owner, TrackKind};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::completeness::OpenSpan;
use crate::distribution::Distribution;

/// A shorter span holds no wait that matters, and is not looked up.
const MIN_WAITING_NS: i64 = 20_000;
/// A span that is under way when the recording stops is too short to matter below this.
const HARMLESS_OPEN_NS: i64 = 5_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Estimate {
    pub value: f64,
    pub variance: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Durations {
    pub count: u64,
    /// Those that waited for a CPU for a tenth of their time.
    pub contended: u64,
    pub whole_ns: f64,
    /// Their sum without the waits.
    pub total: Estimate,
    /// The usual duration, times `count`.
    pub usual_total: Estimate,
    pub unclosed: Unclosed,
}

/// Spans without an end that could matter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unclosed {
    /// Their thread ended.
    pub abandoned: u64,
    pub unknown: u64,
}

#[derive(Default)]
struct Gatherer {
    durations: Durations,
    mean_ns: f64,
    distribution: Distribution,
    longest_closed_ns: i64,
    longest_under_way_ns: i64,
}

pub(super) fn by_label(model: &Model) -> FxHashMap<LabelId, Durations> {
    let mut gatherers: FxHashMap<LabelId, Gatherer> = FxHashMap::default();
    for track in model.tracks.values().filter(|track| track.kind == TrackKind::Spans) {
        let states =
            if let Owner::Thread(thread) = track.owner { model.states(thread) } else { None };
        for row in track.lanes().iter().flat_map(|lane| lane.rows(TimeRange::ALL)) {
            let Some(label) = row.label() else { continue };
            let waited_ns = states.map_or(0, |states| waited_ns(states, &row));
            gatherers.entry(label).or_default().add(
                &row,
                waited_ns,
                OpenSpan::of(model, track, &row),
            );
        }
    }
    gatherers.into_iter().map(|(label, gatherer)| (label, gatherer.finish())).collect()
}

fn waited_ns(states: &Lane, span: &Row) -> i64 {
    if span.len_ns() < MIN_WAITING_NS {
        return 0;
    }
    let totals = states.totals(span.range());
    totals.ns(Class::Runnable) + totals.ns(Class::Preempted)
}

impl Gatherer {
    fn add(&mut self, row: &Row, waited_ns: i64, open: Option<OpenSpan>) {
        let (all, own_ns) = (&mut self.durations, row.len_ns() - waited_ns);
        all.count += 1;
        all.contended += u64::from(waited_ns > row.len_ns() / 10);
        all.whole_ns += row.len_ns() as f64;
        all.total.value += own_ns as f64;
        // Welford's running sum of squared distances from the mean is the variance of the total.
        let distance = own_ns as f64 - self.mean_ns;
        self.mean_ns += distance / all.count as f64;
        all.total.variance += distance * (own_ns as f64 - self.mean_ns);
        self.distribution.add(own_ns);
        match open {
            None => self.longest_closed_ns = self.longest_closed_ns.max(row.len_ns()),
            Some(OpenSpan::UnderWay) => {
                self.longest_under_way_ns = self.longest_under_way_ns.max(row.len_ns())
            }
            Some(OpenSpan::Abandoned) => all.unclosed.abandoned += 1,
            Some(OpenSpan::Unknown) => all.unclosed.unknown += 1,
        }
    }

    fn finish(mut self) -> Durations {
        let [low, quartile, high] =
            [0.1, 0.25, 0.4].map(|it| self.distribution.percentile_ns(it) as f64);
        let count = self.durations.count as f64;
        // A quantile's variance is p (1 - p) / (n f²), with the density f taken from its neighbours.
        let variance = count * 0.25 * 0.75 * ((high - low) / 0.3).powi(2);
        self.durations.usual_total = Estimate { value: quartile * count, variance };
        let is_unusual = self.longest_under_way_ns > self.longest_closed_ns.max(HARMLESS_OPEN_NS);
        self.durations.unclosed.unknown += u64::from(is_unusual);
        self.durations
    }
}

impl Add for Estimate {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { value: self.value + other.value, variance: self.variance + other.variance }
    }
}

impl Add for Durations {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            contended: self.contended + other.contended,
            whole_ns: self.whole_ns + other.whole_ns,
            total: self.total + other.total,
            usual_total: self.usual_total + other.usual_total,
            unclosed: Unclosed {
                abandoned: self.unclosed.abandoned + other.unclosed.abandoned,
                unknown: self.unclosed.unknown + other.unclosed.unknown,
            },
        }
    }
}
