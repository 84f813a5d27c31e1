//! CPUs that are offline at the start, or go offline and return.

use crate::guest::case::{Case, Outcome};
use anyhow::{Result, ensure};

pub const CASE: Case = Case { script: SCRIPT, check };

/// CPU 1 is a hole in the list at first. CPU 3 leaves, and returns too soon to be seen missing.
const SCRIPT: &str = "
trap 'set_online 1 1; set_online 3 1' EXIT
set_online 1 0
start_recorder -a -e syscalls:sys_enter_sync --counter syscalls:sys_enter_sync -o all 2> messages
sync_on 2 5
sync_on 3 7
set_online 3 0
set_online 3 1
set_online 1 1
until [ $(grep -c 'CPU . came online' messages) = 2 ]; do sleep 0.2; done
sync_on 3 11
sync_on 1 3
stop_recorder
";

fn check(outcome: &Outcome) -> Result<()> {
    let events = outcome.events("all")?;
    let on_cpu = [0, 1, 2, 3].map(|cpu| events.iter().filter(|event| event["cpu"] == cpu).count());
    ensure!(on_cpu == [0, 3, 5, 7 + 11], "the calls on each CPU were {on_cpu:?}");
    let summary = outcome.report("summary all")?;
    ensure!(summary["complete"] == true, "{summary}");
    let counted = &outcome.report("counters all")?["counters"][0]["total"];
    ensure!(counted == events.len(), "the counter says {counted}");
    Ok(())
}
