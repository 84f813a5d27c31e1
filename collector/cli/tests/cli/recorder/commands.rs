//! A recorded command: its switches, its status, its signals and its user.

use super::*;
use crate::harness::{NOBODY, RINGSCOPE, has_privilege};
use rustix::process::{Pid, Signal, kill_process};
use std::fs;
use std::os::unix::fs::MetadataExt;

const MESSAGES: u64 = 2000;

fn check_switches(sandbox: &Sandbox, mut record: Command) -> String {
    sandbox.compile("messages", &[]);
    let run = record.args(["--", "./messages", &MESSAGES.to_string()]).succeeds();
    let mut lines = run.stdout.lines();
    let sleeper = Pid::from_raw(lines.next().unwrap().parse().unwrap()).unwrap();
    kill_process(sleeper, Signal::KILL).unwrap();

    let report = sandbox.report(&format!("sched {FILE}"));
    let mut total = 0;
    for line in lines {
        let (tid, switches) = line.split_once(' ').unwrap();
        let (tid, switches): (u64, u64) = (tid.parse().unwrap(), switches.parse().unwrap());
        let thread =
            report["threads"].as_array().unwrap().iter().find(|t| t["tid"] == tid).unwrap();
        assert_eq!(thread["switches"], switches, "{thread}\n{}", run.stderr);
        assert_eq!(thread["name"], "messages");
        total += switches;
    }
    assert!(total > MESSAGES / 10, "the threads hardly switched");
    run.stderr
}

#[test]
fn two_threads_switch_as_often_as_the_kernel_says() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    // The ring holds whatever the other tests do meanwhile.
    check_switches(&sandbox, sandbox.ringscope("record -m 64M"));
    let stored = Stored::read(&sandbox.path(FILE));
    for event in
        ["sched:sched_switch", "sched:sched_waking", "sched:sched_wakeup_new", "irq:softirq_exit"]
    {
        assert!(stored.schema(event).all_tasks, "{event}");
    }
    let targets: Vec<_> = stored.tasks.iter().filter(|task| task.target).map(|t| &t.name).collect();
    assert_eq!(targets, ["messages"]);
    assert!(stored.tasks.len() > 1);
}

#[test]
fn without_privilege_switches_are_still_counted() {
    let sandbox = Sandbox::new();
    let said = check_switches(&sandbox, sandbox.unprivileged("record"));
    assert!(said.contains("no wakeups") && said.contains("sudo"), "{said}");
}

#[test]
fn the_status_and_the_output_are_the_commands_own() {
    let sandbox = Sandbox::new();
    let shell = |script| sandbox.ringscope("record -e cpu-clock -- sh -c").arg(script).run();
    assert_eq!(shell("echo hello; exit 7").exited(7).says(" events, 0 lost, ").stdout, "hello\n");
    shell("kill -USR1 $$").exited(128 + Signal::USR1.as_raw());
}

#[test]
fn a_signal_finishes_the_file_and_reaches_the_command() {
    use Signal as S;
    for signal in [S::INT, S::TERM, S::QUIT, S::USR1, S::ALARM, S::XCPU, S::PROF, S::POWER] {
        let sandbox = sandbox();
        // A job in the background starts with SIGINT and SIGQUIT ignored, and would hand that down.
        let record = ["--default-signal", RINGSCOPE, "record", "-e", "cpu-clock", "./seeks"];
        let seeker = Seeker::start(sandbox.command("env").args(record));
        seeker.process.signal(signal);
        seeker.process.wait().exited(128 + signal.as_raw());
        assert_eq!(sandbox.report(&format!("summary {FILE}"))["complete"], true);
    }
}

#[test]
fn the_command_outlives_the_duration_unharmed() {
    let sandbox = sandbox();
    let mut seeker =
        Seeker::start(&mut sandbox.ringscope("record -e cpu-clock --duration 50ms -- ./seeks"));
    seeker.process.stderr_line("waiting for the command");
    assert!(Stored::read(&sandbox.path(FILE)).is_complete);
    seeker.order("1");
    seeker.dismiss().wait().exited(0);
}

#[test]
fn the_file_is_private_and_an_older_one_is_kept() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path(FILE), "older").unwrap();
    sandbox.ringscope("record -e cpu-clock -- true").succeeds();
    assert_eq!(sandbox.path(FILE).metadata().unwrap().mode() & 0o777, 0o600);
    assert_eq!(fs::read(sandbox.path("recording.rscope.old")).unwrap(), b"older");
}

#[test]
fn a_mistake_fails_before_anything_starts() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path(FILE), "older").unwrap();
    for (arguments, code, message) in [
        ("-- no-such-program", 1, "cannot run no-such-program"),
        ("-e cpu-clok -- touch ran", 1, "did you mean cpu-clock"),
        ("-e cpu-clock -o missing/out -- touch ran", 1, "cannot create missing/out"),
        ("-C 60000 -- touch ran", 1, "there is no CPU 60000"),
        ("-p 4194305 -- touch ran", 1, "there is no process 4194305"),
        ("--user no-such-user -- touch ran", 1, "there is no user"),
        ("-e cpu-clock --filter x==1 -- touch ran", 1, "only tracepoints take a filter"),
        ("--filter x==1 -e cpu-clock -- touch ran", 2, "must follow the -e"),
        ("-m 0 -- touch ran", 2, "expected a size"),
        ("-o - --switch-output 1M -- touch ran", 2, "only files can be rotated"),
    ] {
        sandbox.ringscope(&format!("record {arguments}")).exits(code).says(message);
        assert_eq!(files(&sandbox, ""), [sandbox.path(FILE)], "{arguments}");
    }
    assert_eq!(fs::read(sandbox.path(FILE)).unwrap(), b"older");
}

#[test]
fn under_sudo_the_command_and_the_files_are_the_invoking_users() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    let sudo = |arguments: &str| {
        let mut command = sandbox.ringscope(&format!("record -e cpu-clock {arguments}"));
        command.env("SUDO_UID", NOBODY.to_string()).env("SUDO_GID", NOBODY.to_string());
        command
    };
    let shell = |script: &str| sandbox.command("sh").args(["-c", script]).succeeds().stdout;
    let run = sudo("--control-socket socket -- sh -c")
        .arg("id; echo $HOME; stat -c '%u %a' socket")
        .succeeds();
    assert_eq!(run.stdout, shell("id nobody; echo ~nobody; echo 65534 600"));
    assert_eq!(sandbox.path(FILE).metadata().unwrap().uid(), NOBODY);
    assert_eq!(sudo("--user root -- id -u").succeeds().stdout, "0\n");

    shell("mkdir -m 755 roots");
    sudo("-o roots/out -- true").exits(1).says("Permission denied");
}
