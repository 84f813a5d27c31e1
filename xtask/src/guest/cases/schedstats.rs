//! The `sched_stat_*` events, which only a kernel with schedstats has.

use crate::guest::case::{Case, Outcome};
use anyhow::{Result, ensure};

pub const CASE: Case = Case { script: SCRIPT, check };

/// Two busy processes share a CPU, so each waits while the other runs.
const SCRIPT: &str = "
trap 'sysctl kernel.sched_schedstats=0' EXIT
ringscope record -e sched:sched_stat_wait -o silent -- true 2> advice
sysctl kernel.sched_schedstats=1
ringscope record -a -e 'sched:sched_stat_*' --counter task-clock -o stats -- \
    taskset -c 3 sh -c 'timeout 2 yes > /dev/null & timeout 2 yes > /dev/null; wait'
";

fn check(outcome: &Outcome) -> Result<()> {
    let advice = outcome.text("advice")?;
    ensure!(advice.contains("kernel.sched_schedstats=1"), "no word of the sysctl in: {advice}");

    let events = outcome.events("stats")?;
    let waits = events.iter().filter(|event| event["event"] == "sched:sched_stat_wait");
    let of_load = waits.filter(|event| event["fields"]["comm"] == "yes");
    let waited_ns: u64 = of_load.filter_map(|event| event["fields"]["delay"].as_u64()).sum();
    ensure!(waited_ns > 200_000_000, "the two processes waited only {waited_ns} ns");
    Ok(())
}
