//! What it costs to time the functions, system calls and processes of a program that was not built for it.

use super::cost::measure;
use super::round::{Round, number_after};
use super::table::{Figure, Table, Target, Unit};
use crate::process::Run;
use crate::programs;
use anyhow::{Result, ensure};
use std::fs;
use std::process::Command;

const ROUNDS: u64 = 200_000;
const PROCESSES: u64 = 20_000;
const BPFTRACE: &str = "uprobe:./repeat:handle { @since[tid] = nsecs; }
    uretprobe:./repeat:handle { @ns = hist(nsecs - @since[tid]); delete(@since[tid]); }";

pub fn span(round: &Round, table: &mut Table) -> Result<()> {
    programs::install(&[("bpftrace", "bpftrace")])?;
    let plain_ns = build_and_time(round, "")?;
    let ours_ns = each_ns(&mut round.ringscope("record -o r --span ./repeat:handle ./repeat"))?;
    let theirs_ns = each_ns(round.command("bpftrace", "-c ./repeat -e").arg(BPFTRACE))?;
    let figure = Figure {
        name: "Added time a call",
        unit: Unit::Nanoseconds,
        peer: "bpftrace",
        target: Target::None,
    };
    table.add(figure, ours_ns - plain_ns, theirs_ns - plain_ns);
    let kept = report(round, "regions")?["regions"][0]["count"].as_u64().unwrap_or(0);
    table.add_alone("Calls missing", Unit::Count, Target::Zero, ROUNDS.abs_diff(kept) as f64);
    Ok(())
}

pub fn system_calls(round: &Round, table: &mut Table) -> Result<()> {
    programs::install(&[programs::STRACE])?;
    let plain_ns = build_and_time(round, "calls")?;
    let added_ns = |mut tool: Command| {
        Ok::<_, anyhow::Error>(each_ns(tool.args(["./repeat", "calls"]))? - plain_ns)
    };
    let ours_ns = added_ns(round.ringscope("record -o r --syscalls"))?;
    let figure = |name, peer, most| Figure {
        name,
        unit: Unit::Nanoseconds,
        peer,
        target: Target::Ratio(most),
    };
    table.add(
        figure("Added time a call", "strace -f", 0.1),
        ours_ns,
        added_ns(round.command("strace", "-f -o log"))?,
    );
    table.add(
        figure("The same", "perf trace", 1.0),
        ours_ns,
        added_ns(round.perf("trace -o log"))?,
    );
    table.add_alone("Calls lost", Unit::Count, Target::Zero, round.summary("r", "lost")?);
    Ok(())
}

pub fn processes(round: &Round, table: &mut Table) -> Result<()> {
    let script = format!("for n in $(seq {PROCESSES}); do /bin/true $n; done");
    measure(round.ringscope("record -o r sh -c").arg(script))?;
    let cost = measure(&mut round.ringscope("report processes r"))?;
    table.add_alone("Report", Unit::Seconds, Target::None, cost.wall_s);
    table.add_alone("Its memory", Unit::Bytes, Target::None, cost.peak_memory_bytes as f64);
    let report = report(round, "processes")?;
    let all = report["processes"].as_array().into_iter().flatten();
    let whole =
        all.filter(|it| it["argv"][0] == "/bin/true" && it["exit_code"] == 0).count() as u64;
    ensure!(whole <= PROCESSES, "{whole} processes were reported, of {PROCESSES}");
    table.add_alone(
        "Without their line or status",
        Unit::Count,
        Target::Zero,
        (PROCESSES - whole) as f64,
    );
    Ok(())
}

/// What one operation takes unrecorded.
fn build_and_time(round: &Round, arguments: &str) -> Result<f64> {
    fs::write(round.dir.join("repeat.c"), include_str!("workloads/repeat.c"))?;
    round.command("cc", "-O2 repeat.c -o repeat").read()?;
    each_ns(&mut round.command(round.dir.join("repeat"), arguments))
}

fn each_ns(command: &mut Command) -> Result<f64> {
    number_after("each:", &measure(command)?.output)
}

fn report(round: &Round, kind: &str) -> Result<serde_json::Value> {
    Ok(serde_json::from_str(&round.ringscope(&format!("report {kind} r --json")).read()?)?)
}
