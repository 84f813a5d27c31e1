//! What all programs' data passes through on its way to the output.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use ringscope_protocol::payload::{Readings, Series};
use ringscope_protocol::probe::{Run, Steps, Totals};

use super::functions::FunctionNames;
use super::sites::Sites;
use super::tally::Tally;
use super::timebase::Timebase;
use crate::deadlines::Deadlines;
use crate::options::Options;
use crate::probe_options::Functions;
use crate::source::{Context, Emitter};

/// A frame is sent as soon as it has this much.
const FRAME_BYTES: usize = 1 << 18;
/// What a run or a series takes besides its steps or points, roughly.
const TABLE_BYTES: usize = 128;
const POINT_BYTES: usize = 16;
/// Keys below this are those of pages of sites.
const FIRST_TOTALS_KEY: u64 = 1 << 32;
/// Further messages about single processes are left out.
const MAX_MESSAGES: usize = 16;

pub struct Outbox {
    pub timebase: Timebase,
    pub sites: Sites,
    pub deadlines: Deadlines,
    pub tally: Tally,
    pub is_enabled: bool,
    pub start_ns: u64,
    context: Context,
    /// Opened on first use, since most recordings have no probes.
    emitter: Option<Emitter>,
    functions: Option<Functions>,
    runs: Pending<Run>,
    series: Pending<Series>,
    last_id: u64,
    said: BTreeSet<String>,
}

/// The content of the next frame of one kind.
#[derive(Default)]
struct Pending<T> {
    items: Vec<T>,
    times_ns: Option<(u64, u64)>,
    events: u64,
    len_bytes: usize,
}

impl<T: Default> Pending<T> {
    /// Returns whether the frame is full.
    fn add(&mut self, item: T, (first_ns, last_ns): (u64, u64), len_bytes: usize) -> bool {
        self.items.push(item);
        let (first, last) = self.times_ns.get_or_insert((first_ns, last_ns));
        (*first, *last) = (first_ns.min(*first), last_ns.max(*last));
        self.len_bytes += TABLE_BYTES + len_bytes;
        self.len_bytes >= FRAME_BYTES
    }

    fn take(&mut self) -> Option<(Vec<T>, RangeInclusive<u64>, u64)> {
        let Self { items, times_ns, events, .. } = std::mem::take(self);
        times_ns.map(|(first_ns, last_ns)| (items, first_ns..=last_ns, events))
    }
}

impl Outbox {
    pub fn new(
        options: &Options,
        timebase: Timebase,
        names: FunctionNames,
        context: &Context,
    ) -> Self {
        Self {
            timebase,
            sites: Sites::new(names),
            deadlines: Deadlines::new(&options.deadlines, &context.misses),
            tally: Tally::default(),
            is_enabled: !options.start_disabled,
            start_ns: context.start_ns,
            context: context.clone(),
            emitter: None,
            functions: options.functions.clone(),
            runs: Pending::default(),
            series: Pending::default(),
            last_id: 0,
            said: BTreeSet::new(),
        }
    }

    /// For a stream or a process.
    pub fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn add_run(&mut self, run: Run, last_ns: u64, events: u64) {
        self.tally.add_run(&run, events);
        self.runs.events += events;
        let len_bytes = run.steps.len() + run.deltas_ns.len() + size_of_val(&run.open_since_ns[..]);
        let times_ns = (run.start_ns, last_ns);
        if self.runs.add(run, times_ns, len_bytes) {
            self.send_runs();
        }
    }

    /// `points` are in order, and `series` has none yet.
    pub fn add_points(&mut self, series: Series, points: &[(u64, f64)]) {
        for points in points.chunks(FRAME_BYTES / POINT_BYTES) {
            let mut series = series.clone();
            (series.times_ns, series.values) = points.iter().copied().unzip();
            let times_ns = (points[0].0, points[points.len() - 1].0);
            if self.series.add(series, times_ns, points.len() * POINT_BYTES) {
                self.send_series();
            }
        }
    }

    /// Every later part repeats the totals, until they are forgotten.
    pub fn define_totals(&mut self, totals: &Totals) {
        self.emitter().define(FIRST_TOTALS_KEY + totals.process, totals);
    }

    pub fn forget_totals(&mut self, process: u64) {
        self.emitter().forget(FIRST_TOTALS_KEY + process);
    }

    pub fn send(&mut self) {
        self.send_runs();
        self.send_series();
    }

    fn send_runs(&mut self) {
        let Some((runs, times_ns, events)) = self.runs.take() else { return };
        let emitter = self.emitter.get_or_insert_with(|| self.context.open_stream());
        self.sites.take_new_pages().for_each(|(number, page)| emitter.define(number, &page));
        let dropped =
            runs.iter().flat_map(|run| [run.dropped, run.skipped]).fold(0, u64::saturating_add);
        if dropped > 0 {
            emitter.count_dropped(dropped);
        }
        let mut steps = Steps::default();
        steps.runs = runs;
        emitter.emit(&steps, times_ns, events);
    }

    fn send_series(&mut self) {
        let Some((series, times_ns, _)) = self.series.take() else { return };
        let mut readings = Readings::default();
        readings.series = series;
        self.emitter().emit(&readings, times_ns, 0);
    }

    fn emitter(&mut self) -> &mut Emitter {
        self.emitter.get_or_insert_with(|| self.context.open_stream())
    }

    pub fn report_damage(&mut self, pid: u32) {
        self.say_once(format!(
            "process {pid} wrote over the probe library's memory; its counters, regions and calls are incomplete"
        ));
    }

    pub fn say_once(&mut self, message: String) {
        if self.said.len() < MAX_MESSAGES && self.said.insert(message.clone()) {
            self.context.notifier.say(message);
        }
    }

    pub fn finish(&mut self) {
        self.send();
        for message in self.tally.messages(self.functions.as_ref()) {
            self.context.notifier.say(message);
        }
    }
}
