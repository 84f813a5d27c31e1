//! The BPF programs on an older kernel than the host's, beside perf events, and over CPU hotplug.

use crate::guest::case::{Case, Outcome};
use anyhow::{Result, ensure};
use serde_json::Value;

pub const CASE: Case = Case { script: SCRIPT, check };

/// The inner recorder is in a pid namespace, and CPU 3 is offline when it starts.
const SCRIPT: &str = r#"
trap 'set_online 3 1' EXIT
ringscope record --scheduler-source perf --call-graph none -o perf -- \
    ringscope record --scheduler-source bpf --call-graph none -o bpf -- \
    sh -c 'for nap in 1 2 3 4 5; do taskset -c 2 /bin/sleep 0.1; done'
ringscope stream --raw -l bpf | grep sched:sched_waking > wakings

set_online 3 0
unshare -p -f --mount-proc ringscope record --scheduler-source bpf --call-graph none -o late -- \
    sh -c 'echo 1 > /sys/devices/system/cpu/cpu3/online; sleep 1
           taskset -c 3 sh -c "echo \$\$ > pid; exec /bin/sleep 0.1"'
"#;

/// Where `stream --raw` has the `common_flags` of a sample, in hexadecimal digits.
const FLAGS_AT: usize = 2 * 38;
/// `sleep` and its NUL.
const SLEEP_IN_HEX: &str = "736c65657000";

fn check(outcome: &Outcome) -> Result<()> {
    let of_sleep = |file| -> Result<Vec<[Value; 3]>> {
        let is_ours = |event: &Value| {
            ["comm", "prev_comm", "next_comm"].iter().any(|key| event["fields"][key] == "sleep")
        };
        let events = outcome.events(file)?.into_iter().filter(is_ours);
        let mut events: Vec<_> =
            events.map(|event| ["cpu", "event", "fields"].map(|key| event[key].clone())).collect();
        events.sort_by_key(|event| event[0].as_u64());
        Ok(events)
    };
    let (expected, found) = (of_sleep("perf")?, of_sleep("bpf")?);
    ensure!(found.len() >= 25 && found == expected, "BPF gave {found:?}, and perf {expected:?}");

    let wakings = outcome.text("wakings")?;
    let samples = wakings.lines().filter_map(|line| line.rsplit(' ').next());
    let has_flags = |sample: &str, flags| sample.get(FLAGS_AT..FLAGS_AT + 2) == Some(flags);
    // A hard interrupt may strike a soft one, and then has the flags of both.
    let is_in_hardirq = |sample: &str| has_flags(sample, "08") || has_flags(sample, "18");
    let by_timer = samples.clone().filter(|it| it.contains(SLEEP_IN_HEX) && is_in_hardirq(it));
    let by_tasks = samples.filter(|it| has_flags(it, "00"));
    ensure!(by_timer.count() >= 4 && by_tasks.count() >= 5, "wakers are mistaken:\n{wakings}");

    let pid: u64 = outcome.text("pid")?.trim().parse()?;
    let events = outcome.events("late")?;
    let mut switches = events.iter().filter(|event| event["fields"]["prev_comm"] == "sleep");
    let is_seen = switches.any(|event| event["cpu"] == 3 && event["pid"] == pid);
    ensure!(is_seen, "process {pid} was not seen on the CPU that came online");
    Ok(())
}
