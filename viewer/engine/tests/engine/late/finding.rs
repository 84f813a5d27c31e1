use insta::assert_snapshot;
use ringscope_analysis::late::{self, Options};
use ringscope_analysis::report::Filter;
use ringscope_engine::Loader;
use ringscope_engine::view::{Findings, GetFindings, Query};
use ringscope_model::{
    LabelKind, Model, Owner, Resource, ResourceKind, TrackKind, Wait, WaitDetails,
};

use super::thread;
use crate::scenario::{START_NS, load, record_frames};

fn findings(model: &Model, deadlines: &[&str]) -> String {
    let options = Options {
        deadlines: deadlines.iter().map(|text| text.parse().unwrap()).collect(),
        ..Options::default()
    };
    let report = late::report(model, &Filter::default(), &options);
    let results = report.deadlines.into_iter().map(|result| result.text);
    results
        .chain(report.incidents.into_iter().map(|incident| incident.text))
        .collect::<Vec<_>>()
        .join("\n")
}

/// A loop that a timer wakes at `time` µs, and that waits and then works for so long.
fn cycle(time: u64, wait: u64, work: u64) -> String {
    let (runs, sleeps) = (time + wait, time + wait + work);
    format!(
        "{time} 0 irq arch_timer\n{time} 0 wake 10 0\n{time} 0 irq_exit
        {runs} 0 switch 20 R 10\n{sleeps} 0 switch 10 S 20\n{sleeps} 0 flush\n"
    )
}

/// Cycles of 10 ms, with `odd` in place of those from 100 ms up to `resumes_us`.
fn periodic(odd: &str, resumes_us: u64) -> String {
    let usual = |from: u64, count| {
        (0..count).map(|n| cycle(from + n * 10_000, 10, 1000)).collect::<String>()
    };
    let (before, after) = (usual(10_000, 9), usual(resumes_us, 300));
    format!("task 10 loop target\ntask 20 other prio=130\n0 0 switch 10 S 20\n{before}{odd}{after}")
}

#[test]
fn a_steady_loop_raises_no_alarm() {
    assert_eq!(findings(&load(&periodic("", 100_000)), &[]), "");
}

#[test]
fn a_loop_may_choose_to_sleep_longer() {
    for resumes_us in [150_000, 153_300] {
        assert_eq!(findings(&load(&periodic("", resumes_us)), &[]), "");
    }
}

#[test]
fn each_way_to_miss_a_period_is_one_finding() {
    let missed = |odd: String| {
        let script = periodic(&odd, 130_000);
        findings(&load(&script), &[])
    };
    assert_snapshot!(missed(cycle(100_000, 10, 25_000)), @"loop took 25 ms and missed its 10 ms period: 25 ms running.");
    assert_snapshot!(missed(cycle(100_000, 24_000, 1000)), @"loop was 24 ms late and missed its 10 ms period: 24 ms queued behind other (nice 10) on CPU 0.");
    assert_snapshot!(missed(cycle(124_000, 10, 1000)), @"loop woke 24 ms late for its 10 ms period: 24 ms asleep on a timer.");
}

#[test]
fn a_loop_that_turns_to_other_work_has_missed_nothing() {
    let exchange = |time: u64| {
        format!("{time} 0 wake 10 0\n{time} 0 switch 20 R 10\n{} 0 switch 10 S 20\n", time + 50)
    };
    let work: String = (0..500).map(|n| exchange(3_200_000 + n * n)).collect();
    let script = periodic("", 100_000) + &work + &cycle(3_500_000, 10, 1000);
    assert_eq!(findings(&load(&script), &[]), "");
}

#[test]
fn a_last_cycle_that_hangs_on_a_pipe_misses_its_deadline() {
    let mut model = load(&(periodic("", 100_000) + "5000000 0 end"));
    let id = thread(&model, 10);
    let range = model.states(id).unwrap().rows(model.range()).next_back().unwrap().range();
    assert!(findings(&model, &["loop=200ms"]).starts_with("loop met"));

    let resource = Resource { kind: ResourceKind::Pipe, ..Resource::default() };
    let details = WaitDetails { resource, ..WaitDetails::default() };
    model.waits.add(&model.store().clone(), id, &Wait { range, details, ..Wait::default() });
    assert!(findings(&model, &["loop=200ms"]).starts_with("loop missed its 200 ms deadline 1 of"));
}

#[test]
fn a_missing_wakeup_invents_no_miss() {
    let unseen = "100010 0 switch 20 R 10\n101000 0 switch 10 S 20\n";
    assert_eq!(findings(&load(&periodic(unseen, 110_000)), &[]), "");
}

#[test]
fn a_missing_switch_does_not_split_a_miss() {
    let odd = "100000 0 irq arch_timer\n100000 0 wake 10 0\n100000 0 irq_exit
        100010 0 switch 20 R 10\n424000 0 switch 10 R 20\n424100 0 switch 10 R 20
        424200 0 switch 20 R 10\n815000 0 switch 10 S 20\n";
    let found = findings(&load(&periodic(odd, 820_000)), &[]);
    assert!(found.starts_with("loop took 715 ms and missed") && !found.contains('\n'), "{found}");
}

#[test]
fn a_loop_that_runs_out_of_work_has_missed_nothing() {
    let idle = "100000 0 irq arch_timer\n100000 0 wake 10 0\n100000 0 irq_exit
        100010 0 switch 20 R 10\n101000 0 switch 10 S 20
        5000000 0 irq eth0\n5000000 0 wake 10 0\n5000000 0 irq_exit
        5000010 0 switch 20 R 10\n5001000 0 switch 10 S 20\n";
    assert_eq!(findings(&load(&periodic(idle, 5_010_000)), &[]), "");
}

#[test]
fn a_deadline_finds_every_miss() {
    let odd: String = (0..3).map(|n| cycle(100_000 + n * 10_000, 10, 1990 + n * 1000)).collect();
    let model = load(&periodic(&odd, 130_000));
    assert_snapshot!(findings(&model, &["loop=2ms", "10=5ms", "nobody=1s"]), @r"
    loop missed its 2 ms deadline 2 of 311 times; the longest took 4 ms.
    10 met its 5 ms deadline 311 of 311 times; the longest took 4 ms.
    No thread, region or function named nobody was seen to run.
    loop took 4 ms and missed its 2 ms deadline: 3.99 ms running.
    loop took 3 ms and missed its 2 ms deadline: 2.99 ms running.
    ");
}

#[test]
fn a_deadline_ignores_namesakes_outside_the_recorded_command() {
    let model = load(&periodic("", 100_000).replace("task 20 other", "task 20 loop"));
    assert_snapshot!(findings(&model, &["loop=2ms"]), @"loop met its 2 ms deadline 308 of 308 times; the longest took 1.01 ms.");
}

#[test]
fn the_recorded_command_comes_first() {
    let model = load(
        "task 10 app target
        task 20 daemon
        task 30 hog
        task 40 patient
        0 0 switch 0 R 30
        10 0 wake 10 0
        10 0 wake 20 0
        8010 0 switch 30 S 10
        50010 0 switch 10 S 20
        50010 0 wake 40 0
        60000 0 switch 20 S 40",
    );
    assert_snapshot!(findings(&model, &[]), @r"
    app was 8 ms late: 8 ms queued behind hog on CPU 0.
    daemon was 50 ms late: 50 ms queued behind app and hog on CPU 0.
    ");
}

/// A thread that runs all the time, in regions of these lengths in µs with a call inside each.
fn with_regions(lengths: &[i64]) -> Model {
    let mut model = load("task 10 app target\n0 0 switch 0 R 10\n9000000 0 end");
    let track = model.add_track(TrackKind::Spans, Owner::Thread(thread(&model, 10)), "Regions");
    let labels = [
        model.label(LabelKind::Region, "game", "frame"),
        model.label(LabelKind::Function, "", "draw"),
    ];
    let mut time = START_NS as i64;
    for length in lengths {
        let track = &mut model.tracks[track];
        labels.into_iter().for_each(|label| _ = track.enter(time, label, None));
        time += length * 1000;
        track.leave(time - 100_000);
        track.leave(time);
    }
    model
}

#[test]
fn the_innermost_unusual_span_is_the_finding() {
    let model = with_regions(&[1000, 1100, 900, 30_000, 1000, 1200]);
    assert_snapshot!(findings(&model, &[]), @"draw in app took 29.9 ms instead of the usual 900 µs: 29.9 ms running.");
    assert_snapshot!(findings(&model, &["game:frame=1.15ms"]), @r"
    game:frame missed its 1.15 ms deadline 2 of 6 times; the longest took 30 ms.
    game:frame in app took 30 ms and missed its 1.15 ms deadline: 30 ms running.
    game:frame in app took 1.2 ms and missed its 1.15 ms deadline: 1.2 ms running.
    ");
}

#[test]
fn spans_that_always_vary_raise_no_alarm() {
    let lengths: Vec<i64> = (0..100).map(|n| 200 << (n % 9)).collect();
    assert_eq!(findings(&with_regions(&lengths), &[]), "");
}

#[test]
fn findings_that_follow_a_growing_recording_end_up_the_same() {
    let query = GetFindings {
        deadlines: vec!["loop=2ms".parse().unwrap()],
        round: 0,
        is_final: false,
        is_first: false,
    };
    let mut loader = Loader::new(Model::default());
    let input = loader.add_input("live");
    for frame in record_frames(&periodic(&cycle(100_000, 24_000, 1000), 130_000)) {
        loader.feed(input, &frame).unwrap();
        query.answer(loader.model());
    }
    loader.end(input).unwrap();
    loader.finish().unwrap();
    let options = Options { deadlines: query.deadlines.clone(), ..Options::default() };
    let whole = late::report(loader.model(), &Filter::default(), &options);
    assert_eq!(whole.deadlines[0].misses, 1);
    let ask = |round| GetFindings { round, is_final: true, ..query.clone() }.answer(loader.model());
    assert_eq!(
        (0..100).map(ask).find(|it| *it != Findings::Searching),
        Some(Findings::Whole(whole))
    );
}

#[test]
fn old_findings_of_a_growing_recording_are_explained_only_once() {
    let mut script = "task 10 loop target\ntask 20 other\n0 0 switch 10 S 20\n".to_owned();
    // Preempted so often that explaining all cycles takes several slices.
    for start in (1..=100).map(|n| n * 10_000) {
        script += &format!("{start} 0 wake 10 0\n{start} 0 switch 20 R 10\n");
        for time in (1..=200).map(|n| start + n * 10) {
            script += &format!("{time} 0 switch 10 R 20\n{} 0 switch 20 R 10\n", time + 5);
        }
        script += &format!("{} 0 switch 10 S 20\n", start + 3000);
    }
    let model = load(&(script + &cycle(9_000_000, 10, 100)));
    let options = Options { deadlines: vec!["loop=2ms".parse().unwrap()], ..Options::default() };
    let whole = late::report(&model, &Filter::default(), &options);
    let slices = |is_final| {
        let query = GetFindings {
            deadlines: options.deadlines.clone(),
            round: 0,
            is_final,
            is_first: false,
        };
        let (count, report) =
            (1..100).find_map(|n| Some((n, query.answer(&model).report()?.clone()))).unwrap();
        assert!(report.incidents == whole.incidents);
        count
    };
    let first = slices(false);
    assert!(first > 1);
    assert_eq!([slices(false), slices(false), slices(true)], [1, 1, first]);

    let query = GetFindings {
        deadlines: options.deadlines.clone(),
        round: 0,
        is_final: true,
        is_first: true,
    };
    let Findings::Worst(early) = query.answer(&model) else { panic!("the worst is not known yet") };
    assert_eq!(early.incidents[0].text, whole.incidents[0].text);
}
