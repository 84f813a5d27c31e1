use insta::assert_snapshot;

use crate::scenario::load;
use crate::text::timeline;

const FORK_AND_REUSE: &str = "
    task 10 sh target
    10 0 switch 0 R 10
    20 0 fork 11
    21 0 wakeup_new 11 1
    25 1 switch 0 R 11
    30 1 exec 11 cc
    40 1 exit
    45 1 switch 11 X 0
    50 0 fork 11 10
    51 0 wakeup_new 11 1
    55 1 switch 0 R 11
    56 1 comm worker
    60 0 end";

#[test]
fn a_tid_that_is_used_again_is_another_thread() {
    let model = load(FORK_AND_REUSE);
    assert_snapshot!(timeline(&model), @r"
    cpu0: 0-10 ?, 10-60 sh
    cpu1: 0-25 ?, 25-45 cc, 55-60 worker
    sh 10/10: 0-10 ?, 10-60 run
    cc 11/11: 20-21 sleeping, 21-25 woken by sh, 25-45 run
    worker 10/11: 50-51 sleeping, 51-55 woken by sh, 55-60 run
    ");
    assert!(
        model.tasks.threads().iter().all(|(thread, _)| model.tasks.process_of(thread).is_target)
    );
}

#[test]
fn a_pid_namespace_changes_nothing() {
    let inside = load(&format!("namespace 1000\n{FORK_AND_REUSE}"));
    assert_eq!(timeline(&inside), timeline(&load(FORK_AND_REUSE)));
}

#[test]
fn a_thread_that_calls_exec_takes_over_its_leaders_id() {
    let model = load(
        "task 10 leader
        task 11 helper pid=10
        10 0 switch 0 R 10
        10 1 switch 0 R 11
        20 0 exit
        25 0 switch 10 Z 0
        30 1 exec 10 fresh
        40 1 switch 10 S 0
        50 0 end",
    );
    assert_snapshot!(timeline(&model), @r"
    cpu0: 0-10 ?, 10-25 leader
    cpu1: 0-10 ?, 10-40 fresh
    leader 10/10: 0-10 ?, 10-25 run
    fresh 10/10: 0-10 ?, 10-40 run, 40-50 sleeping
    ");
}
