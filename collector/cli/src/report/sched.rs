//! `report sched`.

use std::io::{self, Write};

use ringscope_analysis::report::SchedReport;
use ringscope_model::format::{count, time_in_steps};

use super::milliseconds;
use crate::table::Column::{Left, Right};
use crate::table::Table;

pub fn write(report: &SchedReport, out: &mut dyn Write) -> io::Result<()> {
    if report.threads.is_empty() {
        return writeln!(
            out,
            "No thread was seen to be scheduled. That needs a recording without -e, or with sched:sched_switch."
        );
    }
    let mut table = Table::new([
        Left("Thread"),
        Right("PID"),
        Right("TID"),
        Right("Running"),
        Right("Runnable"),
        Right("Blocked"),
        Right("Unknown"),
        Right("Switches"),
        Right("Preempted"),
        Right("Max delay"),
        Right("at"),
    ]);
    for (index, thread) in report.threads.iter().enumerate() {
        if index > 0 && thread.target != report.threads[index - 1].target {
            table.blank_row();
        }
        let seconds = |ns| time_in_steps(ns, 1_000_000, 1_000_000_000);
        table.row([
            thread.name.clone(),
            thread.pid.to_string(),
            thread.tid.to_string(),
            milliseconds(thread.running_ns),
            milliseconds(thread.runnable_ns),
            milliseconds(thread.blocked_ns),
            milliseconds(thread.unknown_ns),
            count(thread.switches),
            count(thread.preemptions),
            milliseconds(thread.max_delay_ns),
            thread.max_delay_start_ns.map(seconds).unwrap_or_default(),
        ]);
    }
    writeln!(
        out,
        "{table}\nTimes are in ms. A delay is one stretch of being runnable without a CPU."
    )
}
