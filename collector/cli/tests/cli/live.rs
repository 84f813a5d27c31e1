//! `live`, as a client of its socket sees it.

use crate::harness::{Received, Run, Running, Sandbox, Viewer, wait_until};
use ringscope_protocol::socket::ServerMessage;
use rustix::process::Signal;
use std::fs;
use std::process::Stdio;

const LIVE: &str = "live --no-open --listen 127.0.0.1:0";

/// Runs until its standard input is closed, and then exits 5.
fn start(sandbox: &Sandbox, options: &str) -> Running {
    let mut live = sandbox.unprivileged(&format!("{LIVE} {options} -- sh -c"));
    live.arg("read -r line; exit 5").stdin(Stdio::piped()).start()
}

#[test]
fn early_and_late_viewers_get_the_bytes_of_the_file() {
    let sandbox = Sandbox::new();
    let mut live = start(&sandbox, "-o r");
    let mut early = Viewer::join(&live.url());
    assert!(early.live);
    early.read(0, 0, 8);
    assert!(matches!(early.receive(), Received::Data { offset: 0, .. }));
    live.child.stdin = None;
    let watched = early.download(0, 8);

    live.stderr_line("serving until Ctrl-C");
    let file = fs::read(sandbox.path("r")).unwrap();
    let mut late = Viewer::join(&live.url());
    assert!(!early.live && !late.live);
    assert!(watched == file[8..] && late.download(0, 0) == file);
    assert_eq!(sandbox.report("summary r")["complete"], true);
    live.signal(Signal::INT);
    live.wait().exited(5);
}

#[test]
fn a_signal_finishes_the_file_and_the_viewer_gets_its_end() {
    let sandbox = Sandbox::new();
    let live = start(&sandbox, "-o r");
    let mut viewer = Viewer::join(&live.url());
    viewer.read(0, 0, u64::MAX);
    let mut watched = Vec::new();
    loop {
        match viewer.receive() {
            Received::Data { offset, bytes, .. } => {
                if offset == 0 {
                    live.signal(Signal::TERM);
                }
                watched.extend(bytes);
            }
            Received::Message(ServerMessage::End { .. }) => break,
            Received::Message(_) => {}
        }
    }
    live.wait().exited(128 + Signal::TERM.as_raw());
    assert!(watched == fs::read(sandbox.path("r")).unwrap());
    assert_eq!(sandbox.report("summary r")["complete"], true);
}

#[test]
fn parts_are_announced_and_a_deleted_one_is_a_gap() {
    let sandbox = Sandbox::new();
    let mut live =
        start(&sandbox, "-o r --switch-max-files 2 --switch-output signal --control-socket ctl");
    let mut viewer = Viewer::join(&live.url());
    for _ in 0..3 {
        sandbox.ringscope("ctl ctl rotate").succeeds();
    }
    live.child.stdin = None;
    while viewer.live {
        viewer.receive();
    }
    assert_eq!(viewer.inputs.len(), 4);
    let paths: Vec<_> = viewer.inputs.iter().map(|input| sandbox.path(&input.name)).collect();
    wait_until("the oldest part is deleted", || !paths[0].exists());
    viewer.read(0, 0, 100);
    assert!(matches!(viewer.receive(), Received::Message(ServerMessage::Gone { input: 0, .. })));
    for input in [2, 3] {
        assert!(viewer.download(input, 0) == fs::read(&paths[input as usize]).unwrap());
    }
}

#[test]
fn what_cannot_be_followed_or_started_fails_without_a_url() {
    let sandbox = Sandbox::new();
    for (arguments, status, message) in [
        ("-o dir/ -- touch ran", 2, "directory"),
        ("--overwrite -- touch ran", 2, "--overwrite"),
        ("-o - -- touch ran", 2, "ordinary file"),
        ("-o missing/r -- touch ran", 1, "missing/r"),
        ("-- ./no-such-program", 1, "no-such-program"),
    ] {
        let refused = sandbox.ringscope(&format!("{LIVE} {arguments}")).exits(status).says(message);
        assert!(!refused.stderr.contains("#token="), "{}", refused.stderr);
    }
    assert_eq!(fs::read_dir(sandbox.dir()).unwrap().count(), 0);
}
