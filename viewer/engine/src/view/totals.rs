//! Exact sums over a selection: by thread, by CPU, by span name and by counter.

use ringscope_model::store::{Class, Summary};
use ringscope_model::time::TimeRange;
use ringscope_model::{
    LabelId, LabelKind, Model, NestedSpan, Owner, PROCESS_TREE_TRACK, SourceId, TREE_TRACK,
    ThreadId, Track, TrackId, TrackKind, naming,
};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::{Found, Query, Scope};

/// Spans are summed one by one. More than this many would hold up the timeline for seconds.
pub(super) const MAX_SUMMED_SPANS: u64 = 10_000_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetTotals {
    pub scope: Scope,
    pub by: TotalsBy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TotalsBy {
    Thread,
    Cpu,
    Span,
    Counter,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Totals {
    Threads(Vec<ThreadTotals>),
    Cpus(Vec<CpuTotals>),
    Spans(Vec<SpanTotals>),
    TooManySpans(u64),
    Counters(Vec<CounterTotals>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThreadTotals {
    pub track: TrackId,
    pub name: String,
    pub tid: u32,
    pub process: String,
    /// Running, runnable, preempted, sleeping, uninterruptible and unknown. They add up to the
    /// part of the thread's life that is selected.
    pub state_ns: [i64; 6],
    /// The running time's part of the selected time.
    pub share: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CpuTotals {
    pub track: TrackId,
    pub number: u32,
    pub runs: u64,
    pub busy_ns: i64,
    pub share: f64,
    /// `None` if not every task was recorded.
    pub idle_ns: Option<i64>,
    pub unknown_ns: i64,
    pub interrupts: u64,
    pub interrupt_ns: i64,
}

/// Of the parts of spans that lie in the selection.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SpanTotals {
    pub name: String,
    pub count: u64,
    /// A span inside another of its name is not counted twice.
    pub total_ns: i64,
    pub self_ns: i64,
    pub longest_ns: i64,
    pub longest: Option<Found>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CounterTotals {
    pub track: TrackId,
    pub name: String,
    pub owner: String,
    pub unit: String,
    pub first: f64,
    pub last: f64,
    pub min: f64,
    pub max: f64,
}

impl Query for GetTotals {
    type Answer = Totals;

    fn answer(&self, model: &Model) -> Totals {
        let (scope, range) = (&self.scope, self.scope.time().clip(model.range()));
        match self.by {
            TotalsBy::Thread => {
                let threads = scope
                    .threads(model)
                    .unwrap_or_else(|| model.tasks.threads().iter().map(|(id, _)| id).collect());
                Totals::Threads(
                    threads
                        .into_iter()
                        .filter_map(|thread| thread_totals(model, thread, range))
                        .collect(),
                )
            }
            TotalsBy::Cpu => Totals::Cpus(cpu_totals(model, scope, range)),
            TotalsBy::Span => span_totals(model, scope),
            TotalsBy::Counter => {
                let totals = |(id, track)| counter_totals(model, id, track, scope.time());
                Totals::Counters(scope.tracks(model).into_iter().filter_map(totals).collect())
            }
        }
    }
}

fn thread_totals(model: &Model, id: ThreadId, range: TimeRange) -> Option<ThreadTotals> {
    let thread = &model.tasks[id];
    let life = Some(thread.life_in(range)).filter(|life| !life.is_empty())?;
    let totals = model.states(id)?.totals(life);
    let mut state_ns: [i64; 6] = std::array::from_fn(|class| totals.class_ns[class]);
    state_ns[Class::Unknown as usize] += life.len_ns() - state_ns.iter().sum::<i64>();
    Some(ThreadTotals {
        track: thread.states?,
        name: model.thread_name(id).into(),
        tid: thread.tid,
        process: naming::owner_name(model, Owner::Process(thread.process)),
        state_ns,
        share: totals.ns(Class::Running) as f64 / range.len_ns() as f64,
    })
}

fn cpu_totals(model: &Model, scope: &Scope, range: TimeRange) -> Vec<CpuTotals> {
    let selected = scope.cpus(model);
    let totals = |track: Option<TrackId>| {
        track.map_or(Summary::EMPTY, |track| model.tracks[track].lane().totals(range))
    };
    let recorded: FxHashMap<_, _> =
        model.sources.iter().map(|(id, _)| (id, recorded_time(model, id))).collect();
    let cpus = model.cpus.iter().filter(|(id, _)| selected.contains(id));
    let mut all: Vec<CpuTotals> = cpus
        .filter_map(|(_, cpu)| {
            let (runs, interrupts) = (totals(cpu.runs), totals(cpu.interrupts));
            let unrecorded_ns = range.len_ns() - range.clip(recorded[&cpu.source]).len_ns();
            let (busy_ns, unknown_ns) =
                (runs.ns(Class::Running), runs.ns(Class::Unknown) + unrecorded_ns);
            Some(CpuTotals {
                track: cpu.runs?,
                number: cpu.number,
                runs: runs.count,
                busy_ns,
                share: busy_ns as f64 / range.len_ns().max(1) as f64,
                idle_ns: cpu.sees_all_tasks.then(|| range.len_ns() - busy_ns - unknown_ns),
                unknown_ns,
                interrupts: interrupts.count,
                interrupt_ns: interrupts.ns(Class::Running),
            })
        })
        .collect();
    all.sort_by_key(|cpu| cpu.number);
    all
}

/// Of several recordings, one may begin later or end sooner. Its threads have states until its end.
fn recorded_time(model: &Model, source: SourceId) -> TimeRange {
    let threads = model.tasks.threads().iter().map(|(id, _)| id);
    let own = threads
        .filter(|&id| model.sources.len() > 1 && model.tasks.process_of(id).source == source);
    let seen = own.filter_map(|id| {
        let states = model.states(id)?;
        Some(TimeRange::new(states.rows_by_index(0..1).next()?.start, states.end()))
    });
    seen.reduce(TimeRange::hull).unwrap_or(model.range())
}

fn span_totals(model: &Model, scope: &Scope) -> Totals {
    let range = scope.time();
    let mut tracks = scope.tracks(model);
    tracks.retain(|(_, track)| track.kind == TrackKind::Spans);
    let indices =
        tracks.iter().flat_map(|(_, track)| track.lanes()).map(|lane| lane.indices(range));
    let count = indices.map(|indices| indices.end - indices.start).sum();
    if count > MAX_SUMMED_SPANS {
        return Totals::TooManySpans(count);
    }
    let mut by_label: FxHashMap<LabelId, SpanTotals> = FxHashMap::default();
    // That of all processes has Git's once more, under other names.
    tracks.retain(|(_, track)| {
        !scope.tracks.is_empty() || &model.strings[track.name] != PROCESS_TREE_TRACK
    });
    // Git's tree of processes repeats spans that their threads have too.
    let is_tree = |track: &Track| &model.strings[track.name] == TREE_TRACK;
    tracks.sort_by_key(|(_, track)| is_tree(track));
    let mut processes = FxHashSet::default();
    for (id, track) in tracks {
        let is_tree = is_tree(track);
        track.walk_spans(range, |span, around| {
            let key = |span: &NestedSpan| (span.label, span.row.range());
            if !is_tree && model.labels[span.label].kind == LabelKind::Process {
                processes.insert(key(span));
            }
            let is_new = |span: &&NestedSpan| !(is_tree && processes.contains(&key(span)));
            let ns = span.row.range().clip(range).len_ns();
            if let Some(parent) = around.last().filter(is_new) {
                let self_ns = &mut by_label.entry(parent.label).or_default().self_ns;
                *self_ns = self_ns.saturating_sub(ns);
            }
            if !is_new(&span) {
                return;
            }
            let totals = by_label.entry(span.label).or_default();
            if totals.count == 0 || ns > totals.longest_ns {
                (totals.longest_ns, totals.longest) =
                    (ns, Found::at(model, id, span.depth as u32, span.row.start));
            }
            totals.count += 1;
            totals.self_ns = totals.self_ns.saturating_add(ns);
            if around.iter().rev().all(|outer| outer.label != span.label) {
                totals.total_ns = totals.total_ns.saturating_add(ns);
            }
        });
    }
    let mut all: Vec<_> = by_label.into_iter().collect();
    all.sort_by_key(|&(label, _)| label);
    Totals::Spans(
        all.into_iter()
            .map(|(label, totals)| SpanTotals { name: model.full_label_name(label), ..totals })
            .collect(),
    )
}

fn counter_totals(
    model: &Model,
    id: TrackId,
    track: &Track,
    range: TimeRange,
) -> Option<CounterTotals> {
    let TrackKind::Counter { cumulative, .. } = track.kind else { return None };
    let (lane, inside) = (track.lane(), track.lane().totals(range));
    let last = lane.last_row_from(range.end - 1)?.number();
    // In an excerpt, a counter begins with the value that it had by then.
    let first = match lane.last_row_from(range.start.max(model.range().start)) {
        Some(row) => row.number(),
        None if cumulative => 0.0,
        None => lane.rows(range).next()?.number(),
    };
    Some(CounterTotals {
        track: id,
        name: model.strings[track.name].into(),
        owner: naming::owner_name(model, track.owner),
        unit: naming::unit_name(track.kind).into(),
        first,
        last,
        min: inside.min.min(first),
        max: inside.max.max(first),
    })
}
