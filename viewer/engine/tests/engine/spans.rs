use insta::assert_snapshot;
use ringscope_analysis::report::{Filter, regions, summary};
use ringscope_engine::plot::plot_field;
use ringscope_model::time::TimeRange;
use ringscope_model::{LabelKind, Model, Owner, TrackKind};

use crate::scenario::load;
use crate::text::timeline;

const CALLS: &str = "
    5 0 irq_exit
    10 0 switch 0 R 10
    20 0 sys_enter 1
    22 0 softirq 3
    24 0 irq eth0
    25 0 irq_exit
    28 0 softirq_exit
    30 0 sys_exit
    40 0 sys_enter 9999
    50 0 end";

#[test]
fn interrupts_nest_and_system_calls_have_names() {
    assert_snapshot!(timeline(&load(CALLS)), @r"
    cpu0: 0-5 ?, 10-50 t10
    t10 10/10: 0-10 ?, 10-50 run
    t10 10/10: 20-30 write, 40-50 syscall 9999 unclosed
    cpu0: 22-28 NET_RX
    cpu0: 24-25 eth0 (irq 7)
    ");
}

#[test]
fn half_of_a_pair_is_an_instant() {
    assert_snapshot!(timeline(&load(&format!("events sched_switch sched_waking sys_enter\n{CALLS}"))), @r"
    cpu0: 0-10 ?, 10-50 t10
    t10 10/10: 0-10 ?, 10-50 run
    t10 10/10: 20 sys_enter, 40 sys_enter
    ");
}

#[test]
fn a_field_is_plotted_once_however_often_it_is_asked_for() {
    let mut model = load(CALLS);
    let label = model.label(LabelKind::Event, "raw_syscalls", "sys_enter");
    let track = plot_field(&mut model, label, "id");
    assert_eq!(plot_field(&mut model, label, "id"), track);
    let values: Vec<f64> =
        model.tracks[track].lane().rows(TimeRange::ALL).map(|row| row.number()).collect();
    assert_eq!(values, [1.0, 9999.0]);
}

#[test]
fn a_filter_narrows_the_summary() {
    let mut filter = Filter::default();
    (filter.from_ns, filter.pids) = (Some(26_000), vec![10]);
    assert_snapshot!(format!("{:?}", summary(&load(CALLS), &filter).events), @r#"
    {"irq:softirq_exit": 1, "raw_syscalls:sys_enter": 1, "raw_syscalls:sys_exit": 1}
    "#);
}

#[test]
fn a_region_inside_its_own_kind_counts_once_in_the_total() {
    let mut model = Model::default();
    let [outer, inner] =
        ["outer", "inner"].map(|name| model.label(LabelKind::Region, "test", name));
    let track = model.add_track(TrackKind::Spans, Owner::Machine(Default::default()), "");
    let track = &mut model.tracks[track];
    for (time, label) in [
        (0, Some(outer)),
        (10, Some(outer)),
        (20, Some(inner)),
        (25, None),
        (40, None),
        (100, None),
    ] {
        match label {
            Some(label) => assert!(track.enter(time, label, None)),
            None => track.leave(time),
        }
    }
    track.enter(110, inner, None);
    track.abandon_open_spans(200);
    [0, 200].into_iter().for_each(|time| model.cover(time));
    let found: Vec<_> = (regions(&model, &Filter::default()).regions.into_iter())
        .map(|stats| {
            (stats.name, stats.count, stats.unclosed, stats.total_ns, stats.self_ns, stats.max_ns)
        })
        .collect();
    assert_eq!(found, [("outer".into(), 2, 0, 100, 95, 100), ("inner".into(), 2, 1, 95, 95, 5)]);
}
