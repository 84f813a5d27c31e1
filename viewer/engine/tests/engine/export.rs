//! What writers make of a model: excerpts that read back, and names that stay text.

use ringscope_analysis::profile::{Selection, weigh};
use ringscope_analysis::report::{self, Filter};
use ringscope_export::{write_chrome, write_folded, write_rscope};
use ringscope_model::naming::{owner_name, row_name};
use ringscope_model::store::BlobId;
use ringscope_model::time::TimeRange;
use ringscope_model::{
    CpuRun, FieldValue, FrameName, LabelKind, Measure, Model, Owner, Resource, ResourceKind,
    SocketRole, Source, StackId, ThreadId, ThreadState, TrackKind, Wait, WaitDetails, WaitEnding,
    WaitReason, Waker,
};

use crate::released::{IMPORTS_EXPORT, SERVER};
use crate::scenario::load_files;

pub fn excerpt_of(model: &Model, filter: &Filter) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_rscope(model, filter, &mut bytes).unwrap();
    bytes
}

/// A line for each row, event, wait and flow, without any id, sorted.
pub fn contents(model: &Model) -> Vec<String> {
    let origin = model.range().start;
    let when = |range: TimeRange| format!("{}+{}", (range.start - origin).max(0), range.len_ns());
    let who = |thread| owner_name(model, Owner::Thread(thread));
    let fields = |id: Option<BlobId>| -> String {
        let fields = id.and_then(|id| model.details.get(id)).into_iter().flat_map(|it| it.fields);
        fields.map(|(name, value)| format!(" {name}={value}")).collect()
    };
    let frames = |stack| -> String {
        let frames = model.stacks.walk(stack).map(|frame| {
            let [file, build_id] = [frame.file, frame.build_id].map(|text| &model.strings[text]);
            let name = model.function_name(frame.function);
            format!(" {name}@{file}:{}:{:x}:{build_id}", frame.line, frame.address)
        });
        frames.collect()
    };
    let mut lines = Vec::new();
    for track in model.tracks.values() {
        for row in track.lanes().iter().flat_map(|lane| lane.rows(TimeRange::ALL)) {
            let rest = match track.kind {
                TrackKind::Cpu => {
                    format!(" {:?}", CpuRun::from_row(&row).map(|it| (who(it.thread), it.priority)))
                }
                TrackKind::ThreadStates => match ThreadState::from_row(&row) {
                    ThreadState::Waiting {
                        reason: WaitReason::Woken(Some(waker)),
                        cpu,
                        is_whole,
                    } => {
                        let waker = match waker {
                            Waker::Thread(thread) => who(thread),
                            Waker::Interrupt { label, .. } => model.full_label_name(label),
                        };
                        format!(" {waker} {cpu:?} {is_whole}")
                    }
                    state => format!(" {state:?}"),
                },
                TrackKind::Spans | TrackKind::Instants => fields(row.details()),
                TrackKind::Samples => format!("{} {}", frames(row.stack()), row.aux),
                TrackKind::Counter { .. } => format!(" {}", row.number()),
            };
            let (owner, name) = (owner_name(model, track.owner), row_name(model, track, &row));
            lines.push(format!("{owner} {name} {}{rest}", when(row.range())));
        }
    }
    for event in model.events.during(TimeRange::ALL) {
        let (time, thread) = (event.time - origin, event.thread.map(who));
        lines.push(format!("event {time} {thread:?}{}", fields(Some(event.details))));
    }
    for thread in model.waits.threads() {
        for Wait { range, result, waker, details } in model.waits.of(thread, TimeRange::ALL) {
            let Resource { kind, name, id, role, local_address, peer_address } = details.resource;
            let texts = [details.syscall, details.operation, name, local_address, peer_address];
            let texts = texts.map(|text| &model.strings[text]);
            let facts =
                (result, waker.map(who), kind, id, role, details.ending, details.stack_is_borrowed);
            let stacks = [details.stack, details.waker_stack].map(frames);
            lines.push(format!(
                "wait {} {} {texts:?} {facts:?} {stacks:?}",
                who(thread),
                when(range)
            ));
        }
    }
    for flow in model.flows.iter() {
        let [from, to] =
            [flow.from, flow.to].map(|(thread, time)| format!("{} {}", who(thread), time - origin));
        lines.push(format!("flow {} {from} {to}", model.label_name(flow.label)));
    }
    lines.sort();
    lines
}

fn assert_reads_back(model: &Model) {
    let copy = load_files(&[&excerpt_of(model, &Filter::default())]);
    assert!(report::summary(&copy, &Filter::default()).complete);
    let (found, expected) = (contents(&copy), contents(model));
    found.iter().zip(&expected).for_each(|(found, expected)| assert_eq!(found, expected));
    assert_eq!(found.len(), expected.len());
    assert_eq!(copy.diagnostics.all(), model.diagnostics.all());
    assert_eq!(copy.gaps.iter().collect::<Vec<_>>(), model.gaps.iter().collect::<Vec<_>>());
}

/// One thread, with a sample and a span, all called `name`.
fn model_of_one_thread(name: &str) -> (Model, ThreadId, StackId) {
    let mut model = Model::default();
    let source = model.sources.push(Source::default());
    let process = model.add_process(source, 7, name);
    let thread = model.add_thread(process, 7, name);
    let frame = FrameName { address: 0x1234, build_id: "00ff", ..FrameName::new(name, "app") };
    let frame = model.frame(&frame);
    let stack = model.stacks.push(StackId::EMPTY, frame);
    let event = model.sampled_event(name, Measure::CpuTime);
    model.add_sample(event, thread, 1000, stack, 1);
    let label = model.label(LabelKind::Region, name, name);
    let list = FieldValue::List(vec![FieldValue::Text(name.into()), FieldValue::Signed(-1)]);
    let details =
        model.details.add(label, None, &[(name, list), ("nan", FieldValue::Float(f64::NAN))]);
    let track = model.add_track(TrackKind::Spans, Owner::Thread(thread), name);
    model.enter_span(track, 1000, label, Some(details));
    model.tracks[track].leave(2000);
    model.cover(9000);
    (model, thread, stack)
}

#[test]
fn an_excerpt_reads_back_as_its_model() {
    assert_reads_back(&load_files(&[SERVER]));
    assert_reads_back(&load_files(&[IMPORTS_EXPORT]));
}

#[test]
fn an_excerpt_of_many_frames_reads_back() {
    let (mut model, thread, _) = model_of_one_thread("app");
    let label = model.label(LabelKind::Region, "", "request");
    let track = model.add_track(TrackKind::Spans, Owner::Thread(thread), "Regions");
    for time in 1000..1500 {
        let text = FieldValue::Text(time.to_string().repeat(3000));
        let details = model.details.add(label, None, &[("query", text)]);
        model.enter_span(track, time, label, Some(details));
        model.tracks[track].leave(time + 1);
    }
    assert_reads_back(&model);
}

#[test]
fn an_excerpt_keeps_waits_addresses_and_build_ids() {
    let (mut model, thread, stack) = model_of_one_thread("app");
    let waker = model.add_thread(model.tasks[thread].process, 8, "database");
    let [syscall, operation, name, local_address, peer_address] =
        ["poll", "read", "TCP 127.0.0.1:5432", "127.0.0.1:40000", "127.0.0.1:5432"]
            .map(|text| model.strings.intern(text));
    let (kind, role) = (ResourceKind::Tcp, SocketRole::Accepted);
    let details = WaitDetails {
        condition: ringscope_model::WaitCondition::Nagle,
        syscall,
        operation,
        resource: Resource { kind, name, id: 4711, role, local_address, peer_address },
        ending: WaitEnding::Thread,
        stack,
        stack_is_borrowed: true,
        waker_stack: stack,
    };
    let wait =
        Wait { range: TimeRange::new(3000, 8000), result: Some(-11), waker: Some(waker), details };
    model.waits.add(&model.store().clone(), thread, &wait);
    assert_reads_back(&model);

    let middle = Filter::default().during(&model, TimeRange::new(4000, 5000));
    let lines = contents(&load_files(&[&excerpt_of(&model, &middle)]));
    let [line] = &lines[..] else { panic!("{lines:?}") };
    assert!(line.starts_with("wait app 7 0+1000 ") && line.contains("app@:0:1234:00ff"), "{line}");
}

#[test]
fn no_control_of_a_name_reaches_a_text_export() {
    let name = "a\nb\r\x1b\x7f\u{85}\u{9b}\u{200f}\u{2028}\u{202e}\u{2066}z";
    let (model, ..) = model_of_one_thread(name);
    let (mut folded, mut chrome) = (Vec::new(), Vec::new());
    write_folded(&model, &weigh(&model, &Selection::default()), &mut folded).unwrap();
    write_chrome(&model, &Filter::default(), &mut chrome).unwrap();

    let spelled = r"a\nb\r\u{1b}\u{7f}\u{85}\u{9b}\u{200f}\u{2028}\u{202e}\u{2066}z";
    assert_eq!(String::from_utf8(folded).unwrap(), format!("{spelled} 1\n"));
    assert!(chrome.iter().all(|&byte| byte.is_ascii_graphic() || byte == b'\n'));
    let trace: serde_json::Value = serde_json::from_slice(&chrome).unwrap();
    let span = trace["traceEvents"].as_array().unwrap().iter().find(|it| it["ph"] == "X").unwrap();
    assert_eq!([&span["name"], &span["cat"], &span["args"][name][0]], [name; 3]);
}
