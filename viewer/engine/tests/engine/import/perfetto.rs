//! Perfetto's protobuf traces.

use ringscope_engine::Loader;
use ringscope_model::{DiagnosticKind, Model};

use super::perfetto_files::{SCHEDULING_TEXT, scheduling, track_events};
use super::try_load;
use crate::text;

/// It must be the same in pieces of any size.
fn load(bytes: &[u8]) -> Model {
    let mut loader = Loader::new(Model::default());
    let input = loader.add_input("file");
    bytes.chunks(1).for_each(|byte| loader.feed(input, byte).unwrap());
    loader.end(input).and_then(|()| loader.finish()).unwrap();
    let model = try_load(bytes).unwrap();
    assert_eq!(text::timeline(loader.model()), text::timeline(&model));
    model
}

fn has(model: &Model, kind: DiagnosticKind) -> bool {
    model.diagnostics.all().iter().any(|it| it.kind == kind)
}

#[test]
fn compact_scheduling_reads_as_its_ftrace_text_does() {
    let (ours, printed) = (load(&scheduling()), load(SCHEDULING_TEXT.as_bytes()));
    assert_eq!(ours.event_count(), 8);
    let without_names = |model| text::timeline(model).replace("tracing_mark_write", "print");
    assert_eq!(without_names(&ours), without_names(&printed));
    let app = ours.tasks.threads().values().find(|it| it.tid == 11).unwrap();
    assert_eq!(&ours.strings[ours.tasks[app.process].name], "shop");
}

#[test]
fn track_events_get_their_names_times_and_tracks() {
    let model = load(&track_events());
    insta::assert_snapshot!(text::timeline(&model), @r"
    app 10/11: 0-900 order
    app 10/11: 100-300 C:\pay
    app 10/11: 400 paid
    process 10: 150-1150 fetch
    process 10: 150 20, 400 50
    LostEvents x1
    ");
    assert!(has(&model, DiagnosticKind::LostEvents));
    assert_eq!(model.clock.wall_offset_ns(), Some(1_700_000_000_000_000_000 - 5_001_000_000));
}

#[test]
fn a_thread_with_both_kinds_of_event_is_one_thread() {
    let model = load(&[scheduling(), track_events()].concat());
    assert_eq!(model.tasks.threads().values().filter(|it| it.tid == 11).count(), 1);
    assert_eq!(model.event_count(), 8 + 9);
}

#[test]
fn a_cut_or_damaged_trace_keeps_its_other_packets() {
    let (first, second) = (scheduling(), track_events());
    let cut = load(&[&first, &second[..second.len() - 3]].concat());
    assert_eq!((cut.event_count(), has(&cut, DiagnosticKind::Incomplete)), (17, true));
    for damage in [&b"\xff\xff\x0a\x03\xff\x01"[..], b"\x0a\xff\xff\x03"] {
        let damaged = load(&[&first, damage, &second].concat());
        assert_eq!((damaged.event_count(), has(&damaged, DiagnosticKind::Damaged)), (17, true));
    }
    let both = [first, second].concat();
    (0..both.len()).for_each(|len| drop(try_load(&both[..len])));
}
