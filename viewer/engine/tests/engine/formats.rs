//! One scenario gives one answer, whatever format it is written in.

use insta::assert_snapshot;
use ringscope_analysis::late::{self, CauseKind};
use ringscope_analysis::report::{self, Filter};
use ringscope_engine::Loader;
use ringscope_model::time::TimeRange;
use ringscope_model::{FieldValue, Model};
use serde_json::{Value, json};

use crate::scenario_files::in_every_format;
use crate::text;

/// `app` draws a frame in each period. One waits for the disk, and one is preempted and moved.
fn frames() -> String {
    let mut script = "task 10 app\ntask 11 helper pid=10\ntask 20 hog prio=49
        0 0 softirq 7\n0 1 softirq 7\n1 0 softirq_exit\n1 1 softirq_exit\n2 1 switch 0 R 11\n"
        .to_owned();
    for start in (1..=20).map(|period| period * 50_000) {
        let work = match start / 50_000 {
            8 => {
                "100 0 sys_enter 0; 110 0 switch 10 D 0; 30000 0 irq sata; 30001 0 irq_exit
                ; 30002 0 softirq 4; 30003 0 block_done 8; 30004 0 wake 10 0; 30005 0 softirq_exit
                ; 30010 0 switch 0 R 10; 30020 0 sys_exit; 31000 0 print E|10; 31010 0 switch 10 S 0"
            }
            14 => {
                "100 1 wake 20 0; 110 0 switch 10 R 20; 200 0 signal 19 11; 15000 1 migrate 10 0 1
                ; 20000 1 switch 11 R 10; 21000 1 print E|10; 21010 1 switch 10 S 11
                ; 25000 0 switch 20 S 0"
            }
            _ => "1000 0 print E|10; 1010 0 switch 10 S 0",
        };
        let begin =
            "0 0 irq timer; 1 0 wake 10 0; 2 0 irq_exit; 5 0 switch 0 R 10; 10 0 print B|10|frame";
        for line in begin.split(';').chain(work.split(';')) {
            let (time, rest) = line.trim().split_once(' ').unwrap();
            script += &format!("{} {rest}\n", start + time.parse::<u64>().unwrap());
        }
    }
    script + "1010000 1 switch 11 S 0"
}

fn load(name: &str, bytes: &[u8]) -> Model {
    let mut model = Model::default();
    model.events.set_kept(false);
    Loader::load_all(model, [(name, bytes)]).unwrap()
}

/// The model's own ids depend on the order in which a format first names things.
fn without_ids(value: Value) -> Value {
    let is_id = |key: &str| ["thread", "track", "most_delayed"].contains(&key);
    match value {
        Value::Array(items) => items.into_iter().map(without_ids).collect(),
        Value::Object(members) => {
            let kept = members.into_iter().filter(|(key, _)| !is_id(key));
            kept.map(|(key, value)| (key, without_ids(value))).collect()
        }
        other => other,
    }
}

/// The recording's model, once every other format has given the same reports.
#[track_caller]
pub fn load_alike(script: &str) -> Model {
    let reports = |model: &Model| {
        let all = Filter::default();
        let late = late::report(model, &all, &late::Options::default());
        let (sched, regions) = (report::sched(model, &all), report::regions(model, &all));
        let reports = without_ids(json!({"sched": sched, "late": late, "regions": regions}));
        serde_json::to_string_pretty(&reports).unwrap()
    };
    let [(name, bytes), others @ ..] = in_every_format(script);
    let model = load(name, &bytes);
    let expected = reports(&model);
    for (name, bytes) in others {
        let found = reports(&load(name, &bytes));
        let difference = found.lines().zip(expected.lines()).find(|(a, b)| a != b);
        assert!(found == expected, "{name} differs from the recording: {difference:?}");
    }
    model
}

#[test]
fn every_format_gives_the_same_sched_late_and_regions() {
    let (model, all) = (load_alike(&frames()), Filter::default());
    assert_snapshot!(text::sched(&model, &all), @"
    helper 10/11: running 1008988, runnable 1010, blocked 0, unknown 2, switches 2, preemptions 1, max delay 1010
    hog 20/20: running 24890, runnable 10, blocked 285000, unknown 700100, switches 1, preemptions 0, max delay 10
    app 10/10: running 20310, runnable 19976, blocked 919713, unknown 50001, switches 22, preemptions 1, max delay 19890
    ");
    let frame = &report::regions(&model, &all).regions[0];
    assert_eq!((&*frame.name, frame.count, frame.max_ns), ("frame", 20, 30_990_000));
    let incidents = late::report(&model, &all, &late::Options::default()).incidents;
    let mut causes: Vec<_> = incidents.iter().map(|it| &it.causes[0]).collect();
    causes.sort_by_key(|cause| cause.ns);
    let [.., preemption, disk] = causes[..] else { panic!("{incidents:?}") };
    assert_eq!((&*preemption.name, preemption.ns / 1000), ("hog", 14_890));
    assert!(disk.kind == CauseKind::Io && disk.text.contains("8:0"), "{disk:?}");
}

#[test]
fn every_format_places_a_loss_alike() {
    let script = frames().replace("430000 0 irq sata", "430000 0 lost 9\n430000 0 irq sata");
    let model = load_alike(&script);
    let frame = &report::regions(&model, &Filter::default()).regions[0];
    assert_eq!((model.gaps.len(), frame.unclosed, frame.max_ns), (1, 1, 20_990_000));
}

#[test]
fn an_analysis_finds_any_other_tracepoint_with_its_fields() {
    for (name, bytes) in in_every_format(&frames()) {
        let model = load(name, &bytes);
        let hits = model.tracepoint_hits("signal:signal_generate", TimeRange::ALL);
        let [hit] = &hits[..] else { panic!("{name} has {hits:?}") };
        assert_eq!((model.thread_name(hit.thread.unwrap()), hit.cpu), ("hog", Some(0)), "{name}");
        assert_eq!(hit.field(&["sig"]), Some(&FieldValue::Signed(19)), "{name}");
        assert_eq!(hit.field(&["comm"]), Some(&FieldValue::Text("helper".into())), "{name}");
    }
}
