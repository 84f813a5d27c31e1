//! `list` and `doctor`, which describe the machine.

use crate::harness::{Run, Sandbox, has_privilege, has_program};
use std::io;

fn names(listing: &str) -> Vec<&str> {
    listing.lines().filter_map(|line| line.split_whitespace().next()).collect()
}

#[test]
fn list_names_the_tracepoints_that_perf_names() {
    if !has_privilege() || !has_program("perf") {
        return;
    }
    let sandbox = Sandbox::new();
    let ours = sandbox.ringscope("list sched:*").succeeds().stdout;
    let perfs =
        sandbox.command("perf").args(["list", "--raw-dump", "tracepoint"]).succeeds().stdout;
    let mut expected: Vec<_> =
        perfs.split_whitespace().filter(|n| n.starts_with("sched:")).collect();
    expected.sort_unstable();
    assert!(expected.contains(&"sched:sched_switch"));
    assert_eq!(names(&ours), expected);
}

#[test]
fn list_matches_part_of_a_name_or_a_kind() {
    let sandbox = Sandbox::new();
    let list = |pattern| sandbox.unprivileged("list").arg(pattern).succeeds().stdout;
    assert_eq!(names(&list("TASK-CL")), ["task-clock"]);
    assert!(names(&list("software")).contains(&"page-faults"));
    sandbox.ringscope("list nothing-is-called-this").exits(1).says("no event matches");
    sandbox.ringscope("list [").exits(2);
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let listed = Sandbox::new().ringscope("list software").stdout(writer).succeeds();
    assert!(!listed.stderr.contains("error"), "{}", listed.stderr);
}

/// The verdict on the check whose subject starts with `subject`, and the line after it.
fn verdict<'a>(report: &'a str, subject: &str) -> (&'a str, &'a str) {
    let mut lines = report.lines().skip_while(|line| !line.contains(&format!("  {subject}")));
    (lines.next().unwrap().split(' ').next().unwrap(), lines.next().unwrap_or_default())
}

#[test]
fn doctor_agrees_with_what_each_user_can_record() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    let root = sandbox.ringscope("doctor").succeeds().stdout;
    for subject in ["Switches", "All tasks", "Access to tracefs", "Tracepoints"] {
        assert_eq!(verdict(&root, subject).0, "yes", "{root}");
    }

    let nobody = sandbox.unprivileged("doctor").run().stdout;
    for (subject, attempt) in [
        ("Switches", "record -- true"),
        ("All tasks", "record -a -e cpu-clock -- true"),
        ("Access to tracefs", "list sched:sched_switch"),
    ] {
        let works = sandbox.unprivileged(attempt).run().status.success();
        let (verdict, remedy) = verdict(&nobody, subject);
        assert_eq!(verdict == "yes", works, "{subject} in:\n{nobody}");
        assert!(works || remedy.contains("sudo"), "{nobody}");
    }
}
