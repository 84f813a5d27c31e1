//! What every command owes a terminal and a pipe.

use crate::harness::{RINGSCOPE, Run, Sandbox, has_program};
use std::io;

#[test]
fn a_closed_pipe_ends_every_command_quietly() {
    let sandbox = Sandbox::new();
    let busy = "n=0; while [ $n -lt 50000 ]; do n=$((n + 1)); done";
    sandbox.ringscope("record -e cpu-clock --call-graph none -- sh -c").arg(busy).succeeds();
    let reports = ["summary", "sched", "late", "profile", "profile --json", "calls"];
    let exports = ["chrome", "folded", "pprof", "rscope"];
    let others = [
        "--help",
        "list",
        "doctor",
        "diff recording.rscope recording.rscope",
        "stream -l recording.rscope",
        "stream --json -l recording.rscope",
        "stream --raw -l recording.rscope",
    ];
    let commands = (reports.map(|kind| format!("report {kind}")).into_iter())
        .chain(exports.map(|format| format!("export --format {format} -o -")))
        .chain(others.map(str::to_owned));
    for arguments in commands {
        let (_, closed) = io::pipe().unwrap();
        let stderr = sandbox.ringscope(&arguments).stdout(closed).succeeds().stderr;
        assert!(!stderr.contains("error") && !stderr.contains("pipe"), "{arguments}: {stderr}");
    }
}

#[test]
fn finishing_a_recording_shows_progress_on_a_terminal() {
    if !has_program("script") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.command("mkfifo").arg("slow").succeeds();
    // The pipe is full from the start, and is read only once the progress has been seen.
    let script = format!(
        "exec 3<> slow; head -c 60000 /dev/zero >&3
         (until grep -q finishing typescript; do sleep 0.05; done; exec cat <&3 > /dev/null) &
         {RINGSCOPE} record -z 0 -e page-faults -o slow -- sh -c 'ls; ls; ls' > /dev/null; kill $!"
    );
    let mut terminal = sandbox.command("script");
    terminal.args(["--quiet", "--flush", "--command", &script]).env("SHELL", "/bin/sh");
    let shown = terminal.env("TERM", "xterm").succeeds().stdout;
    let (_, after) = shown.rsplit_once("finishing the recording").unwrap();
    assert!(after.contains("\x1b[2Kringscope: "), "it was not erased: {after:?}");
}
