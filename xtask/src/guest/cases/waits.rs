//! The evidence for long waits on an older kernel than the host's, whose structs differ.

use crate::guest::case::{Case, Outcome};
use anyhow::{Result, ensure};

pub const CASE: Case = Case { script: SCRIPT, check };

/// Without results, this kernel needs a kprobe for the user's stack.
const SCRIPT: &str = "
mkfifo fifo
mount -t debugfs none /sys/kernel/debug
for results in on off; do
    ringscope record --scheduler-source bpf --wait-results $results -o $results -- \\
        sh -c 'cat /sys/kernel/debug/kprobes/list > kprobes; (sleep 2; echo late) > fifo & cat fifo; wait'
done
";

fn check(outcome: &Outcome) -> Result<()> {
    ensure!(outcome.text("kprobes")?.contains("finish_task_switch"), "the hook on returns stayed");
    ["on", "off"].into_iter().try_for_each(|file| check_fifo(outcome, file))
}

fn check_fifo(outcome: &Outcome, file: &str) -> Result<()> {
    let report = outcome.report(&format!("waits {file}"))?;
    let mut waits = report["waits"].as_array().into_iter().flatten();
    let is_found = waits.any(|wait| {
        wait["name"] == "cat"
            && wait["resource"].as_str().is_some_and(|path| path.ends_with("/waits/fifo"))
            && wait["frames"].to_string().contains("pipe_read")
    });
    ensure!(is_found, "nothing says that cat waited for the FIFO: {report}");
    Ok(())
}
