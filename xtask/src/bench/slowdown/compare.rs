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

/// In each round.
const RECORDED_RUNS: usize = 3;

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

/// Of a recorded run over the plain ones around it.
struct Growth {
    time: f64,
    p99: Option<f64>,
    added_ns: f64,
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
    let each_s = |outcome: &Outcome| outcome.seconds / outcome.operations;
    let p99_ms = |outcome: &Outcome| outcome.p99_ms.unwrap_or_default();

    // The machine's speed drifts, so each recorded run is held against the plain ones on both sides.
    let mut before = run("")?;
    let mut bracket = |recorder: &str, table: &mut Table| -> Result<Growth> {
        let (recorded, after) = (run(recorder)?, run("")?);
        let around = [std::mem::replace(&mut before, after), after];
        let plain = |figure: fn(&Outcome) -> f64| around.iter().map(figure).sum::<f64>() / 2.0;
        let [first_s, second_s] = around.each_ref().map(each_s);
        let drift = first_s.max(second_s) / first_s.min(second_s);
        table.add_alone("One unrecorded run over the next", Unit::Factor, Target::None, drift);
        Ok(Growth {
            time: each_s(&recorded) / plain(each_s),
            p99: recorded.p99_ms.map(|ms| ms / plain(p99_ms)),
            added_ns: (recorded.seconds - plain(each_s) * recorded.operations) * 1e9,
        })
    };
    let mut ours = Vec::new();
    for _ in 0..RECORDED_RUNS {
        let growth = bracket(&format!("./ringscope record {flags} -o ours --"), table)?;
        ours.push((growth, round.summary("ours", "total")?));
        table.add_alone("Events lost", Unit::Count, Target::Zero, round.summary("ours", "lost")?);
    }
    let perf = format!("perf record -z -N {} -o theirs --", perf_events(round, mode)?);
    let (theirs, their_events) = (bracket(&perf, table)?, perf_event_count(round)?);

    let figure = |name, unit, target| Figure { name, unit, peer: "perf record -z", target };
    for (ours, events) in ours {
        table.add(
            figure("Time over unrecorded", Unit::Factor, targets.time),
            ours.time,
            theirs.time,
        );
        if let Some((ours, theirs)) = ours.p99.zip(theirs.p99) {
            table.add(figure("p99 over unrecorded", Unit::Factor, targets.p99), ours, theirs);
        }
        table.add(
            figure("Time added for each event", Unit::Nanoseconds, Target::None),
            ours.added_ns / events,
            theirs.added_ns / their_events,
        );
    }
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
