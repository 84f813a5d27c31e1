//! Naming events: globs, filters, groups, rates and uprobes.

use super::*;
use crate::harness::{has_privilege, unmet};
use std::path::Path;

#[test]
fn each_filter_belongs_to_the_event_before_it() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let mut record =
        sandbox.ringscope("record -e syscalls/sys_enter_lseek --filter fd==777 --filter offset<10");
    record.args(["-e", "syscalls:sys_exit_lsee?", "--filter", "ret == -9", "--", "./seeks", "100"]);
    record.succeeds();
    let stored = Stored::read(&sandbox.path(FILE));
    assert_eq!(stored.values(SEEK, "offset"), numbers(0..10));
    assert_eq!(stored.samples("syscalls:sys_exit_lseek").len(), 100);

    sandbox
        .ringscope(&format!("record -e {SEEK} --filter fdd==1 -- true"))
        .exits(1)
        .says("fd, offset, whence");
    sandbox
        .ringscope("record -e sched:sched_swich -- true")
        .exits(1)
        .says("did you mean sched:sched_switch");
}

#[test]
fn an_event_that_is_named_twice_is_recorded_once() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let events = format!("{SEEK},syscalls:sys_e*_lseek");
    sandbox.ringscope(&format!("record -e {events} -- ./seeks 100")).succeeds();
    let counts = &sandbox.report(&format!("summary {FILE}"))["events"];
    assert_eq!((&counts[SEEK], &counts["syscalls:sys_exit_lseek"]), (&100.into(), &100.into()));
}

#[test]
fn a_group_records_each_member_at_its_own_rate() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let group = format!("{{{SEEK},page-faults,minor-faults/period=10,name=tenth/}}");
    sandbox.ringscope(&format!("record -e {group} -- ./seeks 100")).succeeds();
    let stored = Stored::read(&sandbox.path(FILE));
    assert_eq!(stored.values(SEEK, "offset"), numbers(0..100));
    let (all, tenth) = (sandbox.kept("page-faults"), sandbox.kept("tenth"));
    assert!(tenth > 0 && tenth * 10 <= all, "{tenth} of {all}");
}

#[test]
fn a_unit_from_sysfs_takes_terms() {
    let sandbox = sandbox();
    sandbox
        .ringscope("record -e software/config=2,period=1,name=raw/,faults -- ./seeks 1")
        .succeeds();
    assert!(sandbox.kept("raw") > 0);
    assert_eq!(sandbox.kept("raw"), sandbox.kept("faults"));
}

#[test]
fn an_unprivileged_user_gets_user_mode_or_the_remedy() {
    let sandbox = sandbox();
    sandbox.unprivileged("record -e page-faults -- ./seeks 1").succeeds().says("user mode only");
    assert!(sandbox.kept("page-faults") > 0);
    sandbox.unprivileged("record -a -- true").exits(1).says("kernel.perf_event_paranoid=0");
    sandbox.unprivileged("record -e sched:sched_switch -- true").exits(1).says("sudo");
}

#[test]
fn uprobes_follow_threads_and_children_and_are_removed() {
    let defined = Path::new("/sys/kernel/tracing/uprobe_events");
    if !has_privilege() || !cfg!(target_arch = "x86_64") && !unmet("x86-64") {
        return;
    }
    let sandbox = sandbox();
    let (entry, exit) = ("uprobe:./seeks:seek_once", "uretprobe:./seeks:seek_once");
    let mut record = sandbox.ringscope(&format!("record -e {exit} -e"));
    record
        .arg(format!("{entry} serial=%di:s64"))
        .args(["--", "./seeks", "10", "new:10", "child:10"]);
    let recorder = record.start();
    let group = format!("ringscope_{}/", recorder.child.id());
    recorder.wait().exited(0);

    let stored = Stored::read(&sandbox.path(FILE));
    assert_eq!(stored.values(entry, "serial"), numbers(0..30));
    assert_eq!(stored.values(exit, "retval"), numbers(0..30));
    assert!(!std::fs::read_to_string(defined).unwrap().contains(&group));
    sandbox
        .ringscope("record -e uprobe:./seeks:seek_onc -- true")
        .exits(1)
        .says(&format!("did you mean {entry}"));
}
