//! Runs a load unrecorded, under ringscope and under perf.

use super::loads::{AS_NOBODY, Load, Outcome};
use crate::bench::cost::measure;
use crate::bench::round::{Round, number_after};
use crate::bench::table::{Figure, Table, Target, Unit};
use crate::process::Run;
use anyhow::{Context, Result};
use std::fs;
use std::path::Path;

/// What ringscope's default samples are in perf's words.
const SAMPLES: &str = "freq=999,call-graph=dwarf,stack-size=16384";

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Default,
    OffCpu,
    Unprivileged,
}

/// The most that the load's time for an operation, and its p99, may grow by.
pub struct Targets {
    pub time: Target,
    pub p99: Target,
}

pub fn compare(
    round: &Round,
    table: &mut Table,
    load: &Load,
    mode: Mode,
    targets: Targets,
) -> Result<()> {
    let launcher = if mode == Mode::Unprivileged { AS_NOBODY } else { "" };
    // The build directory may be closed to other users.
    fs::copy(round.binary(), round.dir.join("ringscope"))?;
    let run = |recorder: &str| -> Result<Outcome> {
        let mut command = round.command("env", &format!("{launcher} {recorder} sh -ec"));
        let output = measure(command.arg(&load.script).env("HOME", round.dir))?.output;
        (load.outcome)(&output).with_context(|| format!("the load printed:\n{output}"))
    };
    let flags = if mode == Mode::OffCpu { "--off-cpu" } else { "" };
    let before = run("")?;
    let ours = run(&format!("./ringscope record {flags} -o ours --"))?;
    let after = run("")?;
    let theirs = run(&format!("perf record -z -N {} -o theirs --", perf_events(round, mode)?))?;

    // The machine's speed drifts, so the unrecorded figure is the mean of the runs on both sides.
    let plain = |figure: fn(&Outcome) -> f64| (figure(&before) + figure(&after)) / 2.0;
    let each_s = |outcome: &Outcome| outcome.seconds / outcome.operations;
    let p99_ms = |outcome: &Outcome| outcome.p99_ms.unwrap_or_default();
    let figure = |name, unit, target| Figure { name, unit, peer: "perf record -z", target };
    let mut add_growth = |name, target, of: fn(&Outcome) -> f64| {
        let (ours, theirs) = (of(&ours) / plain(of), of(&theirs) / plain(of));
        table.add(figure(name, Unit::Factor, target), ours, theirs);
    };
    add_growth("Time over unrecorded", targets.time, each_s);
    if ours.p99_ms.is_some() {
        add_growth("p99 over unrecorded", targets.p99, p99_ms);
    }
    let added_ns = |it: &Outcome| (it.seconds - plain(each_s) * it.operations) * 1e9;
    table.add(
        figure("Time added for each event", Unit::Nanoseconds, Target::None),
        added_ns(&ours) / round.summary("ours", "total")?,
        added_ns(&theirs) / perf_event_count(round)?,
    );
    table.add_alone("Events lost", Unit::Count, Target::Zero, round.summary("ours", "lost")?);
    let drift = each_s(&before).max(each_s(&after)) / each_s(&before).min(each_s(&after));
    table.add_alone("One unrecorded run over the other", Unit::Factor, Target::None, drift);
    Ok(())
}

/// The tracepoints that ringscope's file holds, and its samples.
fn perf_events(round: &Round, mode: Mode) -> Result<String> {
    if mode == Mode::Unprivileged {
        return Ok(format!("--switch-events --user-callchains -e cpu-clock/{SAMPLES}/u"));
    }
    let summary: serde_json::Value =
        serde_json::from_str(&round.ringscope("report summary --json ours").read()?)?;
    let mut events = format!("-a -m 1024 -e cpu-clock/{SAMPLES}/");
    for name in summary["events"].as_object().context("the summary has no events")?.keys() {
        if Path::new("/sys/kernel/tracing/events").join(name.replace(':', "/")).exists() {
            let has_stacks = mode == Mode::OffCpu && name == "sched:sched_switch";
            let terms = if has_stacks { "/call-graph=dwarf,stack-size=16384/" } else { "" };
            events += &format!(" -e {name}{terms}");
        }
    }
    Ok(events)
}

fn perf_event_count(round: &Round) -> Result<f64> {
    let stats = round.perf("report --stats --force -i theirs").read()?;
    let count = |label| number_after(label, &stats);
    Ok(count("SAMPLE events:")? + count("SWITCH events:").unwrap_or(0.0))
}
