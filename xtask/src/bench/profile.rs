//! Seven seconds of Python, sampled 4,000 times a second with 16 KiB of stack each.

use super::cost::measure;
use super::round::{Round, number_after};
use super::table::{Figure, Table, Target, Unit};
use crate::process::Run;
use anyhow::Result;

const SAMPLING: &str = "record -e cpu-clock -F 4000 --call-graph dwarf,16384";
const LOAD: &str = "
import json, re, time
def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)
rows = [{'id': n, 'name': 'row %d' % n} for n in range(2000)]
while time.process_time() < 6.75:
    text = json.dumps(rows)
    sorted(json.loads(text), key=lambda row: row['name'])
    sum(len(word) for word in re.findall('[a-z]+', text))
    fib(20)
";

pub fn python(round: &Round, table: &mut Table) -> Result<()> {
    // `python3` may be a script that picks an interpreter.
    let python = round.command("python3", "-c").arg("import sys; print(sys.executable)").read()?;
    let run =
        |mut tool: std::process::Command| measure(tool.args(["--", python.trim(), "-c", LOAD]));
    let ours = run(round.ringscope(&format!("{SAMPLING} -o ours")))?;
    let theirs = run(round.perf(&format!("{SAMPLING} -z -o z")))?;
    let report = measure(&mut round.ringscope("report profile --tree ours"))?;
    let script = measure(&mut round.perf("script --no-inline -i z"))?;
    let stats = round.perf("report --stats -i z").read()?;

    let figure = |name, unit, target| Figure { name, unit, peer: "perf record -z", target };
    let samples = figure("Samples", Unit::Count, Target::None);
    table.add(samples, round.summary("ours", "total")?, round.perf_samples("z")?);
    // perf prints this line for each event, and only if it lost some.
    let lost = stats
        .rsplit_once("stats:")
        .and_then(|(_, of_event)| number_after("LOST_SAMPLES events:", of_event).ok());
    let figure_lost = figure("Samples lost", Unit::Count, Target::Zero);
    table.add(figure_lost, round.summary("ours", "lost")?, lost.unwrap_or(0.0));
    let size = figure("File size", Unit::Bytes, Target::Ratio(0.1));
    table.add(size, round.size_bytes("ours")? as f64, round.size_bytes("z")? as f64);
    let cpu = Figure {
        peer: "perf record -z; perf script --no-inline",
        ..figure("CPU to record and read", Unit::Seconds, Target::Ratio(1.0))
    };
    table.add(cpu, ours.own_cpu_s + report.own_cpu_s, theirs.own_cpu_s + script.own_cpu_s);
    Ok(())
}
