//! `stream`, from the kernel and from files.

use crate::harness::{EXEC, Run, Sandbox, exec_command, has_privilege, wait_until};
use std::fs;
use std::io::{self, Write};
use std::process::Stdio;

#[test]
fn a_file_gives_each_event_once_in_order_with_its_fields() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.record_execs("r", 20);
    let events = sandbox.ringscope("stream --json -l r").succeeds().json_lines();
    assert_eq!(events.len(), 20);
    assert!(events.is_sorted_by_key(|event| event["time_ns"].as_u64().unwrap()));
    for event in &events[1..] {
        assert_eq!((&event["event"], &event["thread"]), (&EXEC.into(), &"env".into()));
        assert_eq!(event["fields"]["pid"], event["tid"]);
        assert!(event["fields"]["filename"].as_str().unwrap().ends_with("/env"));
    }

    let text = sandbox.ringscope("stream -l r").succeeds().stdout;
    assert_eq!(text.lines().count(), 20);
    assert!(text.ends_with(&format!("/env pid={0} old_pid={0}\n", events[19]["pid"])), "{text}");
}

#[test]
fn raw_places_every_byte_and_every_record() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.record_execs("r", 6);
    let lines = sandbox.ringscope("stream --raw --json -l r").succeeds().json_lines();
    let mut next_offset = 0;
    for frame in lines.iter().filter(|line| line["type"] == "frame") {
        assert_eq!((&frame["file"], &frame["offset"]), (&"r".into(), &next_offset.into()));
        next_offset += frame["len_bytes"].as_u64().unwrap();
    }
    assert_eq!(next_offset, sandbox.path("r").metadata().unwrap().len());
    let count = |kind: &str| lines.iter().filter(|line| line["kind"] == kind).count();
    assert_eq!((count("SAMPLE"), count("FORK")), (6, 5));

    let text = sandbox.ringscope("stream --raw -l r").succeeds().stdout;
    assert_eq!(text.lines().filter(|line| line.starts_with("r:")).count(), lines.len());
}

#[test]
fn from_the_kernel_it_keeps_the_commands_status_and_output_apart() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    let mut stream = sandbox.ringscope(&format!("stream --json -e {EXEC} -- sh -c"));
    let streamed = stream.arg("env echo hello; exit 3").exits(3).says("hello");
    let threads: Vec<_> = streamed.json_lines().iter().map(|e| e["thread"].clone()).collect();
    assert_eq!(threads, ["sh", "env", "echo"]);
    assert_eq!(fs::read_dir(sandbox.dir()).unwrap().count(), 0);
}

#[test]
fn events_are_printed_while_the_command_runs() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    let mut stream = sandbox.ringscope(&format!("stream -e {EXEC} -- head -n 1"));
    let mut running = stream.stdin(Stdio::piped()).start();
    running.stdout_line("/head pid=");
    writeln!(running.child.stdin.take().unwrap(), "typed").unwrap();
    assert!(running.wait().exited(0).stdout.contains("typed\n"));
}

#[test]
fn a_closed_pipe_ends_the_recording_but_not_the_command() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let mut stream = sandbox.ringscope(&format!("stream -e {EXEC} -- sh -c"));
    stream.arg("until [ -e go ]; do sleep 0.05; done; touch done; exit 4");
    let running = stream.stdout(writer).start();
    running.stderr_line("the recording has ended");
    fs::write(sandbox.path("go"), "").unwrap();
    wait_until("the command is done", || sandbox.path("done").exists());
    running.wait().exited(4);
}

#[test]
fn misuse_is_refused_before_anything_runs() {
    let sandbox = Sandbox::new();
    sandbox.ringscope("stream").exits(2).says("Usage");
    sandbox.ringscope("stream -l r -a").exits(2).says("cannot be used with");
    let unknown = sandbox.ringscope("stream -e cpu-clok").args(exec_command(1)).exits(1);
    assert_eq!(unknown.says("did you mean cpu-clock").stderr.lines().count(), 1);
}
