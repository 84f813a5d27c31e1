//! Recording the scheduler under load, and reporting on it.

use super::cost::{Cost, measure};
use super::round::{Round, number_after};
use super::table::{Figure, Table, Target, Unit};
use anyhow::Result;

pub const EVENTS: &str = "-a -e sched:sched_switch -e sched:sched_waking";

/// Two tasks on one CPU that pass a byte back and forth: about two million events.
pub const SWITCH_LOAD: &str = "taskset -c 1 perf bench sched pipe -l 700000";
/// 400 processes on all CPUs.
pub const MANY_TASKS: &str = "perf bench sched messaging --pipe -g 10 -l 3000";

pub fn switch_load(round: &Round, table: &mut Table) -> Result<()> {
    record(SWITCH_LOAD, round, table)?;
    report(SWITCH_LOAD, round, table)
}

pub fn many_tasks(round: &Round, table: &mut Table) -> Result<()> {
    record(MANY_TASKS, round, table)?;
    report(MANY_TASKS, round, table)
}

fn record(load: &str, round: &Round, table: &mut Table) -> Result<()> {
    let ours = measure(&mut round.ringscope(&format!("record {EVENTS} -o ours -- {load}")))?;
    let theirs = measure(&mut round.perf(&format!("record --threads -z {EVENTS} -o z -- {load}")))?;
    let load_s = |cost: &Cost| number_after("Total time:", &cost.output);
    let figure =
        |name, unit, target| Figure { name, unit, peer: "perf record --threads -z", target };

    let kept = (round.summary("ours", "total")?, round.perf_samples("z")?);
    table.add(figure("Events kept", Unit::Count, Target::None), kept.0, kept.1);
    let lost = (round.summary("ours", "lost")?, perf_lost(round, "z")?);
    table.add(figure("Events lost", Unit::Count, Target::Zero), lost.0, lost.1);
    let cpu = figure("Recorder CPU", Unit::Seconds, Target::Ratio(0.7));
    table.add(cpu, ours.own_cpu_s, theirs.own_cpu_s);
    let size = figure("File size", Unit::Bytes, Target::Ratio(0.7));
    table.add(size, round.size_bytes("ours")? as f64, round.size_bytes("z")? as f64);
    let slowdown = figure("Time of the load", Unit::Seconds, Target::Ratio(1.0));
    table.add(slowdown, load_s(&ours)?, load_s(&theirs)?);
    Ok(())
}

fn perf_lost(round: &Round, file: &str) -> Result<f64> {
    let report = measure(round.perf("report --stdio --sort cpu -i").arg(file))?;
    number_after("Total Lost Samples:", &report.output)
}

/// perf gets a plain file of the same load, which it reads faster than a compressed one.
fn report(load: &str, round: &Round, table: &mut Table) -> Result<()> {
    measure(&mut round.perf(&format!("record {EVENTS} -o plain -- {load}")))?;
    let ours = measure(&mut round.ringscope("report sched ours"))?;
    let theirs = measure(&mut round.perf("sched -i plain latency"))?;
    let figure = |name, unit, target| Figure { name, unit, peer: "perf sched latency", target };

    let time = figure("`report sched` time", Unit::Seconds, Target::Ratio(0.5));
    table.add(time, ours.wall_s, theirs.wall_s);
    let memory = figure("`report sched` memory", Unit::Bytes, Target::Ratio(0.25));
    table.add(memory, ours.peak_memory_bytes as f64, theirs.peak_memory_bytes as f64);

    // The summary costs what loading costs, so the rest is the search and the explanations.
    let loading = measure(&mut round.ringscope("report summary ours"))?;
    let late = measure(&mut round.ringscope("report late ours"))?;
    let peer = "ringscope report summary";
    let time = Figure { peer, ..figure("`report late` time", Unit::Seconds, Target::None) };
    table.add(time, late.wall_s, loading.wall_s);
    Ok(())
}
