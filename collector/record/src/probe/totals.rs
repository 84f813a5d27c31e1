//! The counters, timers and gauges of one process: their sums over all threads, and their curves.

use std::collections::BTreeMap;

use ringscope_probe::collector::{Definition, Growth, Kind};
use ringscope_protocol::payload::Series;
use ringscope_protocol::probe::{self, Share, Total};
use rustc_hash::FxHashMap;

use super::outbox::Outbox;

/// The shares of further threads are summed under tid 0.
const MAX_SHARES: usize = 4096;
/// Keeps a frame within the limit of tables, however many counters have shares.
const MAX_SHARES_OF_PROCESS: usize = 200_000;
/// Counters, timers and gauges in all the programs that a process runs.
const MAX_MEASURES: usize = 65_536;
/// More levels of gauges than this are sent at once, not at the next flush.
const MAX_WAITING_LEVELS: usize = 1 << 16;

pub struct Totals {
    pid: u32,
    id: u64,
    measures: Vec<Measure>,
    indices: FxHashMap<(u8, String, String), usize>,
    shares_len: usize,
    waiting_levels: usize,
    /// When the curves last got their points.
    plotted_ns: Option<u64>,
    has_changed: bool,
    is_defined: bool,
}

struct Measure {
    kind: Kind,
    sum: Total,
    shares: BTreeMap<u32, Share>,
    /// The newest point of the curve of a counter or a timer.
    plotted: Option<u64>,
    /// The points that have not been sent.
    points: Vec<(u64, f64)>,
}

impl Totals {
    pub fn new(pid: u32, id: u64) -> Self {
        Self {
            pid,
            id,
            measures: Vec::new(),
            indices: FxHashMap::default(),
            shares_len: 0,
            waiting_levels: 0,
            plotted_ns: None,
            has_changed: false,
            is_defined: false,
        }
    }

    /// Beyond the limit, the index of nothing.
    pub fn index_of(&mut self, definition: &Definition) -> usize {
        let Definition { kind, category, name, .. } = definition;
        let key = (*kind as u8, category.clone(), name.clone());
        if self.measures.len() == MAX_MEASURES {
            return self.indices.get(&key).copied().unwrap_or(MAX_MEASURES);
        }
        *self.indices.entry(key).or_insert_with(|| {
            let mut sum = Total::default();
            (sum.category, sum.name, sum.is_timer) =
                (category.clone(), name.clone(), *kind == Kind::Timer);
            let (shares, plotted, points) = Default::default();
            self.measures.push(Measure { kind: *kind, sum, shares, plotted, points });
            self.measures.len() - 1
        })
    }

    /// `thread` is the tid and the name of the thread whose share it is, if shares are wanted.
    pub fn add(&mut self, definition: &Definition, growth: Growth, thread: Option<(u32, String)>) {
        let index = self.index_of(definition);
        let Some(Measure { sum, shares, .. }) = self.measures.get_mut(index) else { return };
        let amount = if sum.is_timer { growth.total_ns } else { growth.count };
        sum.total = sum.total.wrapping_add(amount);
        if sum.is_timer {
            sum.intervals = sum.intervals.wrapping_add(growth.count);
            sum.min_ns =
                [sum.min_ns, growth.min_ns].into_iter().filter(|&ns| ns != 0).min().unwrap_or(0);
            sum.max_ns = sum.max_ns.max(growth.max_ns);
        }
        if let Some((tid, name)) = thread {
            let has_room = shares.len() < MAX_SHARES && self.shares_len < MAX_SHARES_OF_PROCESS;
            let (tid, name) = if has_room || shares.contains_key(&tid) {
                (tid, name)
            } else {
                Default::default()
            };
            self.shares_len += usize::from(!shares.contains_key(&tid));
            let share = shares.entry(tid).or_default();
            (share.tid, share.thread_name, share.value) =
                (tid, name, share.value.wrapping_add(amount));
        }
        self.has_changed = true;
    }

    #[inline]
    pub fn set_level(&mut self, gauge: usize, time_ns: u64, level: f64) {
        if let Some(measure) = self.measures.get_mut(gauge) {
            measure.points.push((time_ns, level));
            self.waiting_levels += 1;
        }
    }

    pub fn is_full(&self) -> bool {
        self.waiting_levels > MAX_WAITING_LEVELS
    }

    /// Adds a point to the curve of each counter and timer that has changed.
    pub fn plot(&mut self, time_ns: u64, is_enabled: bool) {
        let before_ns = self.plotted_ns.unwrap_or(time_ns);
        let time_ns = *self.plotted_ns.insert(time_ns.max(before_ns));
        for Measure { sum, plotted, points, .. } in self.measures.iter_mut().filter(|_| is_enabled)
        {
            if plotted.unwrap_or(0) != sum.total {
                if plotted.replace(sum.total).is_none() {
                    points.push((before_ns, 0.0));
                }
                points.push((time_ns, sum.total as i64 as f64));
            }
        }
    }

    pub fn send(&mut self, outbox: &mut Outbox) {
        self.waiting_levels = 0;
        for measure in self.measures.iter_mut().filter(|measure| !measure.points.is_empty()) {
            // The levels of a gauge come from the rings of many threads.
            measure.points.sort_by_key(|&(time_ns, _)| time_ns);
            let mut series = Series::default();
            series.name = match &measure.sum {
                Total { category, name, .. } if category.is_empty() => name.clone(),
                Total { category, name, .. } => format!("{category}:{name}"),
            };
            series.unit = if measure.sum.is_timer { "ns" } else { "" }.to_owned();
            (series.pid, series.cumulative) = (self.pid as i32, measure.kind != Kind::Gauge);
            outbox.add_points(series, &std::mem::take(&mut measure.points));
        }
        if std::mem::take(&mut self.has_changed) {
            let used = self.measures.iter().filter(|measure| measure.sum.total != 0);
            let with_shares = |measure: &Measure| {
                let mut total = measure.sum.clone();
                total.shares = measure.shares.values().cloned().collect();
                total
            };
            let mut totals = probe::Totals::default();
            (totals.process, totals.pid, totals.totals) =
                (self.id, self.pid, used.map(with_shares).collect());
            outbox.define_totals(&totals);
            self.is_defined = true;
        }
    }

    pub fn end(mut self, outbox: &mut Outbox) {
        self.send(outbox);
        if self.is_defined {
            outbox.forget_totals(self.id);
        }
    }
}
