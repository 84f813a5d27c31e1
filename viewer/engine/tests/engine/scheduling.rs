use insta::assert_snapshot;
use ringscope_analysis::report::Filter;

use crate::scenario::load;
use crate::text::{sched, timeline};

pub const PING_PONG: &str = "
    task 10 ping target
    task 20 pong
    10 0 switch 0 R 10
    20 0 waking 20
    22 0 wakeup 20 0
    25 0 flush
    30 0 switch 10 R 20
    50 0 switch 20 D 10
    55 0 flush
    60 0 switch 10 S 0
    70 1 irq disk
    71 1 wake 20 1
    72 1 irq_exit
    75 0 flush
    80 1 switch 0 R 20
    100 0 end";

#[test]
fn switches_and_wakeups_become_states() {
    let model = load(PING_PONG);
    assert_snapshot!(timeline(&model), @r"
    cpu0: 0-10 ?, 10-30 ping, 30-50 pong, 50-60 ping
    cpu1: 0-70 ?, 80-100 pong
    ping 10/10: 0-10 ?, 10-30 run, 30-50 preempted, 50-60 run, 60-100 sleeping
    pong 20/20: 0-22 ?, 22-30 woken by ping, 30-50 run, 50-71 uninterruptible, 71-80 woken by disk (irq 7), 80-100 run
    cpu1: 70-72 disk (irq 7)
    ");
    assert_snapshot!(sched(&model, &Filter::default()), @r"
    ping 10/10: running 30, runnable 20, blocked 40, unknown 10, switches 2, preemptions 1, max delay 20
    pong 20/20: running 40, runnable 17, blocked 21, unknown 22, switches 1, preemptions 0, max delay 9
    ");
}

#[test]
fn a_delay_that_the_window_cuts_is_no_maximum() {
    let mut filter = Filter::default();
    (filter.from_ns, filter.to_ns) = (Some(40_000), Some(75_000));
    assert_snapshot!(sched(&load(PING_PONG), &filter), @r"
    ping 10/10: running 10, runnable 10, blocked 15, unknown 0, switches 1, preemptions 0, max delay 0
    pong 20/20: running 10, runnable 4, blocked 21, unknown 0, switches 1, preemptions 0, max delay 0
    ");
}

#[test]
fn waking_starts_the_delay_where_wakeup_is_not_recorded() {
    let model = load(&format!("events sched_switch sched_waking\n{PING_PONG}"));
    let mut filter = Filter::default();
    filter.threads.push("pong".to_owned());
    assert_snapshot!(sched(&model, &filter), @r"
    pong 20/20: running 40, runnable 19, blocked 21, unknown 20, switches 1, preemptions 0, max delay 10
    ");
}

#[test]
fn a_waking_that_races_with_the_sleep_still_counts() {
    let model = load(
        "events sched_switch sched_waking
        10 0 switch 0 R 10
        10 1 switch 0 R 20
        20 1 waking 10
        21 0 switch 10 S 0
        30 0 switch 0 R 10
        40 0 end",
    );
    assert_snapshot!(timeline(&model), @r"
    cpu0: 0-10 ?, 10-21 t10, 30-40 t10
    cpu1: 0-10 ?, 10-40 t20
    t10 10/10: 0-10 ?, 10-21 run, 21-30 woken by t20, 30-40 run
    t20 20/20: 0-10 ?, 10-40 run
    ");
}

#[test]
fn switch_records_give_states_without_privilege() {
    let model = load(
        "events context-switch
        per-task
        task 10 sh target
        5 0 exec 10 make
        10 0 fork 11
        15 1 in 11
        20 0 out 10
        30 1 preempted 11
        40 0 in 11
        50 0 exit
        60 1 in 10
        70 0 end",
    );
    assert_snapshot!(timeline(&model), @r"
    cpu0: 5-20 make, 40-50 make
    cpu1: 15-30 make, 60-70 make
    make 10/10: 0-5 ?, 5-20 run, 20-60 sleeping, 60-70 run
    make 11/11: 10-15 woken by make, 15-30 run, 30-40 preempted, 40-50 run
    Limited x1
    ");
}

#[test]
fn departures_alone_are_counted_and_leave_the_time_unknown() {
    let model = load(
        "events sched_switch
        per-task
        task 10 app target
        10 0 switch 10 S 0
        30 0 switch 10 R 99
        50 0 switch 10 S 0",
    );
    assert_snapshot!(sched(&model, &Filter::default()), @r"
    app 10/10: running 0, runnable 0, blocked 0, unknown 50, switches 3, preemptions 1, max delay 0
    ");
}

#[test]
fn a_contradiction_makes_the_time_before_it_unknown() {
    let model = load(
        "10 0 switch 0 R 10
        20 0 switch 20 S 0
        30 0 end",
    );
    assert_snapshot!(timeline(&model), @r"
    cpu0: 0-10 ?, 10-20 ?
    t10 10/10: 0-10 ?, 10-30 ?
    t20 20/20: 0-20 ?, 20 run, 20-30 sleeping
    Inconsistent x1
    ");
}
