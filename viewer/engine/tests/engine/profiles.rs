//! Stacks: reading them, weighing them, and summing them up.

use insta::assert_snapshot;
use ringscope_analysis::profile::{Paths, Selection, Transform, Weight, weigh};
use ringscope_analysis::report::Filter;
use ringscope_model::*;
use ringscope_protocol::frame::{FrameEncoder, FramePlace};
use ringscope_protocol::payload::Payload;
use ringscope_protocol::profile::{
    self as wire, Call, StackFrame, StackSample, StackSamples, StackTable,
};

use crate::scenario::{START_NS, load, load_files, record_frames};

const RUN: &str = "task 10 app\n0 cpu0 switch 0 R 10\n100 cpu0 end";

/// Adds samples of the thread `app`, each a time in microseconds and a path such as `main a b`.
/// Each stands for 10 µs.
fn sample(model: &mut Model, measure: Measure, samples: &[(i64, &str)]) {
    let event = model.sampled_event("event", measure);
    for &(time_us, path) in samples {
        let stack = path.split(' ').fold(StackId::EMPTY, |caller, name| {
            let frame = model.frame(&FrameName::new(name, "app"));
            model.stacks.push(caller, frame)
        });
        model.add_sample(event, app(model), time(time_us), stack, 10_000);
    }
}

fn app(model: &Model) -> ThreadId {
    model.tasks.threads().iter().find(|(_, thread)| thread.tid == 10).unwrap().0
}

fn time(us: i64) -> i64 {
    START_NS as i64 + us * 1000
}

fn function(model: &Model, name: &str) -> FunctionId {
    model.stacks.functions().iter().find(|&(id, _)| model.function_name(id) == name).unwrap().0
}

/// Each node as `name total/self`, after a dot for each level.
fn tree(model: &Model, selection: &Selection, transforms: &[Transform], inverted: bool) -> String {
    let profile = weigh(model, selection);
    let nodes = Paths::new(&model.stacks, &model.strings, &profile, transforms)
        .tree(inverted)
        .into_iter()
        .map(|node| {
            let (dots, name) =
                (".".repeat(node.depth as usize), model.function_name(node.function));
            format!("{dots}{name} {}/{}", node.total, node.self_weight)
        });
    nodes.collect::<Vec<_>>().join(", ")
}

fn recursive() -> Model {
    let mut model = load(RUN);
    let samples = [(10, "main a a b"), (20, "main a a b"), (30, "main a"), (40, "main b")];
    sample(&mut model, Measure::CpuTime, &samples);
    model
}

#[test]
fn a_tree_hangs_from_callers_or_from_what_ran() {
    let (model, all) = (recursive(), Selection::default());
    assert_snapshot!(tree(&model, &all, &[], false), @"main 4/0, .a 3/1, ..a 2/0, ...b 2/2, .b 1/1");
    assert_snapshot!(tree(&model, &all, &[], true), @"b 3/3, .a 2/0, ..a 2/0, ...main 2/0, .main 1/0, a 1/1, .main 1/0");
}

#[test]
fn recursion_counts_once_in_a_total() {
    let model = recursive();
    let profile = weigh(&model, &Selection::default());
    let paths = Paths::new(&model.stacks, &model.strings, &profile, &[]);
    let [main, a, b] = ["main", "a", "b"].map(|name| function(&model, name));
    let rows: Vec<_> =
        paths.functions().iter().map(|f| (f.function, f.total, f.self_weight)).collect();
    assert_eq!(rows, [(main, 4, 0), (b, 3, 3), (a, 3, 1)]);
    assert_eq!(paths.neighbours(a).callers, [(main, 3), (a, 2)]);
    assert_eq!(paths.neighbours(a).callees, [(a, 2), (b, 2)]);
}

#[test]
fn transforms_apply_in_their_order() {
    let model = recursive();
    let [a, b] = ["a", "b"].map(|name| function(&model, name));
    let after = |transforms: &[Transform]| tree(&model, &Selection::default(), transforms, false);
    assert_snapshot!(after(&[Transform::Focus(a)]), @"a 3/1, .a 2/0, ..b 2/2");
    assert_snapshot!(after(&[Transform::Merge(a)]), @"main 4/1, .b 3/3");
    assert_snapshot!(after(&[Transform::Drop(b)]), @"main 1/0, .a 1/1");
    assert_snapshot!(after(&[Transform::Merge(b), Transform::Drop(b), Transform::Focus(a)]), @"a 3/1, .a 2/2");
}

#[test]
fn a_region_selects_the_samples_inside_its_spans_once() {
    let mut model = recursive();
    let region = model.label(LabelKind::Region, "", "work");
    let track = model.add_track(TrackKind::Spans, Owner::Thread(app(&model)), "regions");
    let track = &mut model.tracks[track];
    [15, 18].into_iter().for_each(|us| _ = track.enter(time(us), region, None));
    [25, 35].into_iter().for_each(|us| track.leave(time(us)));
    let selection = Selection { region: Some(region), ..Selection::default() };
    assert_snapshot!(tree(&model, &selection, &[], false), @"main 2/0, .a 2/1, ..a 1/0, ...b 1/1");
}

#[test]
fn a_wait_weighs_as_long_as_it_lies_in_the_window() {
    let mut model = load(
        "task 10 app
         0 cpu0 switch 0 R 10
         20 cpu0 switch 10 S 0
         50 cpu0 wake 10 0
         60 cpu0 switch 0 R 10
         70 cpu0 switch 10 S 0
         80 cpu0 wake 10 0
         80 cpu0 switch 0 R 10
         90 cpu0 switch 10 D 0
         100 cpu0 end",
    );
    sample(&mut model, Measure::CpuTime, &[(10, "main")]);
    // The second wait has no sample, so the others share its time.
    sample(&mut model, Measure::OffCpu, &[(21, "main nap"), (89, "main read")]);
    let weighed = |weight, from_us: i64| {
        let filter = Filter { from_ns: Some(from_us * 1000), ..Filter::default() };
        tree(&model, &Selection::new(filter, weight), &[], false)
    };
    assert_snapshot!(weighed(Weight::OffCpu, 0), @"main 60000/0, .nap 48000/48000, .read 12000/12000");
    assert_snapshot!(weighed(Weight::OffCpu, 55), @"main 25000/0, .read 16667/16667, .nap 8333/8333");
    assert_snapshot!(weighed(Weight::Wall, 0), @"main 70000/10000, .nap 48000/48000, .read 12000/12000");
}

fn frame(payload: &impl Payload) -> Vec<u8> {
    let mut bytes = Vec::new();
    let place = FramePlace { stream: 9, sequence: 0, first_ns: START_NS, last_ns: START_NS };
    FrameEncoder::new(0).encode(place, payload).unwrap().append_to(&mut bytes);
    bytes
}

/// Stack 8 is one frame with this name.
fn table(epoch: u32, name: &str, provisional: bool) -> StackTable {
    let mut table = StackTable::default();
    (table.epoch, table.first_string, table.strings) = (epoch, 1, vec![name.to_owned()]);
    table.frames = vec![StackFrame { id: 1, function: 1, provisional, ..StackFrame::default() }];
    table.set_stacks(wire::FIRST_STACK, &[Call { caller: 0, frame: 1 }]);
    table
}

fn one_sample(epoch: u32, first_sample: u64) -> Vec<u8> {
    let (mut samples, mut sample) = (StackSamples::default(), StackSample::default());
    (samples.epoch, samples.first_sample) = (epoch, first_sample);
    samples.events.push(wire::SampledEvent::default());
    (sample.time_ns, sample.pid, sample.tid, sample.stack) = (START_NS, 10, 10, wire::FIRST_STACK);
    samples.set_samples(&[sample]);
    frame(&samples)
}

fn read(frames: &[Vec<u8>]) -> (String, bool) {
    let mut all = record_frames(RUN);
    all.splice(2..2, frames.iter().cloned());
    let model = load_files(&[&all.concat()]);
    let is_broken = model.sources.values().any(|source| source.is_broken);
    (tree(&model, &Selection::default(), &[], false), is_broken)
}

#[test]
fn ids_start_afresh_with_each_epoch() {
    let [old, new] = [table(0, "old", false), table(1, "new", false)].map(|table| frame(&table));
    let frames = [old, one_sample(0, 0), new.clone(), one_sample(1, 1), new, one_sample(1, 2)];
    assert_eq!(read(&frames), ("new 2/2, old 1/1".into(), false));
}

#[test]
fn samples_outlive_a_missing_table_and_a_checkpoint_mends_it() {
    let frames = [one_sample(0, 0), frame(&table(0, "main", false)), one_sample(0, 1)];
    assert_eq!(read(&frames), ("[stack cut short] 1/1, main 1/1".into(), true));
}

#[test]
fn a_late_name_reaches_earlier_samples_and_cannot_make_a_loop() {
    let mut late = StackTable::default();
    (late.first_string, late.strings) = (2, vec!["named".to_owned()]);
    let named = StackFrame { id: 1, function: 2, ..StackFrame::default() };
    late.renamed_frames = vec![named.clone(), StackFrame { inlined_into: 1, ..named }];
    let frames = [frame(&table(0, "unnamed", true)), one_sample(0, 0), frame(&late)];
    assert_eq!(read(&frames), ("named 1/1".into(), false));
}
