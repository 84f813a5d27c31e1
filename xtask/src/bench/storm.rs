//! Six million system calls from two processes, as fast as they can make them.

use super::cost::measure;
use super::round::Round;
use super::table::{Figure, Table, Target, Unit};
use anyhow::{Context, Result};

const EVENT: &str = "-e raw_syscalls:sys_enter";
/// perf's default, in pages, for both.
const RING: &str = "-m 128";
const LOAD: &str = "copy() { dd if=/dev/zero of=/dev/null bs=1 count=1500000 status=none; }
copy & copy; wait";

pub fn system_calls(round: &Round, table: &mut Table) -> Result<()> {
    let run = |mut tool: std::process::Command| measure(tool.args(["--", "sh", "-c", LOAD]));
    // Neither recorder is trusted to count its own loss.
    let counted = run(round.perf(&format!("stat -x , {EVENT}")))?.output;
    let made: f64 =
        counted.split(',').next().unwrap_or_default().parse().context(counted.clone())?;
    let ours = run(round.ringscope(&format!("record {EVENT} {RING} -o ours")))?;
    let theirs = run(round.perf(&format!("record --threads -z {EVENT} {RING} -o z")))?;

    let figure =
        |name, unit, target| Figure { name, unit, peer: "perf record --threads -z", target };
    // The shell makes a few calls more or fewer, depending on which child ends first.
    let missing = |kept: f64| (made - kept).max(0.0);
    table.add(
        figure("Events missing", Unit::Count, Target::Ratio(1.0)),
        missing(round.summary("ours", "total")?),
        missing(round.perf_samples("z")?),
    );
    let cpu = figure("Recorder CPU", Unit::Seconds, Target::None);
    table.add(cpu, ours.own_cpu_s, theirs.own_cpu_s);
    let size = figure("File size", Unit::Bytes, Target::None);
    table.add(size, round.size_bytes("ours")? as f64, round.size_bytes("z")? as f64);
    Ok(())
}
