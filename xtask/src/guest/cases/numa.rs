//! Where the reader threads may run.

use crate::guest::case::{Case, Outcome};
use anyhow::{Result, ensure};

pub const CASE: Case = Case { script: SCRIPT, check };

const SCRIPT: &str = r#"
for mode in default numa cpu; do
    start_recorder -a -e syscalls:sys_enter_sync -o $mode $(test $mode = default || echo --threads=$mode)
    for cpu in 0 1 2 3; do sync_on $cpu 2; done
    for task in /proc/$recorder/task/*; do
        if grep -q reader $task/comm; then
            grep Cpus_allowed_list $task/status | cut -f 2 >> $mode.cpus
        fi
    done
    stop_recorder
done
"#;

fn check(outcome: &Outcome) -> Result<()> {
    for (mode, expected) in [
        ("default", &["0-1", "0-1", "2-3", "2-3"][..]),
        ("numa", &["0-1", "2-3"]),
        ("cpu", &["0", "1", "2", "3"]),
    ] {
        let text = outcome.text(&format!("{mode}.cpus"))?;
        let mut allowed: Vec<_> = text.lines().collect();
        allowed.sort_unstable();
        ensure!(allowed == expected, "in mode {mode}, the readers may run on {allowed:?}");
        let total = &outcome.report(&format!("summary {mode}"))?["total"];
        ensure!(total == 8, "mode {mode} kept {total} of 8 events");
    }
    Ok(())
}
