//! How long the regions of each name took.

use std::cmp::Reverse;

use ringscope_model::store::Class;
use ringscope_model::time::TimeRange;
use ringscope_model::{LabelId, LabelKind, Model, TrackId, TrackKind};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::kind::{Report, ReportKind};
use super::request::Request;
use crate::distribution::{Distribution, HistogramBar};
use crate::filter::Filter;
use crate::table::ColumnType::{Count, Milliseconds, Name, Text};
use crate::table::{Layout, Table};

pub const KIND: ReportKind =
    ReportKind::new("regions", "Time in each named region", |model, request| {
        Ok(Box::new(regions(model, &request.filter)))
    });

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RegionsReport {
    /// By total time, longest first.
    pub regions: Vec<RegionStats>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RegionStats {
    pub category: String,
    pub name: String,
    pub count: u64,
    /// A region inside one of the same name adds nothing.
    pub total_ns: i64,
    pub self_ns: i64,
    pub p50_ns: i64,
    pub p99_ns: i64,
    pub max_ns: i64,
    /// Of `count`, those whose end was not seen. They stay out of the percentiles and the maximum.
    pub unclosed: u64,
    pub histogram: Vec<HistogramBar>,
    pub slowest: Option<SpanPlace>,
}

/// Where one span is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SpanPlace {
    pub track: TrackId,
    pub depth: usize,
    pub start_ns: i64,
    pub duration_ns: i64,
}

/// Counts, whole, the regions that begin in the filter's window.
pub fn regions(model: &Model, filter: &Filter) -> RegionsReport {
    let window = filter.search_range(model);
    let mut by_label: FxHashMap<LabelId, (RegionStats, Distribution)> = FxHashMap::default();
    for (id, track) in model.tracks.iter() {
        if track.kind != TrackKind::Spans || !filter.allows_owner(model, track.owner) {
            continue;
        }
        // The children of a region that begins in the window may lie after it.
        let outermost_end = track.lane().rows(window).next_back().map_or(window.end, |row| row.end);
        track.walk_spans(
            TimeRange::new(window.start, window.end.max(outermost_end)),
            |span, around| {
                if model.labels[span.label].kind != LabelKind::Region
                    || !window.contains(span.row.start)
                {
                    return;
                }
                let (stats, durations) = by_label.entry(span.label).or_default();
                let duration_ns = span.row.len_ns();
                stats.count += 1;
                stats.self_ns = stats.self_ns.saturating_add(span.self_ns);
                if !around
                    .iter()
                    .any(|outer| outer.label == span.label && window.contains(outer.row.start))
                {
                    stats.total_ns = stats.total_ns.saturating_add(duration_ns);
                }
                if span.row.class == Class::Unclosed {
                    stats.unclosed += 1;
                    return;
                }
                durations.add(duration_ns);
                if stats.slowest.is_none_or(|slowest| duration_ns > slowest.duration_ns) {
                    let start_ns = span.row.start - model.range().start;
                    stats.slowest =
                        Some(SpanPlace { track: id, depth: span.depth, start_ns, duration_ns });
                }
            },
        );
    }
    let finish =
        |(label, (stats, mut durations)): (LabelId, (RegionStats, Distribution))| RegionStats {
            category: model.strings[model.labels[label].category].to_owned(),
            name: model.label_name(label).to_owned(),
            p50_ns: durations.percentile_ns(0.5),
            p99_ns: durations.percentile_ns(0.99),
            max_ns: durations.max_ns(),
            histogram: durations.histogram(),
            ..stats
        };
    let mut regions: Vec<RegionStats> = by_label.into_iter().map(finish).collect();
    regions.sort_by_cached_key(|stats| {
        (Reverse(stats.total_ns), stats.category.clone(), stats.name.clone())
    });
    RegionsReport { regions }
}

impl Report for RegionsReport {
    fn layout(&self, _: &Model, _: &Request) -> Layout {
        [regions_table(&self.regions)].into()
    }
}

pub fn regions_table<'a>(regions: impl IntoIterator<Item = &'a RegionStats>) -> Table {
    let if_closed = |stats: &RegionStats, ns: i64| (stats.unclosed < stats.count).then_some(ns);
    Table::of("Regions", regions)
        .column("Region", Name, |it| &it.name)
        .column("Total", Milliseconds, |it| it.total_ns)
        .column("Self", Milliseconds, |it| it.self_ns)
        .column("Count", Count, |it| it.count)
        .column("Never ended", Count, |it| (it.unclosed > 0).then_some(it.unclosed))
        .column("Median", Milliseconds, |it| if_closed(it, it.p50_ns))
        .column("p99", Milliseconds, |it| if_closed(it, it.p99_ns))
        .column("Max", Milliseconds, |it| if_closed(it, it.max_ns))
        .column("Category", Text, |it| &it.category)
        .when_empty(
            "No regions. They come from `record --span`, Git's Trace2 and the probe library.",
        )
        .finish()
}
