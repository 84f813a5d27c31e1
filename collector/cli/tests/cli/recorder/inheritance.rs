//! A recorded command inherits what it would have inherited unrecorded.

use crate::harness::{NOBODY, RINGSCOPE, Run, Sandbox, has_privilege, has_program};
use std::collections::BTreeSet;
use std::process::Command;

/// The variables by which Git and the probe library find the recorder.
const ADDED: [&str; 2] = ["GIT_TRACE2", "RINGSCOPE_"];

#[track_caller]
fn assert_same(recorded: &mut Command, unrecorded: &mut Command) {
    let [recorded, unrecorded] = [recorded, unrecorded].map(|command| {
        let shown = command.args(["./inherited", "show"]).succeeds().stdout;
        let lines = shown.lines().filter(|line| !ADDED.iter().any(|name| line.starts_with(name)));
        lines.map(str::to_owned).collect::<BTreeSet<_>>()
    });
    assert!(unrecorded.iter().any(|line| line.starts_with("SigIgn")));
    let differences: Vec<_> = recorded.symmetric_difference(&unrecorded).collect();
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
fn signals_limits_descriptors_and_scheduling_are_as_unrecorded() {
    let sandbox = Sandbox::new();
    sandbox.compile("inherited", &[]);
    for state in ["plain", "odd"] {
        let start = || {
            let mut command = sandbox.command("./inherited");
            command.arg(state);
            command
        };
        for recorder in ["record", "record --interval 10ms --threads=cpu", "stream -e cpu-clock"] {
            // The events would be mixed into what the command shows.
            if state == "plain" && recorder.starts_with("stream") {
                continue;
            }
            assert_same(start().arg(RINGSCOPE).args(recorder.split(' ')).arg("--"), &mut start());
        }
    }
}

#[test]
fn under_sudo_they_are_as_for_the_invoking_user() {
    if !has_privilege() || !has_program("setpriv") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.compile("inherited", &[]);
    let home = sandbox.command("sh").args(["-c", "echo ~nobody"]).succeeds().stdout;
    for state in ["plain", "odd"] {
        let sudo = [("SUDO_UID", NOBODY.to_string()), ("SUDO_GID", NOBODY.to_string())];
        let mut recorded = sandbox.command("./inherited");
        recorded.args([state, RINGSCOPE, "record", "--"]).envs(sudo.clone());
        let mut unrecorded = sandbox.command("setpriv");
        unrecorded.args("--reuid=65534 --regid=65534 --init-groups ./inherited".split(' '));
        unrecorded.envs([("HOME", home.trim()), ("USER", "nobody"), ("LOGNAME", "nobody")]);
        assert_same(&mut recorded, unrecorded.arg(state).envs(sudo));
    }
}

#[test]
fn a_command_that_dies_with_its_parent_lives_on() {
    if !has_program("setpriv") {
        return;
    }
    let sandbox = Sandbox::new();
    // The signal would come when the thread that forked it ends, so that thread must still be there.
    let script = "sleep 0.2; cat /proc/$PPID/task/*/comm";
    let mut record = sandbox.ringscope("record -e cpu-clock -- setpriv --pdeathsig KILL sh -c");
    assert!(record.arg(script).succeeds().stdout.contains("rs-parent"));
}

#[test]
fn the_status_arrives_with_sigchld_blocked_or_ignored() {
    let sandbox = Sandbox::new();
    for state in ["--block-signal=CHLD", "--ignore-signal=CHLD"] {
        let mut record = sandbox.command("env");
        record
            .args([state, RINGSCOPE])
            .args("record -e cpu-clock --duration 1ms -- sh -c".split(' '));
        record.arg("sleep 1; exit 7").exits(7);
    }
}
