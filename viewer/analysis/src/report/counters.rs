//! The totals of programs' own counters and timers.

use std::collections::BTreeMap;

use ringscope_model::{CounterShare, CounterTotal, Model, ProgramTotals, TimerTotal};
use serde::{Deserialize, Serialize};

use super::kind::{Report, ReportKind};
use super::request::Request;
use crate::filter::Filter;
use crate::table::ColumnType::{Bar, Count, Id, Milliseconds, Number, Share, Text};
use crate::table::{Layout, Table};

pub const KIND: ReportKind =
    ReportKind::new("counters", "Totals of counters and timers", |model, request| {
        Ok(Box::new(counters(&model.totals, &request.filter)))
    });

/// A counter or a timer.
#[derive(Clone, Copy)]
pub struct Total<'a> {
    pub source: &'a str,
    pub category: &'a str,
    pub name: &'a str,
    /// 0 for the whole machine.
    pub pid: u32,
    /// A timer's is in nanoseconds, as are its shares.
    pub value: ringscope_model::Number,
    pub shares: &'a [CounterShare],
    pub timer: Option<&'a TimerTotal>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CountersReport {
    pub counters: Vec<CounterTotal>,
    pub timers: Vec<TimerTotal>,
}

/// A total has no time, so the filter's window does not narrow it. Its threads choose the shares
/// that are listed.
pub fn counters(totals: &ProgramTotals, filter: &Filter) -> CountersReport {
    // A share is called `name`, or `name (tid)`.
    let is_called = |share: &CounterShare, wanted: &String| {
        let parts = share.thread.strip_suffix(')').and_then(|rest| rest.rsplit_once(" ("));
        share.thread == *wanted || parts.is_some_and(|(name, tid)| name == wanted || tid == wanted)
    };
    let keep_shares = |shares: &mut Vec<CounterShare>| {
        shares.retain(|share| {
            filter.threads.is_empty() || filter.threads.iter().any(|it| is_called(share, it))
        });
        filter.threads.is_empty() || !shares.is_empty()
    };
    let (mut counters, mut timers) = (totals.counters().to_vec(), totals.timers().to_vec());
    counters
        .retain_mut(|counter| filter.allows_pid(counter.pid) && keep_shares(&mut counter.threads));
    timers.retain_mut(|timer| filter.allows_pid(timer.pid) && keep_shares(&mut timer.threads));
    counters.sort_by(|a, b| (&a.category, &a.name, a.pid).cmp(&(&b.category, &b.name, b.pid)));
    timers.sort_by(|a, b| (&a.category, &a.name, a.pid).cmp(&(&b.category, &b.name, b.pid)));
    CountersReport { counters, timers }
}

/// The largest share over the mean share: 1 if the work was spread evenly. `None` for one thread.
pub fn imbalance(shares: &[CounterShare]) -> Option<f64> {
    let values = || shares.iter().map(|share| share.value as f64);
    let mean = values().sum::<f64>() / shares.len() as f64;
    (shares.len() > 1 && mean > 0.0).then(|| values().fold(0.0, f64::max) / mean)
}

impl CountersReport {
    /// The counters, and then the timers.
    pub fn totals(&self) -> impl Iterator<Item = Total<'_>> {
        let counters = self.counters.iter().map(|counter| Total {
            source: &counter.source,
            category: &counter.category,
            name: &counter.name,
            pid: counter.pid,
            value: counter.total,
            shares: &counter.threads,
            timer: None,
        });
        counters.chain(self.timers.iter().map(|timer| Total {
            source: &timer.source,
            category: &timer.category,
            name: &timer.name,
            pid: timer.pid,
            value: timer.total_ns.into(),
            shares: &timer.threads,
            timer: Some(timer),
        }))
    }

    /// Of the processes that have a total, by pid.
    pub fn process_names(&self, model: &Model) -> BTreeMap<u32, String> {
        let mut names: BTreeMap<_, _> = self.totals().map(|it| (it.pid, String::new())).collect();
        for process in model.tasks.processes().values().filter(|process| process.pid != 0) {
            names.entry(process.pid).and_modify(|it| *it = model.strings[process.name].to_owned());
        }
        names
    }
}

impl Report for CountersReport {
    fn layout(&self, model: &Model, _: &Request) -> Layout {
        [totals_table(self.totals(), &self.process_names(model)), shares_table(self)].into()
    }
}

pub fn totals_table<'a>(
    totals: impl IntoIterator<Item = Total<'a>>,
    process_names: &BTreeMap<u32, String>,
) -> Table {
    Table::of("Totals", totals)
        .column("Category", Text, |it| it.category)
        .column("Name", Text, |it| it.name)
        .extra_column("Process", Text, |it| process_names.get(&it.pid))
        .column("PID", Id, |it| (it.pid != 0).then_some(it.pid))
        .column("Total", Number, |it| it.timer.is_none().then_some(it.value))
        .column("Time", Milliseconds, |it| it.timer.map(|timer| timer.total_ns))
        .extra_column("Threads", Count, |it| Some(it.shares.len() as u64).filter(|&n| n > 0))
        .extra_column("Imbalance", Number, |it| imbalance(it.shares))
        .column("Intervals", Count, |it| it.timer.map(|timer| timer.intervals))
        .column("Min", Milliseconds, |it| it.timer.map(|timer| timer.min_ns))
        .column("Max", Milliseconds, |it| it.timer.map(|timer| timer.max_ns))
        .column("Source", Text, |it| it.source)
        .groups(|it| it.timer.is_some())
        .when_empty(
            "No counters or timers. They come from --counter, Git's Trace2 and the probe library.",
        )
        .finish()
}

/// Each thread's part of each total, with a bar that shows imbalance.
fn shares_table(report: &CountersReport) -> Table {
    let size = |share: &CounterShare| share.value.max(0) as f64;
    let rows = report.totals().flat_map(|total| {
        let sizes = || total.shares.iter().map(size);
        let (sum, largest) = (sizes().sum::<f64>().max(1.0), sizes().fold(1.0, f64::max));
        total.shares.iter().map(move |it| (total, it, size(it) / sum, size(it) / largest))
    });
    Table::of("Shares", rows)
        .column("Category", Text, |(total, ..)| total.category)
        .column("Name", Text, |(total, ..)| total.name)
        .column("PID", Id, |(total, ..)| (total.pid != 0).then_some(total.pid))
        .column("Thread", Text, |(_, share, ..)| &share.thread)
        .column("Total", Number, |(total, share, ..)| total.timer.is_none().then_some(share.value))
        .column("Time", Milliseconds, |(total, share, ..)| total.timer.map(|_| share.value))
        .column("Share", Share, |(.., of_sum, _)| of_sum)
        .column("Of the largest", Bar, |(.., of_largest)| of_largest)
        .groups(|(total, ..)| (total.category, total.name, total.pid, total.timer.is_some()))
        .finish()
}
