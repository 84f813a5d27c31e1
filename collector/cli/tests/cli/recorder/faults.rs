//! Full rings, a killed recorder, and outputs that fill up, stall or close.

use super::*;
use crate::harness::{RINGSCOPE, has_privilege, has_program, wait_until};
use rustix::process::Signal;
use std::fs::{self, File};
use std::io::Read;

/// A field of `/proc/PID/status`.
fn status_of(pid: u32, key: &str) -> String {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(key)).unwrap();
    line.split_whitespace().nth(1).unwrap().to_owned()
}

/// Starts a recorder that writes to a pipe, and returns the pipe's other end.
fn record_to_pipe(sandbox: &Sandbox, arguments: &str) -> (Seeker, File) {
    let path = sandbox.path("pipe");
    rustix::fs::mkfifoat(rustix::fs::CWD, &path, 0o600.into()).unwrap();
    let opener = std::thread::spawn(move || File::open(path).unwrap());
    let seeker =
        Seeker::start(&mut record_seeks(sandbox, &format!("-o pipe {arguments} -- ./seeks")));
    (seeker, opener.join().unwrap())
}

#[test]
fn kept_plus_lost_is_exact_even_for_a_loss_at_the_very_end() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let mut seeker = Seeker::start(&mut record_seeks(&sandbox, "-m 4K -- ./seeks"));
    seeker.order("100000");
    freeze(&seeker.process);
    seeker.order("50000");
    let pid = seeker.pid;
    let recorder = seeker.dismiss();
    wait_until("the command has exited", || status_of(pid, "State") == "Z");
    recorder.signal(Signal::CONT);
    let run = recorder.wait().exited(0);

    let summary = sandbox.report(&format!("summary {FILE}"));
    let (kept, lost) =
        (summary["events"][SEEK].as_u64().unwrap(), summary["lost"].as_u64().unwrap());
    assert_eq!(kept + lost, 150_000);
    assert!(serials(&sandbox, FILE).last() < Some(&149_999));
    run.says(&format!("{kept} events, {lost} lost"));
}

#[test]
fn a_gap_in_the_switches_is_unknown_time() {
    let sandbox = sandbox();
    let mut seeker =
        Seeker::start(&mut sandbox.ringscope("record -e dummy --switch-events -m 4K -- ./seeks"));
    freeze(&seeker.process);
    let pid = seeker.pid;
    seeker.orders.write_all("old:0\n".repeat(2000).as_bytes()).unwrap();
    seeker.order("1");
    let pause = std::time::Duration::from_millis(100);
    std::thread::sleep(pause);
    seeker.process.signal(Signal::CONT);
    seeker.dismiss().wait().exited(0);

    assert!(sandbox.report(&format!("summary {FILE}"))["lost"].as_u64() > Some(0));
    let report = sandbox.report(&format!("sched {FILE}"));
    let main = report["threads"].as_array().unwrap().iter().find(|t| t["tid"] == pid).unwrap();
    assert!(main["unknown_ns"].as_u64() >= Some(pause.as_nanos() as u64), "{main}");
}

#[test]
fn a_ring_over_the_lock_limit_is_shrunk() {
    let sandbox = sandbox();
    sandbox
        .unprivileged("record -e page-faults -m 1G -- ./seeks 1")
        .succeeds()
        .says("shrank the rings from 1048576 KiB");
    assert!(sandbox.kept("page-faults") > 0);
}

#[test]
fn a_killed_recorder_leaves_a_file_a_live_command_and_a_usable_socket_path() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let mut seeker =
        Seeker::start(&mut record_seeks(&sandbox, "--control-socket socket -- ./seeks"));
    seeker.order("10");
    wait_until("the events are written unasked", || serials(&sandbox, FILE).len() == 10);
    seeker.process.signal(Signal::KILL);
    seeker.order("10");
    seeker.dismiss().wait();

    let summary = sandbox.report(&format!("summary {FILE}"));
    assert_eq!(summary["complete"], false);
    assert!(summary["events"][SEEK].as_u64() >= Some(10));
    sandbox.ringscope("record -e cpu-clock --control-socket socket -- true").succeeds();
}

#[test]
fn the_next_recorder_removes_the_socket_of_one_that_was_killed() {
    let sandbox = sandbox();
    let temporary = tempfile::tempdir_in("/tmp").unwrap();
    let record = |script: &str| {
        let mut recorder = sandbox.ringscope("record -e cpu-clock -- sh -c");
        recorder.arg(script).env("TMPDIR", temporary.path()).run();
        let names = std::fs::read_dir(temporary.path()).unwrap().map(|it| it.unwrap().file_name());
        names.filter(|name| name.to_string_lossy().starts_with("ringscope-probe-")).count()
    };
    assert_eq!([record("kill -9 $PPID"), record("true")], [1, 0]);
}

#[test]
fn a_full_disk_stops_the_recording_but_not_the_command() {
    if !has_privilege() || !has_program("unshare") {
        return;
    }
    let sandbox = sandbox();
    let script = format!(
        "mkdir disk; mount -t tmpfs -o size=128k none disk
         '{RINGSCOPE}' record -e {SEEK} -z 0 -o disk/out -- ./seeks
         status=$?; cp disk/out {FILE}; exit $status"
    );
    let mut seeker =
        Seeker::start(sandbox.command("unshare").args(["--mount", "sh", "-c", &script]));
    let file = format!("/proc/{}/cwd/disk/out", seeker.pid);
    seeker.order("10");
    wait_until("the first events are written", || {
        Stored::read(file.as_ref()).samples(SEEK).len() == 10
    });
    seeker.order("20000");
    seeker.process.stderr_line("cannot write disk/out: No space left on device");
    seeker.order("10");
    seeker.dismiss().wait().exited(1);

    let summary = sandbox.report(&format!("summary {FILE}"));
    assert_eq!(summary["complete"], false);
    assert!(summary["events"][SEEK].as_u64() >= Some(10));
}

#[test]
fn a_stalled_pipe_costs_counted_events_not_memory() {
    const CALLS: u64 = 2_500_000;
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let (mut seeker, mut pipe) =
        record_to_pipe(&sandbox, "-z 0 --threads=1 -m 1M --control-socket socket");
    seeker.order(&CALLS.to_string());
    assert!(ctl(&sandbox, "status").contains("state: enabled"));
    // The calls make 180 MB of records.
    let peak_kib: u64 = status_of(seeker.process.child.id(), "RssAnon").parse().unwrap();
    assert!(peak_kib < 100 << 10, "{peak_kib} KiB");

    let recorder = seeker.dismiss();
    let mut bytes = Vec::new();
    pipe.read_to_end(&mut bytes).unwrap();
    recorder.wait().exited(0);
    let stored = Stored::parse(&bytes);
    assert!(stored.is_complete && stored.lost(SEEK) > 0);
    assert_eq!(stored.samples(SEEK).len() as u64 + stored.lost(SEEK), CALLS);
}

#[test]
fn a_closed_pipe_ends_the_recording_but_not_the_command() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let (mut seeker, pipe) = record_to_pipe(&sandbox, "");
    drop(pipe);
    seeker.process.stderr_line("waiting for the command");
    seeker.order("10");
    seeker.dismiss().wait().exited(0);
}

#[test]
fn a_pipe_that_nobody_opens_can_be_given_up() {
    let sandbox = Sandbox::new();
    rustix::fs::mkfifoat(rustix::fs::CWD, sandbox.path("pipe"), 0o600.into()).unwrap();
    let recorder = sandbox
        .ringscope("record -e cpu-clock -o pipe --control-socket socket -- touch ran")
        .start();
    wait_until("it listens", || sandbox.path("socket").exists());
    recorder.signal(Signal::TERM);
    recorder.wait().exited(1).says("gave up waiting");
    assert!(!sandbox.path("ran").exists());
}
