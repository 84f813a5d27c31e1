//! A kprobe and a kretprobe, on a kernel function's entry and return.

use crate::guest::case::{Case, Outcome};
use anyhow::{Result, ensure};

pub const CASE: Case = Case { script: SCRIPT, check };

const SCRIPT: &str = "
start_recorder -a -e kprobe:ksys_sync -e kretprobe:ksys_sync -o probes
sync_on 2 20
stop_recorder
cat /sys/kernel/tracing/kprobe_events > left
if ringscope record -e kprobe:no_such_function -o none -- true 2> refusal; then exit 1; fi
";

fn check(outcome: &Outcome) -> Result<()> {
    let events = outcome.events("probes")?;
    let names: Vec<_> = events.iter().filter_map(|event| event["event"].as_str()).collect();
    ensure!(names == ["kprobe:ksys_sync", "kretprobe:ksys_sync"].repeat(20), "recorded {names:?}");
    let left = outcome.text("left")?;
    ensure!(left.is_empty(), "kprobes stayed in the kernel: {left}");
    let refusal = outcome.text("refusal")?;
    ensure!(refusal.contains("no_such_function"), "the error names no function: {refusal}");
    Ok(())
}
