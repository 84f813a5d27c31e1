//! Spans, system calls and command lines on an older kernel than the host's, and in a cgroup.

use crate::guest::case::{Case, Outcome};
use anyhow::{Result, ensure};
use serde_json::json;

pub const CASE: Case = Case { script: SCRIPT, check };

const SCRIPT: &str = "
ringscope record --scheduler-source bpf --syscalls --span libc.so.6:getenv \\
    --call-graph none -F 9 --overwrite --deadline nothing=1000s -o command -- \\
    sh -c 'echo 1234 > note; ringscope --version; /bin/false one two; true'
new_cgroup
mkfifo turn
sh -c 'echo $$ > cgroup/job/cgroup.procs; read -r line < turn; sync; sync' &
member=$!
until grep -q . cgroup/job/cgroup.procs; do sleep 0.1; done
start_recorder -e alignment-faults -G job --syscalls=sync -o of-cgroup
sync
echo > turn
wait $member
stop_recorder
";

fn check(outcome: &Outcome) -> Result<()> {
    let rows = |kind: &str, file: &str| {
        let report = outcome.report(&format!("{kind} {file}"))?;
        anyhow::Ok(report[kind].as_array().cloned().unwrap_or_default())
    };
    let calls = rows("syscalls", "command")?;
    let is_note = |it: &&serde_json::Value| {
        it["resource"].as_str().is_some_and(|it| it.ends_with("/target/note"))
    };
    ensure!(
        calls.iter().filter(is_note).any(|it| it["name"] == "write" && it["bytes"] == 5),
        "no write: {calls:?}"
    );
    let processes = rows("processes", "command")?;
    let failed = processes.iter().find(|it| it["argv"] == json!(["/bin/false", "one", "two"]));
    ensure!(failed.is_some_and(|it| it["exit_code"] == 1), "no false: {processes:?}");
    let regions = rows("regions", "command")?;
    ensure!(
        matches!(&regions[..], [it] if it["name"] == "getenv" && it["unclosed"] == 0),
        "{regions:?}"
    );
    let syncs = rows("syscalls", "of-cgroup")?;
    ensure!(matches!(&syncs[..], [it] if it["count"] == 2), "the cgroup made two calls: {syncs:?}");
    Ok(())
}
