//! Two models compared: what counts as change, and what as noise.

use ringscope_analysis::diff::{Digest, Kind, call_tree, compare};
use ringscope_model::*;

use crate::scenario::load;

const MS: i64 = 1_000_000;

/// `NAME BEFORE>AFTER SAMPLES>SAMPLES` with times in ms, and `!` if it is significant. The largest is first.
fn changes(kind: Kind, before: &Model, after: &Model) -> Vec<String> {
    let report = compare(&Digest::new(before), &Digest::new(after));
    let lines = report.changes[&kind].iter().map(|it| {
        let mark = if it.significant { " !" } else { "" };
        let unit = if kind == Kind::Profile { 1.0 } else { MS as f64 };
        let [before, after] = [it.before, it.after].map(|value| value.to_f64() / unit);
        format!("{} {before}>{after} {}>{}{mark}", it.name, it.before_samples, it.after_samples)
    });
    lines.collect()
}

fn with_thread() -> (Model, ThreadId) {
    let mut model = Model::default();
    let source = model.sources.push(Source::default());
    let process = model.add_process(source, 1, "app");
    let thread = model.add_thread(process, 1, "app");
    model.cover(0);
    (model, thread)
}

fn spans(kind: LabelKind, category: &str, durations: &[(&str, &[i64])]) -> Model {
    let (mut model, thread) = with_thread();
    let track = model.add_track(TrackKind::Spans, Owner::Thread(thread), "");
    for &(name, durations) in durations {
        let label = model.label(kind, category, name);
        for duration in durations {
            let start = model.range().end;
            model.tracks[track].enter(start, label, None);
            model.tracks[track].leave(start + duration * MS);
            model.cover(start + duration * MS);
        }
    }
    model
}

/// Each stack is names from the root, with how often it was sampled.
fn profile(module: &str, sample_ns: u64, stacks: &[(&str, u64)]) -> Model {
    let (mut model, thread) = with_thread();
    let event = model.sampled_event("cpu-clock", Measure::CpuTime);
    for &(names, samples) in stacks {
        let stack = names.split(';').fold(StackId::EMPTY, |stack, name| {
            let frame = model.frame(&FrameName::new(name, module));
            model.stacks.push(stack, frame)
        });
        (0..samples).for_each(|_| model.add_sample(event, thread, 0, stack, sample_ns));
    }
    model
}

#[test]
fn regions_must_change_by_more_than_they_vary() {
    let regions = |durations| spans(LabelKind::Region, "app", durations);
    let before = regions(&[
        ("steady", &[100; 5]),
        ("jittery", &[10, 300, 20, 200, 90]),
        ("once", &[400]),
        ("tiny", &[2]),
        ("gone", &[150]),
    ]);
    let after = regions(&[
        ("steady", &[120; 5]),
        ("jittery", &[400, 30, 20, 250, 90]),
        ("once", &[800]),
        ("tiny", &[6]),
    ]);
    assert_eq!(
        changes(Kind::Regions, &before, &after),
        [
            "once 400>800 1>1 !",
            "jittery 620>790 5>5",
            "gone 150>0 1>0 !",
            "steady 500>600 5>5 !",
            "tiny 2>6 1>1"
        ]
    );
    assert!(changes(Kind::Regions, &after, &after).iter().all(|line| !line.ends_with('!')));
}

#[test]
fn the_usual_duration_shows_a_growth_that_a_stall_would_hide() {
    let regions = |durations: Vec<i64>| spans(LabelKind::Region, "app", &[("work", &durations)]);
    let run = |usual: i64, stalls: &[i64]| regions([&[usual; 20][..], stalls].concat());
    let verdict = |after| changes(Kind::Regions, &run(10, &[40]), &after).concat();
    assert_eq!(verdict(run(12, &[90])), "work 240>330 21>21 !");
    assert_eq!(verdict(run(10, &[130])), "work 240>330 21>21");
    assert_eq!(verdict(regions([[10; 7], [90; 7], [90; 7]].concat())), "work 240>1330 21>21 !");
}

#[test]
fn calls_match_across_files_of_different_names() {
    let before = spans(LabelKind::Function, "app-old", &[("parse", &[10; 6])]);
    let after = spans(LabelKind::Function, "app-new", &[("parse", &[10; 12])]);
    assert_eq!(changes(Kind::Calls, &before, &after), ["parse 60>120 6>12 !"]);
}

#[test]
fn profiles_of_different_rates_compare_as_time() {
    let before = profile(
        "old",
        2,
        &[("main;hot", 100), ("main;same", 100), ("main;rare", 1), ("main;gone", 40)],
    );
    let after = profile("new", 1, &[("main;hot", 400), ("main;same", 210), ("main;rare", 6)]);
    assert_eq!(
        changes(Kind::Profile, &before, &after),
        ["hot 200>400 100>400 !", "gone 80>0 40>0 !", "same 200>210 100>210", "rare 2>6 1>6"]
    );
    let tree = call_tree(&Digest::new(&before), &Digest::new(&after));
    let nodes =
        tree.iter().map(|node| (node.depth, node.name.as_str(), node.samples, node.significant));
    assert_eq!(
        nodes.collect::<Vec<_>>(),
        [
            (0, "main", [241, 616], true),
            (1, "gone", [40, 0], true),
            (1, "hot", [100, 400], true),
            (1, "rare", [1, 6], false),
            (1, "same", [100, 210], false)
        ]
    );
}

#[test]
fn only_delays_behind_the_commands_own_threads_fail_a_gate() {
    let behind = |rival: &str, wait_us: u32| {
        let round = |n: u32| {
            let (woken, runs) = (n * 10_000, n * 10_000 + wait_us);
            format!("{woken} 0 wake 10 0\n{runs} 0 switch 20 R 10\n{} 0 switch 10 S 20\n", runs + 5)
        };
        let rounds: String = (1..=20).map(round).collect();
        Digest::new(&load(&format!(
            "task 10 app target\ntask 20 {rival}\n0 0 switch 0 R 20\n{rounds}"
        )))
    };
    let verdicts = ["hog", "hog target"].map(|rival| {
        let report = compare(&behind(rival, 200), &behind(rival, 5000));
        let change = &report.changes[&Kind::Delays][0];
        (change.significant, change.exceeds(10.0))
    });
    assert_eq!(verdicts, [(true, false), (true, true)]);
}

#[test]
fn delays_match_by_the_name_of_the_thread() {
    let waits = |tid: u32, wait_us: u32| {
        let round = |n: u32| {
            let (woken, runs) = (n * 10_000, n * 10_000 + wait_us);
            format!(
                "{woken} 0 wake {tid} 0\n{runs} 0 switch 0 R {tid}\n{} 0 switch {tid} S 0\n",
                runs + 5
            )
        };
        load(&format!("task {tid} app target\n{}", (1..=20).map(round).collect::<String>()))
    };
    assert_eq!(changes(Kind::Delays, &waits(10, 200), &waits(11, 5000)), ["app 4>100 20>20 !"]);
    assert_eq!(changes(Kind::Delays, &waits(10, 2000), &waits(11, 4000)), ["app 40>80 20>20"]);
}
