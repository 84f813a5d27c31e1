//! Function calls from the probe's frames, over a thread's scheduling.

use ringscope_analysis::report::{self, Filter};
use ringscope_protocol::frame::{FrameEncoder, FramePlace};
use ringscope_protocol::payload::Payload;
use ringscope_protocol::probe::Step::{self, *};
use ringscope_protocol::probe::{Run, Site, Sites, Steps};

use crate::scenario::{START_NS, load_files, record_frames};

/// Thread 10 is preempted from 30 to 50.
const SCHEDULE: &str = "
    task 10 app
    task 20 hog
    0 cpu0 switch 0 R 10
    30 cpu0 switch 10 R 20
    50 cpu0 switch 20 S 10
    100 cpu0 end";

/// Each function with its caller.
const SITES: [(&str, &str); 3] = [("main", "start"), ("walk", "main"), ("walk", "walk")];

/// A run of thread 10, with times in microseconds.
fn run(index: u64, open: &[(u32, u64)], steps: &[(u64, Step)]) -> Run {
    let mut run = Run::default();
    (run.index, run.pid, run.tid, run.is_calls) = (index, 10, 10, true);
    (run.open_sites, run.open_since_ns) =
        open.iter().map(|&(site, us)| (site, START_NS + 1000 * us)).unzip();
    let mut last_us = steps[0].0;
    run.start_ns = START_NS + 1000 * last_us;
    for &(time_us, step) in steps {
        run.push(1000 * (time_us - std::mem::replace(&mut last_us, time_us)), step);
    }
    run
}

fn frame(sequence: u64, payload: &impl Payload) -> Vec<u8> {
    let (place, mut bytes) =
        (FramePlace { stream: 9, sequence, ..FramePlace::default() }, Vec::new());
    FrameEncoder::new(0).encode(place, payload).unwrap().append_to(&mut bytes);
    bytes
}

/// A line for each function: its calls, its total, own and on-CPU microseconds, and its callers.
#[track_caller]
fn check(runs: Vec<Run>, expected: &[&str]) {
    let (mut sites, mut steps) = (Sites::default(), Steps::default());
    for (name, caller) in SITES {
        let mut site = Site::default();
        (site.name, site.caller) = (name.to_owned(), Some(caller.to_owned()));
        sites.sites.push(site);
    }
    steps.runs = runs;
    let mut frames = record_frames(SCHEDULE);
    frames.insert(frames.len() - 1, [frame(0, &sites), frame(1, &steps)].concat());
    let report = report::calls(&load_files(&[&frames.concat()]), &Filter::default());
    let line = |it: &report::FunctionCalls| {
        let times = [it.total_ns, it.self_ns, it.on_cpu_ns].map(|ns| ns.map_or(-1, |ns| ns / 1000));
        let callers: Vec<_> =
            it.callers.iter().map(|edge| format!("{} {}", edge.name, edge.calls)).collect();
        format!("{} {} {times:?} <- {}", it.name, it.calls, callers.join(", "))
    };
    assert_eq!(report.functions.iter().map(line).collect::<Vec<_>>(), expected);
}

#[test]
fn recursion_counts_once_and_preemption_is_not_on_cpu() {
    let steps =
        [(10, Enter(0)), (20, Enter(1)), (25, Enter(2)), (55, Exit), (60, Exit), (90, Exit)];
    check(
        vec![run(0, &[], &steps)],
        &["main 1 [80, 40, 60] <- start 1", "walk 2 [40, 40, 20] <- main 1, walk 1"],
    );
}

#[test]
fn a_gap_is_nobodys_own_time() {
    let steps =
        [(10, Enter(0)), (60, GapBegin), (65, Enter(1)), (70, GapEnd), (75, Exit), (90, Exit)];
    check(
        vec![run(0, &[], &steps)],
        &["main 1 [80, 65, 60] <- start 1", "walk 1 [10, 5, 10] <- main 1"],
    );
}

#[test]
fn a_run_stands_alone_and_is_read_once() {
    let late = run(5, &[(0, 10)], &[(60, Enter(1)), (70, Exit), (90, Exit)]);
    check(vec![late.clone(), late], &["main 0 [80, 20, 60] <- ", "walk 1 [10, 10, 10] <- main 1"]);
}

#[test]
fn entries_alone_have_no_times() {
    let steps = [(10, Point(1)), (11, Point(2)), (12, Point(2))];
    check(vec![run(0, &[], &steps)], &["walk 3 [-1, -1, -1] <- walk 2, main 1"]);
}
