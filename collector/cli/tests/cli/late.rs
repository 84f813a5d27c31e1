//! Workloads with a planted cause, on the real kernel: `report late` must find it.

use crate::harness::{Run, Sandbox, has_privilege, has_program};
use serde_json::Value;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Mutex, MutexGuard, PoisonError};

const MS: i64 = 1_000_000;

/// Each of these tests holds a CPU at a real-time priority, and would be the next one's top cause.
fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Rings are large because they take in the whole machine, with all other tests.
fn record(arguments: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("late", &[]);
    let _turn = take_turn();
    sandbox.ringscope(&format!("record -m 16M {arguments}")).succeeds();
    sandbox
}

/// The recorded command's incidents of this thread, whose causes must add up.
fn incidents<'a>(report: &'a Value, name: &str) -> Vec<&'a Value> {
    let all = report["incidents"].as_array().unwrap();
    for incident in all {
        let causes = incident["causes"].as_array().unwrap();
        let sum: i64 = causes.iter().map(|cause| cause["ns"].as_i64().unwrap()).sum();
        assert_eq!(sum, incident["duration_ns"], "{incident:#}");
    }
    all.iter().filter(|incident| incident["name"] == name && incident["target"] == true).collect()
}

/// An incident of `victim` and its cause of this kind. Whatever else the machine does may add
/// incidents, and larger causes to this one, but cannot shorten what was planted.
#[track_caller]
fn blamed<'a>(
    report: &'a Value,
    victim: &str,
    kind: &str,
    culprit: &str,
) -> (&'a Value, &'a Value) {
    let all = incidents(report, victim);
    let causes = all
        .iter()
        .flat_map(|&it| it["causes"].as_array().unwrap().iter().map(move |cause| (it, cause)));
    let planted = causes.filter(|(_, cause)| cause["kind"] == kind && cause["name"] == culprit);
    let texts: Vec<_> = all.iter().map(|incident| &incident["text"]).collect();
    planted
        .max_by_key(|(_, cause)| cause["ns"].as_i64())
        .unwrap_or_else(|| panic!("{culprit} is not blamed: {texts:#?}"))
}

fn chain(cause: &Value) -> Vec<&str> {
    cause["chain"].as_array().unwrap().iter().map(|task| task["name"].as_str().unwrap()).collect()
}

#[test]
fn a_real_time_hog() {
    if !has_privilege() {
        return;
    }
    let sandbox = record("-- ./late hog");
    let report = sandbox.report("late");
    assert_eq!(blamed(&report, "control-loop", "preempted", "hog").1["priority"], 49);
    let text = sandbox.ringscope("report late").succeeds().stdout;
    assert!(text.contains("preempted by hog (real-time priority 50)"), "{text}");
}

#[test]
fn two_tasks_pinned_to_one_cpu() {
    if !has_privilege() {
        return;
    }
    let report = record("-- ./late pinned").report("late");
    blamed(&report, "left", "preempted", "right");
    blamed(&report, "right", "preempted", "left");
}

#[test]
fn a_lock_holder_that_is_preempted() {
    if !has_privilege() {
        return;
    }
    let report = record("-- ./late lock").report("late");
    let (incident, cause) = blamed(&report, "control-loop", "preempted", "hog");
    assert_eq!(chain(cause), ["holder"]);
    assert_eq!(incident["priority_inversion"], true);
}

#[test]
fn three_processes_over_pipes() {
    if !has_privilege() {
        return;
    }
    let report = record("-- ./late pipes").report("late");
    assert_eq!(chain(blamed(&report, "control-loop", "running", "last").1), ["middle", "last"]);
}

#[test]
fn fsync() {
    if !has_privilege() {
        return;
    }
    // The directory for temporary files may be in memory.
    let on_disk = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let report =
        record(&format!("-- ./late fsync {}/synced", on_disk.path().display())).report("late");
    let causes = incidents(&report, "control-loop").into_iter().map(|it| it["causes"].as_array());
    assert!(causes.flatten().flatten().any(|cause| cause["kind"] == "io"), "{report:#}");
}

#[test]
fn a_loop_that_computes_too_long() {
    if !has_privilege() {
        return;
    }
    let sandbox = record("-- ./late compute");
    let report = sandbox.report("late");
    let (incident, _) = blamed(&report, "control-loop", "running", "control-loop");
    assert_eq!(incident["kind"], "missed_period");
    assert!((9 * MS..11 * MS).contains(&incident["expected_ns"].as_i64().unwrap()), "{incident:#}");

    let report = sandbox.report("late --deadline control-loop=40ms");
    assert!(report["deadlines"][0]["misses"].as_u64() >= Some(3), "{report:#}");
    assert_eq!(report["incidents"][0]["kind"], "missed_deadline");
    let gate = |deadline| sandbox.ringscope(&format!("report late --fail --deadline {deadline}"));
    gate("control-loop=40ms").exits(1).says("missed its 40 ms deadline");
    gate("control-loop=100s").succeeds();
    gate("misspelt=100s").exits(1).says("No thread, region or function named misspelt");
    gate("control-loop=40").exits(2).says("control-loop=2ms");
    sandbox.ringscope("report late --fail").exits(2).says("--deadline");
    sandbox.ringscope("report sched --deadline a=1s").exits(2).says("report late");
}

#[test]
fn a_git_hook_that_sleeps() {
    if !has_privilege() || !has_program("git") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.command("git").args(["init", "-q"]).succeeds();
    fs::create_dir(sandbox.path("hooks")).unwrap();
    let script = sandbox.path("hooks/pre-commit");
    // Written by a child: a fork in another test could hold our file open, and its exec fail.
    sandbox
        .command("sh")
        .args([
            "-c",
            "printf '#!/bin/sh\\nfor n in 1 2 3 4 5; do sleep 0.4; done\\n' > hooks/pre-commit",
        ])
        .succeeds();
    fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
    let git = "git -c core.hooksPath=hooks -c user.name=A -c user.email=a@example.org commit --allow-empty -qm x";
    sandbox.ringscope(&format!("record -m 16M -- {git}")).succeeds();

    let report = sandbox.report("late");
    let hook =
        incidents(&report, "git").into_iter().find(|incident| incident["kind"] == "slow_hook");
    let hook = hook.unwrap_or_else(|| panic!("{report:#}"));
    assert_eq!(hook["span"], "hook:pre-commit");
    let causes = hook["causes"].as_array().unwrap();
    let is_planted = |cause: &Value| {
        cause["kind"] == "blocked"
            && cause["name"] == "sleep"
            && cause["chain"][0]["name"] == "pre-commit"
    };
    assert!(causes.iter().any(is_planted), "{hook:#}");
}

#[test]
fn the_worst_delay_agrees_with_cyclictest() {
    if !has_privilege() || !has_program("cyclictest") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.compile("late", &[]);
    let _turn = take_turn();
    sandbox.ringscope("record -m 16M -- ./late beside cyclictest -q -N -p 40 -i 1000 -l 1000 --laptop --json=cyclictest.json").succeeds();
    let theirs: Value =
        serde_json::from_slice(&fs::read(sandbox.path("cyclictest.json")).unwrap()).unwrap();
    let theirs_ns = theirs["thread"]["0"]["max"].as_i64().unwrap();
    let report = sandbox.report("late");
    let real_time = incidents(&report, "cyclictest").into_iter().filter(|incident| {
        incident["kind"] == "delay"
            && incident["causes"][0]["name"] == "hog"
            && incident["tid"] != incident["pid"]
            && !incident["expected_ns"].is_null()
    });
    let ours_ns = real_time
        .map(|incident| incident["duration_ns"].as_i64().unwrap())
        .max()
        .expect("the hog is blamed");
    // Its latency begins when the timer is due, and ends in user space; ours lies within that.
    // A hypervisor may add any time before it, so the hog's 80 ms bound what we must find.
    // The hog may also catch it between reading the clock and sleeping, up to a period earlier.
    assert!(
        theirs_ns.min(80 * MS) / 2 < ours_ns && ours_ns <= theirs_ns + MS,
        "{ours_ns} against {theirs_ns}"
    );
}

#[test]
fn without_privilege_it_finds_what_it_can_and_says_what_is_missing() {
    let sandbox = Sandbox::new();
    sandbox.compile("late", &[]);
    sandbox.unprivileged("record -- ./late compute").succeeds();
    let report = sandbox.report("late --deadline control-loop=40ms");
    assert!(incidents(&report, "control-loop").len() >= 3, "{report:#}");
    assert!(report["notes"].to_string().contains("sudo"), "{report:#}");
}
