//! Files that are cut, damaged, split or not recordings at all.

use insta::assert_snapshot;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ringscope_analysis::report::{Filter, sched, summary};
use ringscope_engine::Loader;
use ringscope_ingest::LoadError;
use ringscope_model::Model;
use ringscope_protocol::frame::{FrameHeader, FrameKind, HEADER_BYTES};

use crate::scenario::{load_files, record, record_frames};
use crate::scheduling::PING_PONG;
use crate::text::timeline;

fn try_load(bytes: &[u8]) -> Result<Model, LoadError> {
    Loader::load_all(Model::default(), [("input", bytes)])
}

fn edit_header(frame: &mut [u8], edit: impl FnOnce(&mut FrameHeader)) {
    let mut header = FrameHeader::parse(frame.first_chunk().unwrap()).unwrap();
    edit(&mut header);
    frame[..HEADER_BYTES].copy_from_slice(&header.to_bytes());
}

#[test]
fn a_file_cut_at_any_byte_opens_up_to_the_cut() {
    let bytes = record(PING_PONG);
    let mut events = 0;
    for len in 1..=bytes.len() {
        let report = summary(&try_load(&bytes[..len]).unwrap(), &Filter::default());
        assert_eq!(report.complete, len == bytes.len(), "cut at {len}");
        assert!(report.total >= events, "cut at {len}");
        events = report.total;
    }
    assert_eq!(events, 11);
}

#[test]
fn a_damaged_frame_costs_that_frame() {
    let mut frames = record_frames(PING_PONG);
    let offset: usize = frames[..4].iter().map(Vec::len).sum();
    frames[4].remove(HEADER_BYTES + 5);
    let model = load_files(&[&frames.concat()]);
    let report = summary(&model, &Filter::default());
    assert_eq!((report.complete, report.total), (false, 9));
    assert!(report.diagnostics[0].message.contains(&format!("offset {offset} ")), "{report:?}");
    assert_snapshot!(timeline(&model), @r"
    cpu0: 0-10 ?, 10-25 ping, 25-60 ?
    cpu1: 0-25 ?, 25-70 ?, 80-100 pong
    ping 10/10: 0-10 ?, 10-25 run, 25-60 ?, 60 run, 60-100 ?
    pong 20/20: 0-22 ?, 22-25 woken by ping, 25-71 ?, 71-80 woken by disk (irq 7), 80-100 run
    cpu1: 70-72 disk (irq 7)
    Damaged x1
    Missing x1
    ");
}

#[test]
fn reading_can_start_at_a_checkpoint() {
    let bytes = record(PING_PONG);
    let model = try_load(&bytes[20..]).unwrap();
    assert_eq!(model.event_count(), 11);
}

#[test]
fn frames_of_an_unknown_kind_are_skipped() {
    let mut frames = record_frames(PING_PONG);
    let mut unknown = frames[0].clone();
    edit_header(&mut unknown, |header| header.kind = FrameKind(60_000));
    frames.insert(3, unknown);
    let report = summary(&load_files(&[&frames.concat()]), &Filter::default());
    assert_eq!((report.complete, report.total, report.diagnostics.len()), (true, 11, 1));
}

#[test]
fn a_file_given_twice_counts_once() {
    let bytes = record(PING_PONG);
    assert_eq!(load_files(&[&bytes, &bytes]).event_count(), 11);
}

#[test]
fn other_files_are_refused_with_the_reason() {
    let message = |bytes: &[u8]| try_load(bytes).err().unwrap().to_string();
    assert!(message(b"").contains("input is empty"));
    assert!(message(b"\x7fELF\x02\x01\x01\0\0\0").contains("input is not a recording"));
    let mut newer = record(PING_PONG);
    edit_header(&mut newer, |header| header.version = 200);
    assert!(message(&newer).contains("version 200"));
}

/// Events in any order of ids, so most of them contradict each other.
fn any_script() -> impl Strategy<Value = String> {
    let line = (0..40u64, 0..3u32, 0..16usize, 0..5u32, 1..5u32);
    let events = prop::sample::select(vec![
        "",
        "events sched_switch sched_waking",
        "events context-switch",
        "per-task",
        "namespace 9",
    ]);
    (events, prop::collection::vec(line, 1..80)).prop_map(|(events, lines)| {
        let mut time = 0;
        let line = |(pause, cpu, kind, a, b): (u64, u32, usize, u32, u32)| {
            time += pause;
            let choices = [
                format!("switch {a} S {b}"),
                format!("switch {b} R {a}"),
                format!("switch {b} X {a}"),
                format!("wake {b} {cpu}"),
                format!("wakeup_new {b} {cpu}"),
                format!("fork {b} {}", a.max(1)),
                format!("exec {b} name{a}"),
                format!("in {b}"),
                format!("preempted {b}"),
                "exit".to_owned(),
                "lost 2".to_owned(),
                "flush lost_after".to_owned(),
                "flush".to_owned(),
                "disable".to_owned(),
                "enable".to_owned(),
                "sys_enter 0".to_owned(),
            ];
            format!("{time} {cpu} {}\n", choices[kind])
        };
        format!("{events}\n{}", lines.into_iter().map(line).collect::<String>())
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_split_of_the_bytes_gives_the_same_model(script in any_script(), piece_bytes in 1..400usize) {
        let bytes = record(&script);
        let mut loader = Loader::new(Model::default());
        let input = loader.add_input("test.rscope");
        for piece in bytes.chunks(piece_bytes) {
            loader.feed(input, piece).unwrap();
        }
        loader.finish().unwrap();
        prop_assert!(!loader.is_done());
        loader.end(input).unwrap();
        prop_assert!(loader.is_done());
        prop_assert_eq!(timeline(loader.model()), timeline(&load_files(&[&bytes])));
        for times in sched(loader.model(), &Filter::default()).threads {
            prop_assert!(times.unknown_ns >= 0 && times.max_delay_ns <= times.runnable_ns, "{:?}", times);
        }
    }
}
