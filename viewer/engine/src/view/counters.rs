//! The totals of counters and timers, and the statistics of regions.

use std::collections::BTreeMap;

use ringscope_analysis::report::{self, CountersReport, Filter, RegionStats, SpanPlace};
use ringscope_model::time::TimeRange;
use ringscope_model::{Model, TrackKind};
use serde::{Deserialize, Serialize};

use super::totals::MAX_SUMMED_SPANS;
use super::{Found, Query, Scope};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetCounters;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counters {
    pub report: CountersReport,
    /// By pid.
    pub process_names: BTreeMap<u32, String>,
}

impl Query for GetCounters {
    type Answer = Counters;

    fn answer(&self, model: &Model) -> Counters {
        let report = report::counters(&model.totals, &Filter::default());
        Counters { process_names: report.process_names(model), report }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetRegions(pub Scope);

impl Query for GetRegions {
    /// Each with its slowest instance. `None` if there are too many spans to go through.
    type Answer = Option<Vec<(RegionStats, Option<Found>)>>;

    fn answer(&self, model: &Model) -> Self::Answer {
        let filter = self.0.filter(model);
        let tracks = model.tracks.values().filter(|track| {
            track.kind == TrackKind::Spans && filter.allows_owner(model, track.owner)
        });
        let indices =
            tracks.flat_map(|track| track.lanes()).map(|lane| lane.indices(self.0.time()));
        if indices.map(|indices| indices.end - indices.start).sum::<u64>() > MAX_SUMMED_SPANS {
            return None;
        }
        let with_slowest = |stats: RegionStats| {
            let slowest = stats.slowest.and_then(|place| find(model, place));
            (stats, slowest)
        };
        Some(report::regions(model, &filter).regions.into_iter().map(with_slowest).collect())
    }
}

/// Spans of no length may start at the same moment.
pub(super) fn find(model: &Model, place: SpanPlace) -> Option<Found> {
    let start = model.range().start + place.start_ns;
    let first = Found::at(model, place.track, place.depth as u32, start);
    let from_start = std::iter::successors(first, |found| found.item.step(1)?.find(model));
    let wanted = TimeRange::new(start, start + place.duration_ns);
    from_start.take_while(|found| found.range.start <= start).find(|found| found.range == wanted)
}
