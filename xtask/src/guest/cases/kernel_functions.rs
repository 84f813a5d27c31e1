//! The kernel's function tracer: whom it traces, what it hooks, what it loses and what it leaves.

use crate::guest::case::{Case, Outcome};
use anyhow::{Result, ensure};
use serde_json::Value;

pub const COMMAND: Case = Case { script: COMMAND_SCRIPT, check: check_command };
pub const ALL_TASKS: Case = Case { script: ALL_TASKS_SCRIPT, check: check_all_tasks };
pub const CLEAN_UP: Case = Case { script: CLEAN_UP_SCRIPT, check: check_clean_up };

const COMMAND_SCRIPT: &str = r#"
# The command forks ten times on each of two CPUs, while a stranger makes the same call.
mkfifo started stop
ringscope record -e sched:sched_process_exec --kernel-functions ksys_sync -o command -- sh -c '
    echo > started; read -r line < stop
    for cpu in 1 3; do for call in $(seq 10); do taskset -c $cpu sync; done; done' &
read -r line < started
recorder=$!
cut -d ' ' -f 1 /sys/kernel/tracing/enabled_functions > hooked
sync_on 2 5
stop_recorder
"#;

/// The recorder cannot read while it is stopped, so most reads of /dev/zero are lost.
const ALL_TASKS_SCRIPT: &str = "
start_recorder -a -e sched:sched_process_exec -o all --kernel-functions 'ksys_syn?,__sysvec_apic_timer_*'
sync_on 2 20
stop_recorder

start_recorder -a -e sched:sched_process_exec -m 8K -o lossy --kernel-functions read_zero
kill -STOP $recorder
dd if=/dev/zero of=/dev/null bs=1 count=5000
kill -CONT $recorder
stop_recorder
";

const CLEAN_UP_SCRIPT: &str = r#"
tracing=/sys/kernel/tracing
if ringscope record --kernel-functions 'ksys_sync,no_such_*' -o none -- true 2> refusal; then exit 1; fi
ls $tracing/instances > left

start_recorder -e sched:sched_process_exec --kernel-functions ksys_sync -o killed
kill -KILL $recorder
echo > stop
for try in $(seq 30); do
    [ -n "$(ls $tracing/instances)" ] || break
    sleep 1
done
{ ls $tracing/instances; cat $tracing/enabled_functions; } >> left
rm started stop
"#;

fn check_command(outcome: &Outcome) -> Result<()> {
    let hooked = outcome.text("hooked")?;
    ensure!(hooked == "ksys_sync\n", "these functions were hooked: {hooked}");
    let events = outcome.events("command")?;
    let cpus: Vec<_> =
        calls(&events, "ksys_sync").iter().filter_map(|call| call["cpu"].as_u64()).collect();
    ensure!(cpus == [[1; 10], [3; 10]].concat(), "the calls were on CPUs {cpus:?}");
    // On one clock, each call comes right after the exec of its own process.
    for pair in events.windows(2).filter(|pair| pair[1]["function"] == "ksys_sync") {
        ensure!(pair[0]["tid"] == pair[1]["tid"] && pair[1]["thread"] == "sync", "{pair:?}");
    }
    let report = outcome.report("calls command")?;
    let (function, caller) = (&report["functions"][0], &report["functions"][0]["callers"][0]);
    ensure!(function["name"] == "ksys_sync" && caller["calls"] == 20, "{report}");
    ensure!(caller["name"].as_str().is_some_and(|name| name.ends_with("sys_sync")), "{caller}");
    Ok(())
}

fn check_all_tasks(outcome: &Outcome) -> Result<()> {
    let events = outcome.events("all")?;
    let syncs = calls(&events, "ksys_sync").len();
    ensure!(syncs == 20, "{syncs} of a stranger's 20 calls were recorded");
    let ticks = calls(&events, "__sysvec_apic_timer_interrupt");
    ensure!(ticks.iter().any(|tick| tick["tid"] == 0), "no interrupt of an idle CPU was recorded");

    let lost = outcome.report("summary lossy")?["lost"].as_u64().unwrap_or(0);
    let kept = calls(&outcome.events("lossy")?, "read_zero").len() as u64;
    ensure!(lost > 0 && kept + lost == 5000, "of 5000 calls, {kept} were kept and {lost} lost");
    Ok(())
}

fn check_clean_up(outcome: &Outcome) -> Result<()> {
    let refusal = outcome.text("refusal")?;
    ensure!(refusal.contains("matches `no_such_*`"), "the error names no pattern: {refusal}");
    let left = outcome.text("left")?;
    ensure!(left.is_empty(), "this stayed in the kernel: {left}");
    Ok(())
}

fn calls<'a>(events: &'a [Value], function: &str) -> Vec<&'a Value> {
    events.iter().filter(|event| event["function"] == function).collect()
}
