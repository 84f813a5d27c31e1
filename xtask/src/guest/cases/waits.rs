//! The evidence for long waits on an older kernel than the host's, whose structs differ.

use crate::guest::case::{Case, Outcome};
use anyhow::{Result, ensure};

pub const CASE: Case = Case { script: SCRIPT, check };

const SCRIPT: &str = "
mkfifo fifo
ringscope record --scheduler-source bpf -o bpf -- sh -c '(sleep 4; echo late) > fifo & cat fifo; wait'
";

fn check(outcome: &Outcome) -> Result<()> {
    let report = outcome.report("waits bpf")?;
    let mut waits = report["waits"].as_array().into_iter().flatten();
    let is_found = waits.any(|wait| {
        wait["name"] == "cat"
            && wait["resource"].as_str().is_some_and(|path| path.ends_with("/waits/fifo"))
            && wait["frames"].to_string().contains("pipe_read")
    });
    ensure!(is_found, "nothing says that cat waited for the FIFO: {report}");
    Ok(())
}
