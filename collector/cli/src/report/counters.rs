//! `report counters`.

use super::milliseconds;
use crate::table::Column::{Left, Right};
use crate::table::Table;
use ringscope_engine::format::count;
use ringscope_engine::model::{CounterShare, CounterTotal, TimerTotal};
use ringscope_engine::report::CountersReport;
use std::io::{self, Write};

pub fn write(report: &CountersReport, out: &mut dyn Write) -> io::Result<()> {
    let (counters, timers) = (counters(&report.counters), timers(&report.timers));
    match (counters.is_empty(), timers.is_empty()) {
        (true, true) => writeln!(
            out,
            "No counters or timers. They come from --counter, Git's Trace2 and the probe library."
        ),
        (false, true) => write!(out, "{counters}"),
        (true, false) => writeln!(out, "{timers}\nTimes are in ms."),
        (false, false) => writeln!(out, "{counters}\n{timers}\nTimes are in ms."),
    }
}

fn counters(counters: &[CounterTotal]) -> Table<5> {
    let mut table = Table::new([
        Left("Category"),
        Left("Counter"),
        Right("PID"),
        Right("Total"),
        Left("Source"),
    ]);
    for counter in counters {
        table.row([
            counter.category.clone(),
            counter.name.clone(),
            if counter.pid == 0 { String::new() } else { counter.pid.to_string() },
            signed_count(counter.total),
            counter.source.clone(),
        ]);
        for (thread, value) in shares(&counter.threads) {
            table.row(["".into(), thread, "".into(), signed_count(value), "".into()]);
        }
    }
    table
}

fn timers(timers: &[TimerTotal]) -> Table<7> {
    let mut table = Table::new([
        Left("Category"),
        Left("Timer"),
        Right("PID"),
        Right("Total"),
        Right("Intervals"),
        Right("Min"),
        Right("Max"),
    ]);
    for timer in timers {
        table.row([
            timer.category.clone(),
            timer.name.clone(),
            timer.pid.to_string(),
            milliseconds(timer.total_ns),
            count(timer.intervals),
            milliseconds(timer.min_ns),
            milliseconds(timer.max_ns),
        ]);
        for (thread, ns) in shares(&timer.threads) {
            let mut row: [String; 7] = Default::default();
            (row[1], row[3]) = (thread, milliseconds(ns));
            table.row(row);
        }
    }
    table
}

/// Each thread's part, named so that it stands under its counter.
fn shares(shares: &[CounterShare]) -> impl Iterator<Item = (String, i64)> {
    shares.iter().map(|share| (format!("  {}", share.thread), share.value))
}

fn signed_count(value: i64) -> String {
    format!("{}{}", if value < 0 { "-" } else { "" }, count(value.unsigned_abs()))
}
