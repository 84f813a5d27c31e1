//! `report counters`.

use std::io::{self, Write};

use ringscope_analysis::report::CountersReport;
use ringscope_model::format::{count, percent};
use ringscope_model::{CounterShare, CounterTotal, TimerTotal};

use super::milliseconds;
use crate::table::Column::{Left, Right};
use crate::table::Table;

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
        for (thread, value, bar) in shares(&counter.threads) {
            table.row(["".into(), thread, "".into(), signed_count(value), bar]);
        }
    }
    table
}

fn timers(timers: &[TimerTotal]) -> Table<8> {
    let mut table = Table::new([
        Left("Category"),
        Left("Timer"),
        Right("PID"),
        Right("Total"),
        Right("Intervals"),
        Right("Min"),
        Right("Max"),
        Left("Source"),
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
            timer.source.clone(),
        ]);
        for (thread, ns, bar) in shares(&timer.threads) {
            let mut row: [String; 8] = Default::default();
            (row[1], row[3], row[7]) = (thread, milliseconds(ns), bar);
            table.row(row);
        }
    }
    table
}

/// Each thread's part, named so that it stands under its counter, with a bar that shows imbalance.
fn shares(shares: &[CounterShare]) -> impl Iterator<Item = (String, i64, String)> {
    const FULL_BAR: f64 = 20.0;

    let values = || shares.iter().map(|share| share.value.max(0) as f64);
    let (largest, sum) = (values().fold(1.0, f64::max), values().sum::<f64>().max(1.0));
    shares.iter().zip(values()).map(move |(share, value)| {
        let bar = "■".repeat((value / largest * FULL_BAR).round() as usize);
        (format!("  {}", share.thread), share.value, format!("{:>6} {bar}", percent(value / sum)))
    })
}

fn signed_count(value: i64) -> String {
    format!("{}{}", if value < 0 { "-" } else { "" }, count(value.unsigned_abs()))
}
