//! How often `diff --fail-over 10%` is wrong: between runs of the same code, and after a growth of 20%.
//!
//! Each workload is recorded several times in both forms, in turn, and every pair is judged.

use super::round::Round;
use super::table::{Table, Target, Unit};
use crate::process::Run;
use anyhow::{Result, ensure};
use std::fs;
use std::process::{Command, Stdio};

/// Every third run has grown. That gives 182 pairs of the same code, and 98 with a growth.
const RUNS: usize = 21;
const FILES_IN_DIRECTORY: usize = 50;

struct Workload {
    /// The two figures. One that is too short to show a growth has no second.
    names: (&'static str, Option<&'static str>),
    options: &'static str,
    /// For `sh`, which gets 100 or 120 as `$0`.
    script: &'static str,
}

const WORKLOADS: [Workload; 4] = [
    Workload {
        names: ("One git status: same code fails", None),
        options: "",
        script: "git -C repo-$0 status",
    },
    Workload {
        names: ("Git: same code fails", Some("Git: 20% more files pass")),
        options: "",
        script: "for run in $(seq 20); do git -C repo-$0 status; done",
    },
    Workload {
        names: ("Probes: same code fails", Some("Probes: a 20% slower region passes")),
        options: "",
        script: "./requests $0 1000",
    },
    Workload {
        names: ("Profile: same code fails", Some("Profile: a 20% slower function passes")),
        options: "-e cpu-clock -F 10000",
        script: "./requests $0 1200",
    },
];

pub fn growth(round: &Round, table: &mut Table) -> Result<()> {
    fs::write(round.dir.join("requests.c"), include_str!("workloads/requests.c"))?;
    round.ringscope("sdk .").read()?;
    round.command("cc", "-O2 -I. requests.c libringscope.a -pthread -o requests").read()?;
    [100, 120].into_iter().try_for_each(|percent| make_repository(round, percent))?;
    round.command("sync", "--file-system .").read()?;

    for Workload { names: (same_name, grown_name), options, script } in WORKLOADS {
        let (mut same, mut grown) = (Vec::new(), Vec::new());
        for run in 0..RUNS {
            let (files, percent) =
                if run % 3 == 2 { (&mut grown, "120") } else { (&mut same, "100") };
            let mut record = round.ringscope(&format!("record {options} -o run-{run} -- sh -c"));
            without_git_settings(record.args([script, percent])).read()?;
            files.push(format!("run-{run}"));
        }
        // The profile's program has regions too, which must not do its work.
        let only = if options.is_empty() { "" } else { "--only profile" };
        let failed = share_of_pairs(round, [&same, &same], only, |stderr| stderr.is_some())?;
        table.add_alone(same_name, Unit::Percent, Target::AtMost(1.0), failed);
        if let Some(name) = grown_name {
            let is_missed =
                |stderr: Option<&str>| !stderr.is_some_and(|it| it.contains("over 10% in"));
            let missed = share_of_pairs(round, [&same, &grown], only, is_missed)?;
            table.add_alone(name, Unit::Percent, Target::AtMost(5.0), missed);
        }
    }
    Ok(())
}

/// In percent. `is_wrong` gets the gate's messages if it failed.
fn share_of_pairs(
    round: &Round,
    [befores, afters]: [&[String]; 2],
    options: &str,
    is_wrong: impl Fn(Option<&str>) -> bool,
) -> Result<f64> {
    let (mut pairs, mut wrong) = (0, 0);
    for before in befores {
        let start = |after| {
            let arguments = format!("diff {before} {after} --fail-over 10% {options}");
            round.ringscope(&arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
        };
        let diffs: Vec<_> = afters.iter().filter(|&after| after != before).map(start).collect();
        for diff in diffs {
            let output = diff?.wait_with_output()?;
            let stderr = String::from_utf8_lossy(&output.stderr);
            ensure!(!output.stdout.is_empty(), "diff compared nothing:\n{stderr}");
            pairs += 1;
            wrong += u32::from(is_wrong((!output.status.success()).then_some(&stderr)));
        }
    }
    Ok(100.0 * f64::from(wrong) / f64::from(pairs))
}

/// It has `percent` directories.
fn make_repository(round: &Round, percent: usize) -> Result<()> {
    let name = format!("repo-{percent}");
    for directory in 0..percent {
        let path = round.dir.join(&name).join(directory.to_string());
        fs::create_dir_all(&path)?;
        (0..FILES_IN_DIRECTORY).try_for_each(|file| fs::write(path.join(file.to_string()), "x"))?;
    }
    // Git reads again every file that is as new as its index.
    let script = "find . -type f -exec touch -d yesterday {} + && git init && git add . && \
                  git -c user.name=a -c user.email=a@example.com commit -m all && git status";
    let mut shell = round.command("sh", "-ec");
    without_git_settings(shell.arg(script).current_dir(round.dir.join(name))).read().map(drop)
}

fn without_git_settings(command: &mut Command) -> &mut Command {
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1")
}
