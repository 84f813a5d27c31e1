use insta::assert_snapshot;
use ringscope_analysis::report::{Filter, summary};

use crate::scenario::load;
use crate::text::{sched, timeline};

const BEFORE: &str = "
    10 0 switch 0 R 10
    10 1 switch 0 R 20
    15 1 switch 20 R 30
    20 0 sys_enter 0";

#[test]
fn a_loss_hides_its_cpu_and_every_thread_that_could_have_run_there() {
    let model = load(&format!(
        "{BEFORE}
        40 1 switch 30 S 20
        60 0 lost 7
        60 0 sys_exit
        60 0 dropped 7
        80 0 end"
    ));
    assert_snapshot!(timeline(&model), @r"
    cpu0: 0-10 ?, 10-20 t10, 20-60 ?, 60-80 t10
    cpu1: 0-10 ?, 10-15 t20, 15-40 t30, 40-80 t20
    t10 10/10: 0-10 ?, 10-20 run, 20-60 ?, 60-80 run
    t20 20/20: 0-10 ?, 10-15 run, 15-20 preempted, 20-40 ?, 40-80 run
    t30 30/30: 0-15 ?, 15-40 run, 40-80 ?
    t10 10/10: 20 read unclosed
    LostEvents x7
    ");
    assert_snapshot!(sched(&model, &Filter::default()), @r"
    t20 20/20: running 45, runnable 5, blocked 0, unknown 30, switches 1, preemptions 1, max delay 0
    t10 10/10: running 30, runnable 0, blocked 0, unknown 50, switches 0, preemptions 0, max delay 0
    t30 30/30: running 25, runnable 0, blocked 0, unknown 55, switches 1, preemptions 0, max delay 0
    ");
    assert_eq!(summary(&model, &Filter::default()).lost, 7);
}

#[test]
fn a_loss_told_across_a_flush_gives_the_same_picture() {
    let rest = "40 1 switch 30 S 20\n 50 1 flush\n 60 0 lost 7\n 60 0 sys_exit\n 80 0 end";
    let in_one_batch = load(&format!("{BEFORE}\n{}", rest.replace("50 1 flush", "")));
    let flagged = load(&format!("{BEFORE}\n 30 0 flush lost_after\n{rest}"));
    assert_eq!(timeline(&flagged), timeline(&in_one_batch));
}

#[test]
fn a_loss_at_the_very_end_has_no_record_and_is_still_a_gap() {
    let model = load(&format!("{BEFORE}\n 50 0 dropped 3"));
    assert_snapshot!(timeline(&model), @r"
    cpu0: 0-10 ?, 10-20 t10, 20-50 ?
    cpu1: 0-10 ?, 10-15 t20, 15-50 t30
    t10 10/10: 0-10 ?, 10-20 run, 20-50 ?
    t20 20/20: 0-10 ?, 10-15 run, 15-20 preempted, 20-50 ?
    t30 30/30: 0-15 ?, 15-50 run
    t10 10/10: 20-50 read unclosed
    LostEvents x3
    ");
    assert_eq!(
        model.sources.values().next().unwrap().lost_by_cpu.values().collect::<Vec<_>>(),
        [&3, &0]
    );
}

#[test]
fn time_while_disabled_is_unknown() {
    let model = load(
        "10 0 switch 0 R 10
        20 0 disable
        25 0 mark paused
        50 0 enable
        60 0 switch 10 S 0
        70 0 end",
    );
    assert_snapshot!(timeline(&model), @r"
    cpu0: 0-10 ?, 10-20 t10, 20-60 ?
    machine: 25 paused
    t10 10/10: 0-10 ?, 10-20 run, 20-60 ?, 60 run, 60-70 sleeping
    ");
}
