//! Stalls that need cgroup version 2, or would exhaust the host's memory or disk.

use crate::guest::case::{Case, Outcome};
use anyhow::{Result, ensure};

pub const QUOTA: Case = Case {
    script: "
new_cgroup
echo 10000 100000 > cgroup/job/cpu.max
ringscope record -o out -- sh -c 'echo $$ > cgroup/job/cgroup.procs; exec timeout 3 yes' > /dev/null || :
",
    check: |outcome| {
        let report = outcome.report("late out")?;
        let mut texts = report["incidents"].as_array().into_iter().flatten().map(|it| &it["text"]);
        let cause = "throttled by the CPU quota of cgroup /job (10 ms in every 100 ms)";
        ensure!(texts.any(|text| text.to_string().contains(cause)), "no quota is named: {report}");
        Ok(())
    },
};

/// The disk is free until the results are written to it.
pub const MEMORY: Case = Case {
    script: "
new_cgroup
echo 6M > cgroup/job/memory.high
mkswap /dev/vda
swapon /dev/vda
ringscope record -o out -- sh -c 'echo $$ > cgroup/job/cgroup.procs; exec dd if=/dev/zero of=/dev/null bs=7M count=2'
swapoff /dev/vda
",
    check: |outcome| has_reasons(outcome, &["swap", "reclaim"]),
};

pub const DIRTY_PAGES: Case = Case {
    script: "
ratio=$(cat /proc/sys/vm/dirty_ratio)
trap 'echo $ratio > /proc/sys/vm/dirty_ratio' EXIT
echo 500000 > /proc/sys/vm/dirty_bytes
ringscope record -o out -- dd if=/dev/zero of=/dev/vda bs=1M count=16
",
    check: |outcome| has_reasons(outcome, &["dirty pages"]),
};

fn has_reasons(outcome: &Outcome, reasons: &[&str]) -> Result<()> {
    let report = outcome.report("why --thread dd out")?;
    let causes = report["causes"].as_array().into_iter().flatten();
    let found: Vec<_> = causes.filter_map(|cause| cause["reason"].as_str()).collect();
    for reason in reasons {
        ensure!(found.iter().any(|it| it.starts_with(reason)), "no {reason} among {found:?}");
    }
    Ok(())
}
