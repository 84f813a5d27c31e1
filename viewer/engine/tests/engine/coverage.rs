//! What was not seen is unknown, and never a delay.

use ringscope_analysis::report::{Filter, ThreadTimes, sched};
use ringscope_engine::view::{GetTotals, Query, Scope, Totals, TotalsBy};
use ringscope_model::Model;

use crate::formats::load_alike;
use crate::scenario::{load, load_files, record};
use crate::scenario_files::in_every_format;
use crate::text::timeline;

const ON_ONE_OF_TWO_CPUS: &str = "cpus 2
    task 10 app\ntask 18 migration/0 prio=0\ntask 30 hog
    0 0 switch 0 R 10";

/// Its unknown time and its longest delay, in whole milliseconds.
fn unknown_and_delay(model: &Model, name: &str) -> (i64, i64) {
    let threads = sched(model, &Filter::default()).threads;
    let ThreadTimes { unknown_ns, max_delay_ns, runnable_ns, .. } =
        *threads.iter().find(|thread| thread.name == name).unwrap();
    assert!(runnable_ns <= max_delay_ns + 1_000_000, "{name} was runnable for {runnable_ns} ns");
    (unknown_ns / 1_000_000, max_delay_ns / 1_000_000)
}

#[test]
fn a_cpu_is_not_idle_after_its_own_recording_has_ended() {
    let short = record("task 10 app\n0 0 switch 0 R 10\n1000 0 switch 10 S 0\n4000 0 end");
    let longer = br#"[{"ph":"X","name":"other","pid":1,"tid":1,"ts":5000000,"dur":10000}]"#;
    let model = load_files(&[&short, longer]);
    let totals = GetTotals { scope: Scope::default(), by: TotalsBy::Cpu }.answer(&model);
    let Totals::Cpus(cpus) = totals else { panic!() };
    assert_eq!((cpus[0].busy_ns, cpus[0].idle_ns), (1_000_000, Some(3_000_000)));
    assert_eq!(cpus[0].unknown_ns, model.range().len_ns() - 4_000_000);
    assert!(cpus[0].unknown_ns >= 6_000_000);
}

#[test]
fn time_on_a_cpu_that_was_not_recorded_is_unknown() {
    let ways_to_leave = [
        "9 0 wake 18 0; 10 0 switch 10 R 18; 11 0 migrate 10 0 1; 12 0 switch 18 S 30",
        "10 0 switch 10 R 18; 12 0 switch 18 S 30; 13 0 wake 18 1",
        "10 0 switch 10 S 30; 20 0 wake 10 1",
        // Its way out is not seen, but its way back is.
        "9 0 wake 18 1; 10 0 switch 10 R 30; 50090 0 migrate 10 1 0",
        "9 0 wake 18 1; 10 0 switch 10 R 30; 50090 0 wakeup 10 0",
        // Had it been on the queue, the CPU would not have gone idle.
        "9 0 wake 18 1; 10 0 switch 10 R 30; 20 0 switch 30 S 0; 29 0 wake 30 0; 30 0 switch 0 R 30",
    ];
    for way in ways_to_leave {
        let way = way.replace(';', "\n");
        let back = "50100 0 switch 30 S 10\n50200 0 switch 10 S 0";
        let model = load_alike(&format!("{ON_ONE_OF_TWO_CPUS}\n{way}\n{back}"));
        assert_eq!(unknown_and_delay(&model, "app"), (50, 0), "{way}");
    }
}

#[test]
fn a_thread_that_stays_on_a_recorded_cpu_keeps_its_delays() {
    let model = load(&format!(
        "{ON_ONE_OF_TWO_CPUS}\n10 0 switch 10 R 30\n50100 0 switch 30 S 10\n50200 0 end"
    ));
    assert_eq!(unknown_and_delay(&model, "app"), (0, 50));
}

#[test]
fn switch_records_of_some_cpus_cannot_tell_a_wait_from_a_run_elsewhere() {
    let model = load(
        "events context-switch\nper-task\ncpus 2\ntask 10 app target
        0 0 in 10\n10 0 preempted 10\n50100 0 in 10\n50200 0 end",
    );
    assert_eq!(unknown_and_delay(&model, "app"), (50, 0));
}

#[test]
fn a_recording_of_some_tasks_says_nothing_of_the_others() {
    let files = in_every_format(
        "events sched_switch sched_wakeup\nper-task\ntask 10 app target\ntask 20 helper
        0 0 wakeup 20 0\n10 0 switch 10 S 0\n20000 0 switch 10 S 0\n30000 0 switch 10 S 0
        40000 0 switch 10 S 20\n50100 0 switch 10 S 0",
    );
    for (name, bytes) in files {
        assert_eq!(unknown_and_delay(&load_files(&[&bytes]), "helper"), (50, 0), "{name}");
    }
}

#[test]
fn a_thread_that_is_woken_twice_has_run_in_between() {
    let model = load_alike(
        "task 20 app\n0 0 switch 0 R 10\n0 1 switch 0 R 30
        10 0 wake 20 1\n50090 0 wake 20 1\n50100 1 switch 30 S 20",
    );
    assert_eq!(unknown_and_delay(&model, "app"), (50, 0));
}

#[test]
fn a_hard_interrupt_is_no_part_of_the_soft_one_that_it_lands_in() {
    let model = load(
        "events sched_switch sched_waking softirq_entry softirq_exit
        0 0 softirq 7\n1 0 irq timer\n2 0 waking 10\n3 0 irq_exit\n4 0 waking 20\n5 0 softirq_exit",
    );
    let timeline = timeline(&model);
    assert!(timeline.contains("t10 10/10: 0-2 ?, 2-5 woken by an interrupt"), "{timeline}");
    assert!(timeline.contains("t20 20/20: 0-4 ?, 4-5 woken by SCHED"), "{timeline}");
}
