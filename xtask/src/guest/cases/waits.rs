//! The evidence for long waits on an older kernel than the host's, whose structs differ.

use crate::guest::case::{Case, Outcome};
use anyhow::{Result, ensure};

pub const CASE: Case = Case { script: SCRIPT, check };

const SCRIPT: &str = "
mkfifo fifo
mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug
ringscope record --scheduler-source bpf -o bpf -- sh -c '(sleep 4; echo late) > fifo & cat fifo; wait'
# So many calls that the hook on their returns gives way to a kprobe.
ringscope record -o busy -- sh -c 'dd if=/dev/zero of=/dev/null bs=1 count=100000
    cat /sys/kernel/debug/kprobes/list > kprobes; (sleep 1; echo late) > fifo & cat fifo; wait'
";

fn check(outcome: &Outcome) -> Result<()> {
    ensure!(outcome.text("kprobes")?.contains("finish_task_switch"), "the hook on returns stayed");
    ["bpf", "busy"].into_iter().try_for_each(|file| check_fifo(outcome, file))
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
