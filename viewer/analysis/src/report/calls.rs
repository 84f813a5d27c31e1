//! How often each traced function was called, for how long, and from where.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ringscope_model::store::{Class, Lane, Row};
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{
    CALLER_FIELD, CALLER_FILE_FIELD, CONTINUED_FIELD, FieldValue, LabelId, LabelKind, Model,
    NestedSpan, Owner, Track, TrackId, TrackKind,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::kind::{Report, ReportKind};
use super::regions::SpanPlace;
use super::request::Request;
use crate::filter::Filter;
use crate::table::ColumnType::{Count, Duration, Milliseconds, Name, Text, Time};
use crate::table::{Layout, Table};

pub const KIND: ReportKind = ReportKind::new(
    "calls",
    "Each traced function's calls, times, callers and callees",
    |model, request| Ok(Box::new(calls(model, &request.filter))),
);

/// How many functions a terminal lists callers and callees for, and how many of each.
const FUNCTIONS_IN_GRAPH: usize = 20;
const EDGES_IN_GRAPH: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallsReport {
    /// By total time, longest first, and then by calls.
    pub functions: Vec<FunctionCalls>,
}

/// The times are `None` where only entries were recorded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FunctionCalls {
    pub name: String,
    pub module: String,
    pub calls: u64,
    /// A call inside another of the same function adds nothing.
    pub total_ns: Option<i64>,
    pub self_ns: Option<i64>,
    /// The part of `total_ns` that the thread ran for, if its scheduling is known.
    pub on_cpu_ns: Option<i64>,
    pub slowest: Option<SpanPlace>,
    /// Most calls first.
    pub callers: Vec<CallEdge>,
    pub callees: Vec<CallEdge>,
}

/// The calls between a function and one other.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallEdge {
    pub name: String,
    pub module: String,
    pub calls: u64,
    /// This edge's part of the callee's `total_ns`.
    pub total_ns: Option<i64>,
}

/// Counts, whole, the calls that begin in the filter's window.
pub fn calls(model: &Model, filter: &Filter) -> CallsReport {
    let window = filter.search_range(model);
    let mut sites = Sites::default();
    for (id, track) in model.tracks.iter().filter(|(_, it)| filter.allows_owner(model, it.owner)) {
        match track.kind {
            TrackKind::Spans => add_spans(model, id, window, &mut sites),
            TrackKind::Instants => {
                let is_call = |row: &Row| row.label().is_some_and(|it| is_function(model, it));
                for row in track.lane().rows(window).filter(is_call) {
                    sites.entry((row.value, row.aux)).or_default().calls += 1;
                }
            }
            _ => {}
        }
    }
    CallsReport { functions: functions_from_sites(model, sites) }
}

/// By the `value` and the `aux` of their rows: the function, and the details that name its caller.
type Sites = FxHashMap<(u64, u64), Site>;

#[derive(Default)]
struct Site {
    calls: u64,
    total_ns: i64,
    self_ns: i64,
    on_cpu_ns: Option<i64>,
    /// `None` if no call has a duration.
    slowest: Option<SpanPlace>,
}

fn is_function(model: &Model, label: LabelId) -> bool {
    model.labels[label].kind == LabelKind::Function
}

fn add_spans(model: &Model, id: TrackId, window: TimeRange, sites: &mut Sites) {
    let track = &model.tracks[id];
    // The callees of a call that begins in the window may lie after it.
    let outermost_end = track.lane().rows(window).next_back().map_or(window.end, |row| row.end);
    let range = TimeRange::new(window.start, window.end.max(outermost_end));
    let mut runs = None;
    track.walk_spans(range, |span, around| {
        if !is_function(model, span.label) || !window.contains(span.row.start) {
            return;
        }
        let site = sites.entry((span.row.value, span.row.aux)).or_default();
        let duration_ns = span.row.len_ns();
        site.calls += 1;
        site.self_ns = site.self_ns.saturating_add(span.self_ns);
        let is_same =
            |outer: &NestedSpan| outer.label == span.label && window.contains(outer.row.start);
        if !around.iter().rev().any(is_same) {
            site.total_ns = site.total_ns.saturating_add(duration_ns);
            if let Some(runs) = runs.get_or_insert_with(|| Runs::new(model, track, range)) {
                let before_ns = site.on_cpu_ns.unwrap_or(0);
                site.on_cpu_ns = Some(before_ns.saturating_add(runs.ns_within(span.row.range())));
            }
        }
        if site.slowest.is_none_or(|slowest| duration_ns > slowest.duration_ns) {
            let start_ns = span.row.start - model.range().start;
            site.slowest = Some(SpanPlace { track: id, depth: span.depth, start_ns, duration_ns });
        }
    });
}

/// When a thread was on a CPU.
struct Runs<'a> {
    states: &'a Lane,
    /// The run that the last call ended in. Most calls lie within it.
    last: TimeRange,
}

impl<'a> Runs<'a> {
    fn new(model: &'a Model, track: &Track, range: TimeRange) -> Option<Self> {
        let Owner::Thread(thread) = track.owner else { return None };
        let states = model.states(thread).filter(|it| it.totals(range).ns(Class::Running) > 0)?;
        Some(Self { states, last: TimeRange::default() })
    }

    #[inline]
    fn ns_within(&mut self, call: TimeRange) -> TimeNs {
        if self.last.start <= call.start && call.end <= self.last.end {
            return call.len_ns();
        }
        let run = self.states.row_at(call.end).filter(|row| row.class == Class::Running);
        self.last = run.map_or(self.last, |row| row.range());
        self.states.totals(call).ns(Class::Running)
    }
}

fn functions_from_sites(model: &Model, sites: Sites) -> Vec<FunctionCalls> {
    // By name and module.
    type Key = (String, String);
    let add = |sum: &mut Option<i64>, ns: Option<i64>| {
        *sum = sum.iter().copied().chain(ns).reduce(i64::saturating_add);
    };
    let mut functions: BTreeMap<Key, FunctionCalls> = BTreeMap::new();
    let mut edges: BTreeMap<(Key, Key), (u64, Option<i64>)> = BTreeMap::new();
    for ((value, aux), site) in sites.into_iter().collect::<BTreeMap<_, _>>() {
        let row = Row::instant(0, value, aux);
        let label = model.labels[LabelId(value as u32)];
        let key = (model.strings[label.name].to_owned(), model.strings[label.category].to_owned());
        let fields = row
            .details()
            .and_then(|it| model.details.get(it))
            .map_or_else(Vec::new, |it| it.fields);
        let field = |wanted| fields.iter().find(|(name, _)| name == wanted).map(|(_, value)| value);
        let calls = if field(CONTINUED_FIELD).is_some() { 0 } else { site.calls };
        let total_ns = site.slowest.map(|_| site.total_ns);

        let function = functions.entry(key.clone()).or_default();
        function.calls += calls;
        add(&mut function.total_ns, total_ns);
        add(&mut function.self_ns, site.slowest.map(|_| site.self_ns));
        add(&mut function.on_cpu_ns, site.on_cpu_ns);
        let slowest = function.slowest.into_iter().chain(site.slowest);
        function.slowest = slowest.min_by_key(|it| (Reverse(it.duration_ns), it.start_ns));
        if let Some(caller) = field(CALLER_FIELD).filter(|_| calls > 0) {
            let module =
                field(CALLER_FILE_FIELD).map_or_else(|| key.1.clone(), FieldValue::to_string);
            let edge = edges.entry(((caller.to_string(), module), key)).or_default();
            edge.0 += calls;
            add(&mut edge.1, total_ns);
        }
    }
    for ((caller, callee), (calls, total_ns)) in edges {
        let edge = |(name, module): &Key| CallEdge {
            name: name.clone(),
            module: module.clone(),
            calls,
            total_ns,
        };
        functions.get_mut(&caller).into_iter().for_each(|it| it.callees.push(edge(&callee)));
        functions.get_mut(&callee).into_iter().for_each(|it| it.callers.push(edge(&caller)));
    }
    let finish = |((name, module), mut function): (Key, FunctionCalls)| {
        function.callers.sort_by_key(|edge| Reverse(edge.calls));
        function.callees.sort_by_key(|edge| Reverse(edge.calls));
        FunctionCalls { name, module, ..function }
    };
    let mut functions: Vec<_> = functions.into_iter().map(finish).collect();
    functions.sort_by_key(|function| Reverse((function.total_ns, function.calls)));
    functions
}

impl Report for CallsReport {
    fn layout(&self, _: &Model, _: &Request) -> Layout {
        [calls_table(&self.functions), graph_table(&self.functions)].into()
    }
}

pub fn calls_table<'a>(functions: impl IntoIterator<Item = &'a FunctionCalls>) -> Table {
    const ONLY_ENTRIES: &str =
        "Only entries were recorded. For durations, build with -finstrument-functions.";

    let functions: Vec<_> = functions.into_iter().collect();
    let has_times = functions.iter().any(|function| function.total_ns.is_some());
    Table::of("Functions", functions)
        .column("Function", Name, |it| &it.name)
        .column("Total", Milliseconds, |it| it.total_ns)
        .column("Self", Milliseconds, |it| it.self_ns)
        .column("On CPU", Milliseconds, |it| it.on_cpu_ns)
        .column("Calls", Count, |it| it.calls)
        .column("Slowest", Duration, |it| it.slowest.map(|call| call.duration_ns))
        .column("At", Time, |it| it.slowest.map(|call| call.start_ns))
        .extra_column("Module", Text, |it| &it.module)
        .note((!has_times).then(|| ONLY_ENTRIES.to_owned()))
        .when_empty("No calls. Record them with --functions or --kernel-functions.")
        .finish()
}

/// A function, or one of the edges below it.
#[derive(Clone, Copy)]
struct GraphRow<'a> {
    function: &'a FunctionCalls,
    /// With its arrow.
    edge: Option<(char, &'a CallEdge)>,
    is_extra: bool,
}

fn graph_table(functions: &[FunctionCalls]) -> Table {
    let mut rows = Vec::new();
    for (place, function) in functions.iter().enumerate() {
        let is_extra = place >= FUNCTIONS_IN_GRAPH;
        rows.push(GraphRow { function, edge: None, is_extra });
        for (arrow, edges) in [('←', &function.callers), ('→', &function.callees)] {
            rows.extend(edges.iter().enumerate().map(|(place, edge)| GraphRow {
                function,
                edge: Some((arrow, edge)),
                is_extra: is_extra || place >= EDGES_IN_GRAPH,
            }));
        }
    }
    let note = rows.iter().any(|row| row.is_extra).then(|| {
        format!(
            "Up to {FUNCTIONS_IN_GRAPH} functions are shown, with {EDGES_IN_GRAPH} callers and \
             {EDGES_IN_GRAPH} callees each; --csv=graph and --json have all."
        )
    });
    Table::of("Graph", rows)
        .extra_column("Function", Text, |it| &it.function.name)
        .column("Callers (←) and callees (→)", Name, |it| match it.edge {
            Some((arrow, edge)) => format!("{arrow} {}", edge.name),
            None => it.function.name.clone(),
        })
        .column("Calls", Count, |it| it.edge.map_or(it.function.calls, |(_, edge)| edge.calls))
        .extra_column("Total", Duration, |it| {
            it.edge.map_or(it.function.total_ns, |(_, edge)| edge.total_ns)
        })
        .tree(|it| it.edge.is_some().into())
        .groups(|it| (&it.function.name, &it.function.module))
        .extra_rows(|it| it.is_extra)
        .note(note)
        .finish()
}
