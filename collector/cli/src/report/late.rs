//! `report late`.

use std::collections::HashSet;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::error::ErrorKind;
use ringscope_analysis::late::{
    self, Deadline, DelayProfile, Incident, IncidentKind, LateReport, Options,
};
use ringscope_analysis::report::Filter;
use ringscope_model::Model;
use ringscope_model::format::{count, counted, duration, percent, time_in_steps};
use serde::Serialize;

use super::{parse_offset_ns, print};
use crate::table::Column::{Left, Right};
use crate::table::Table;
use crate::terminal::{note, plain};

/// Causes in an incident's table, and frames in a stack. The JSON has all.
const MAX_CAUSES: usize = 5;
const MAX_FRAMES: usize = 6;

/// Incidents that are told in full, and in a line each.
const MAX_IN_FULL: usize = 5;
const MAX_BRIEF: usize = 8;

#[derive(clap::Args, Default, PartialEq)]
#[group(id = "late")]
#[command(next_help_heading = "For `late`")]
pub struct Args {
    /// Find every cycle of this thread, or region of this name, that took longer; repeatable
    #[arg(long, value_name = "NAME=TIME")]
    deadline: Vec<Deadline>,
    /// Exit with 1 if a deadline was missed, or if nothing has its name
    #[arg(long, requires = "deadline")]
    fail: bool,
    /// Report waits for a CPU from this length on, instead of choosing for each thread
    #[arg(long, value_name = "TIME", value_parser = parse_offset_ns)]
    min_delay: Option<i64>,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    findings: LateReport,
    threads: Vec<DelayProfile>,
}

impl Args {
    pub fn check(&self, is_late: bool) -> Result<(), clap::Error> {
        if is_late || *self == Self::default() {
            return Ok(());
        }
        let message = "--deadline, --fail and --min-delay belong to `report late`\n";
        Err(clap::Error::raw(ErrorKind::ArgumentConflict, message))
    }
}

pub fn run(args: &Args, json: bool, model: &Model, filter: &Filter) -> io::Result<ExitCode> {
    let mut options = Options::default();
    (options.deadlines, options.min_delay_ns) = (args.deadline.clone(), args.min_delay);
    let findings = super::analyse(|| late::report(model, filter, &options));
    let threads = findings.most_delayed.iter();
    let threads =
        threads.map(|&thread| late::delays(model, thread, filter.window(model))).collect();
    let report = Report { findings, threads };
    let printed = print(json, &report, write);

    let mut status = ExitCode::SUCCESS;
    for deadline in &report.findings.deadlines {
        if args.fail && (deadline.misses > 0 || deadline.checked == 0) {
            note!("{}", deadline.text);
            status = ExitCode::FAILURE;
        }
    }
    // A reader that stops early, as `head` does, must not turn a miss into success.
    printed.or_else(|error| if status == ExitCode::FAILURE { Ok(()) } else { Err(error) })?;
    Ok(status)
}

fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let LateReport { incidents, deadlines, notes, .. } = &report.findings;
    for deadline in deadlines {
        writeln!(out, "{}", plain(&deadline.text))?;
    }
    if incidents.is_empty() && deadlines.is_empty() {
        writeln!(out, "Nothing was late.")?;
    }
    // The worst of each thread and top cause is told in full, and the others in a line each.
    let mut told = HashSet::new();
    let has_target = incidents.iter().any(|incident| incident.target);
    let (full, brief): (Vec<_>, Vec<_>) = incidents.iter().partition(|incident| {
        let top = incident.causes.first().map(|cause| (cause.kind, &cause.name));
        told.len() < MAX_IN_FULL
            && (incident.target || !has_target)
            && told.insert((incident.thread, incident.kind, &incident.span, top))
    });
    for (index, incident) in full.iter().enumerate() {
        if index > 0 || !deadlines.is_empty() {
            writeln!(out)?;
        }
        write_incident(incident, notes, out)?;
    }
    if !brief.is_empty() {
        let mut table = Table::new([Right(""), Left("")]);
        // Every missed deadline was asked for.
        let misses =
            brief.partition_point(|incident| incident.kind == IncidentKind::MissedDeadline);
        let (shown, rest) = brief.split_at(brief.len().min(misses + MAX_BRIEF));
        shown.iter().for_each(|incident| table.row([start(incident), incident.text.clone()]));
        if !rest.is_empty() {
            table.row([String::new(), format!("and {} more, which --json lists", rest.len())]);
        }
        write!(out, "\nAlso:\n{table}")?;
    }
    write_delays(&report.threads, out)?;
    notes.iter().try_for_each(|note| writeln!(out, "\n{}", plain(note)))
}

fn write_incident(incident: &Incident, common: &[String], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}", plain(&incident.text))?;
    writeln!(out, "  At {}, thread {}", start(incident), incident.tid)?;
    let mut table = Table::new([Left(""), Right(""), Right(""), Left("")]);
    let share = |ns: i64| ns as f64 / incident.duration_ns as f64;
    for cause in incident.causes.iter().take(MAX_CAUSES).filter(|cause| share(cause.ns) >= 0.01) {
        let tid = cause.tid.filter(|&tid| tid != incident.tid);
        let text = tid.map_or(cause.text.clone(), |tid| format!("{} [thread {tid}]", cause.text));
        table.row([String::new(), duration(cause.ns), percent(share(cause.ns)), text]);
        for stack in &cause.stacks {
            let frames = stack.frames[..stack.frames.len().min(MAX_FRAMES)].join(" ← ");
            let text = format!("  {}: {frames}", counted(stack.samples, "sample"));
            table.row([String::new(), String::new(), String::new(), text]);
        }
    }
    write!(out, "{table}")?;
    for note in incident.notes.iter().filter(|note| !common.contains(note)) {
        writeln!(out, "  {}", plain(note))?;
    }
    incident.advice.iter().try_for_each(|advice| writeln!(out, "  Try: {}", plain(advice)))
}

fn write_delays(threads: &[DelayProfile], out: &mut dyn Write) -> io::Result<()> {
    let mut table = Table::new([
        Left("Waits for a CPU"),
        Right("TID"),
        Right("Count"),
        Right("p50"),
        Right("p99"),
        Right("p99.9"),
        Right("Max"),
        Left("Mostly"),
    ]);
    for thread in threads {
        table.row([
            thread.name.clone(),
            thread.tid.to_string(),
            count(thread.count),
            duration(thread.p50_ns),
            duration(thread.p99_ns),
            duration(thread.p999_ns),
            duration(thread.max_ns),
            thread.delayed_by.first().map(|cause| cause.text.clone()).unwrap_or_default(),
        ]);
    }
    if table.is_empty() { Ok(()) } else { write!(out, "\n{table}") }
}

fn start(incident: &Incident) -> String {
    time_in_steps(incident.start_ns, 1_000, 1_000_000_000).replace('\u{2009}', "")
}
