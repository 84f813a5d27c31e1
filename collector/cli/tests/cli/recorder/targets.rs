//! Whose events are recorded: processes, threads, CPUs and cgroups.

use super::*;
use crate::harness::{RINGSCOPE, has_privilege, has_program, unmet};
use rustix::process::Signal;
use std::fs;

fn attach(sandbox: &Sandbox, target: &str) -> Running {
    let recorder = record_seeks(sandbox, target).start();
    recorder.stderr_line("Ctrl-C");
    recorder
}

#[test]
fn a_process_is_recorded_with_its_old_and_new_threads_until_it_ends() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let mut seeker = Seeker::start(&mut sandbox.command("./seeks"));
    let mut bystander = Seeker::start(&mut sandbox.command("./seeks"));
    seeker.order("10");
    let recorder = attach(&sandbox, &format!("-p {}", seeker.pid));
    bystander.order("10");
    ["10", "old:10", "new:10", "child:10"].into_iter().for_each(|order| seeker.order(order));
    seeker.dismiss().wait();
    recorder.wait().exited(0);

    let stored = Stored::read(&sandbox.path(FILE));
    assert_eq!(stored.values(SEEK, "offset"), numbers(10..50));
    let tasks: Vec<_> = stored.tasks.iter().map(|task| (task.name.as_str(), task.target)).collect();
    assert_eq!(tasks, [("seeks", true); 2]);
}

#[test]
fn a_thread_is_recorded_without_its_siblings() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let mut seeker = Seeker::start(&mut sandbox.command("./seeks"));
    let recorder = attach(&sandbox, &format!("-t {}", seeker.pid));
    ["10", "new:10", "old:10"].into_iter().for_each(|order| seeker.order(order));
    recorder.signal(Signal::TERM);
    recorder.wait().exited(0);
    assert_eq!(serials(&sandbox, FILE), numbers(0..20));
}

#[test]
fn time_on_a_cpu_that_is_not_listed_is_unknown_and_no_delay() {
    let allowed = rustix::thread::sched_getaffinity(None).unwrap();
    if !has_privilege() || !(allowed.is_set(0) && allowed.is_set(1) || unmet("CPUs 0 and 1")) {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.compile("hop", &[]);
    for (source, argument) in [("auto", ""), ("perf", "sleep")] {
        let record = format!("record -C 0 --scheduler-source {source} -- ./hop {argument}");
        sandbox.ringscope(&record).succeeds();
        let report = sandbox.report("sched");
        let hop = &report["threads"][0];
        let ms = |key: &str| hop[key].as_i64().unwrap() / 1_000_000;
        assert_eq!((&hop["name"], &hop["target"]), (&"hop".into(), &true.into()), "{record}");
        assert!(ms("unknown_ns") >= 499 && ms("max_delay_ns") < 499, "{record}: {hop}");
    }
}

#[test]
fn only_the_listed_cpus_are_recorded() {
    let allowed = rustix::thread::sched_getaffinity(None).unwrap();
    let cpus: Vec<_> =
        (0..rustix::thread::CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect();
    if !has_privilege() || !has_program("taskset") || cpus.len() < 2 && !unmet("two CPUs") {
        return;
    }
    let sandbox = sandbox();
    let mut seeker = Seeker::start(&mut sandbox.command("./seeks"));
    let recorder = attach(&sandbox, &format!("-C {} -p {}", cpus[1], seeker.pid));
    for cpu in &cpus[..2] {
        sandbox
            .command("taskset")
            .args(["-pc", &cpu.to_string(), &seeker.pid.to_string()])
            .succeeds();
        seeker.order("10");
    }
    seeker.dismiss().wait();
    recorder.wait().exited(0);
    assert_eq!(serials(&sandbox, FILE), numbers(10..20));
    assert_eq!(sandbox.report(&format!("summary {FILE}"))["events"][SEEK], 10);
}

#[test]
fn a_cgroup_is_recorded_without_other_tasks() {
    if !has_privilege() {
        return;
    }
    let roots = ["/sys/fs/cgroup/perf_event", "/sys/fs/cgroup/unified", "/sys/fs/cgroup"];
    let mut roots =
        roots.into_iter().filter(|root| fs::exists(format!("{root}/cgroup.procs")).unwrap());
    let Some(Ok(cgroup)) = roots.next().map(tempfile::tempdir_in) else {
        unmet("a cgroup hierarchy to write to");
        return;
    };
    let cgroup = Cgroup(cgroup.keep());
    let sandbox = sandbox();
    let mut seeker = Seeker::start(&mut sandbox.command("./seeks"));
    let recorder = attach(&sandbox, &format!("-G {}", cgroup.0.file_name().unwrap().display()));
    seeker.order("10");
    fs::write(cgroup.0.join("cgroup.procs"), seeker.pid.to_string()).unwrap();
    seeker.order("child:10");
    seeker.dismiss().wait();
    recorder.signal(Signal::TERM);
    recorder.wait().exited(0);
    assert_eq!(serials(&sandbox, FILE), numbers(10..20));
}

/// Its files cannot be removed one by one, as a temporary directory's are.
struct Cgroup(PathBuf);

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

#[test]
fn in_a_pid_namespace_a_command_keeps_one_identity() {
    if !has_privilege() || !has_program("unshare") {
        return;
    }
    let sandbox = sandbox();
    let mut unshare = sandbox.command("unshare");
    unshare.args(["--pid", "--fork", "--mount-proc", RINGSCOPE]);
    let run = unshare.args("record -m 32M -- ./seeks old:1 old:1 old:1".split(' ')).succeeds();
    let pid: u64 = run.stdout.lines().next().unwrap()["ready ".len()..].parse().unwrap();
    let report = sandbox.report(&format!("sched {FILE}"));
    let threads: Vec<_> =
        report["threads"].as_array().unwrap().iter().filter(|t| t["pid"] == pid).collect();
    assert_eq!(threads.len(), 2, "{report:#}");
    for thread in threads {
        assert!(thread["name"] == "seeks" && thread["switches"].as_u64() > Some(0), "{thread}");
    }
}

#[test]
fn a_reused_id_is_another_thread_and_exec_is_not() {
    if !has_privilege() || !has_program("unshare") {
        return;
    }
    let sandbox = Sandbox::new();
    // In a pid namespace of its own, the shell can choose its next child's id.
    let script = "ln -s $(command -v sh) first; ln -s $(command -v sh) second
        echo 899 > /proc/sys/kernel/ns_last_pid; ./first -c :
        echo 899 > /proc/sys/kernel/ns_last_pid; ./first -c 'exec ./second -c :'; :";
    for events in ["", "-e page-faults --switch-events"] {
        let mut unshare = sandbox.command("unshare");
        unshare.args(["--pid", "--fork", "--mount-proc", RINGSCOPE, "record", "-m", "32M"]);
        unshare.args(events.split_whitespace()).args(["--", "sh", "-c", script]).succeeds();
        let report = sandbox.report(&format!("sched {FILE}"));
        let threads = report["threads"].as_array().unwrap().iter().filter(|t| t["tid"] == 900);
        let mut names: Vec<_> = threads.map(|thread| thread["name"].as_str().unwrap()).collect();
        names.sort_unstable();
        assert_eq!(names, ["first", "second"], "{events}");
    }
}
