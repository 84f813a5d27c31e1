//! What the probe library and the function hooks cost the program.

use super::cost::measure;
use super::round::{Round, number_after};
use super::table::{Figure, Table, Target, Unit};
use crate::process::Run;
use crate::programs;
use anyhow::{Result, ensure};
use std::fs;

const FIB_32_CALLS: f64 = 7_049_155.0;
/// What a region may cost beyond its two timestamps.
const REGION_ALLOWANCE_NS: f64 = 15.0;

pub fn operations(round: &Round, table: &mut Table) -> Result<()> {
    fs::write(round.dir.join("cost.c"), include_str!("workloads/probe_cost.c"))?;
    measure(&mut round.ringscope("sdk ."))?;
    round.command("cc", "-O2 -I. cost.c libringscope.a -pthread -o cost").read()?;
    let output = measure(&mut round.ringscope("record -o r ./cost"))?.output;
    ensure!(round.summary("r", "lost")? == 0.0, "regions were dropped, which costs less");

    let ns = |label: &str| number_after(&format!("{label}:"), &output);
    let figure = |name, peer, most| Figure {
        name,
        unit: Unit::Nanoseconds,
        peer,
        target: Target::Ratio(most),
    };
    let add = |name| figure(name, "lock add", 1.0 / 3.0);
    table.add(add("Add, one counter in a loop"), ns("one counter")?, ns("one atomic")?);
    table.add(add("Add, four counters in turn"), ns("four counters")?, ns("four atomics")?);
    let allowed_ns = 2.0 * ns("timestamp")? + REGION_ALLOWANCE_NS;
    table.add(figure("Region", "2 rdtsc + 15 ns", 1.0), ns("region")?, allowed_ns);
    Ok(())
}

pub fn function_calls(round: &Round, table: &mut Table) -> Result<()> {
    programs::install(&[programs::UFTRACE])?;
    fs::write(round.dir.join("fib.c"), include_str!("workloads/fib.c"))?;
    let kinds = [
        ("-finstrument-functions", ["Added time a call", "File size", "Report"]),
        ("-pg", ["Added time a call, -pg", "File size, -pg", "Report, -pg"]),
    ];
    let elapsed_ns = |mut command| number_after("elapsed:", &measure(&mut command)?.output);
    round.command("cc", "-O1 fib.c -o plain").read()?;
    let untraced_ns = elapsed_ns(round.command(round.dir.join("plain"), ""))?;
    for (flag, [time, size, report]) in kinds {
        round.command("cc", "-O1 fib.c -o fib").arg(flag).read()?;
        let added_ns =
            |command| Ok::<_, anyhow::Error>((elapsed_ns(command)? - untraced_ns) / FIB_32_CALLS);
        let ours_ns = added_ns(round.ringscope("record -o r --functions --on-full wait ./fib"))?;
        let theirs_ns = added_ns(round.command("uftrace", "record --no-libcall --no-event ./fib"))?;
        let calls = number_after(
            "\"calls\":",
            &round.ringscope("report calls r --json").read()?.replace(',', " "),
        )?;
        ensure!(calls == FIB_32_CALLS, "{calls} calls were recorded, not {FIB_32_CALLS}");

        let figure =
            |name, unit, peer, most| Figure { name, unit, peer, target: Target::Ratio(most) };
        table.add(figure(time, Unit::Nanoseconds, "uftrace record", 0.5), ours_ns, theirs_ns);
        let (ours, theirs) = (round.size_bytes("r")?, round.size_bytes("uftrace.data")?);
        table.add(figure(size, Unit::Bytes, "uftrace record", 0.25), ours as f64, theirs as f64);
        let ours = measure(&mut round.ringscope("report calls r"))?;
        let theirs = measure(&mut round.command("uftrace", "report --no-pager"))?;
        table.add(figure(report, Unit::Seconds, "uftrace report", 0.5), ours.wall_s, theirs.wall_s);
    }
    Ok(())
}
