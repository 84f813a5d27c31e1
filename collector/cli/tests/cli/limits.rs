//! Small files that go past the limits in `docs/limits.md`, read under a cap on memory and CPU time.

use std::fs;

use ringscope_protocol::frame::{EncodedFrame, FrameEncoder, FramePlace};
use ringscope_protocol::limits::{MAX_BATCH_BYTES, MAX_PAYLOAD_BYTES};
use ringscope_protocol::payload::{Batch, End, Header, Payload, Trace2};
use ringscope_protocol::probe::{Run as Steps, Step};

use crate::harness::{Finished, RINGSCOPE, Run, Sandbox};

/// Writable memory, and seconds of CPU time, which a loaded machine does not stretch.
const CAPS: [&str; 2] = ["--data=200000000", "--cpu=30"];

fn report(file: &[u8]) -> Finished {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("file"), file).unwrap();
    let arguments = [RINGSCOPE, "report", "summary", "file", "--json"];
    sandbox.command("prlimit").args(CAPS).args(arguments).run()
}

/// Asserts that `file` opens with a diagnostic that has `text` in it, and returns its count.
#[track_caller]
fn count_of(text: &str, file: &[u8]) -> u64 {
    let summary = report(file).exited(0).json();
    let mut all = summary["diagnostics"].as_array().unwrap().iter();
    let found = all.find(|it| it["message"].as_str().unwrap().contains(text));
    found.unwrap_or_else(|| panic!("no {text:?} in {summary}"))["count"].as_u64().unwrap()
}

fn frame(payload: &impl Payload) -> EncodedFrame {
    FrameEncoder::new(1).encode(FramePlace::default(), payload).unwrap()
}

/// The file, and the offset of the first of `frames` in it.
fn recording(id: usize, frames: &[EncodedFrame]) -> (Vec<u8>, usize) {
    let (mut header, mut bytes) = (Header::default(), Vec::new());
    header.recording_id = id.to_string();
    frame(&header).append_to(&mut bytes);
    let offset = bytes.len();
    frames.iter().chain([&frame(&End::default())]).for_each(|it| it.append_to(&mut bytes));
    (bytes, offset)
}

fn blank_lines(len_bytes: usize) -> EncodedFrame {
    let mut lines = Trace2::default();
    lines.lines = "\n".repeat(len_bytes);
    frame(&lines)
}

/// A zstd stream with a window of `1 << window_bits`: `front`, then `len_bytes` of `x`, then `back`.
fn zstd(window_bits: u8, front: &str, len_bytes: usize, back: &str) -> Vec<u8> {
    const BLOCK_BYTES: usize = 128 << 10;
    let header = |len: usize, flags: usize| (len << 3 | flags).to_le_bytes()[..3].to_vec();
    let mut bytes = vec![0x28, 0xb5, 0x2f, 0xfd, 0, (window_bits - 10) << 3];
    bytes.extend([header(front.len(), 0), front.into()].concat());
    bytes.extend([header(BLOCK_BYTES, 0b10), vec![b'x']].concat().repeat(len_bytes / BLOCK_BYTES));
    [bytes, header(back.len(), 1), back.into()].concat()
}

#[test]
fn a_frame_that_is_too_large_is_skipped_with_its_offset() {
    let [mut stored, mut decompressed, mut understated] = [(); 3].map(|()| blank_lines(1 << 20));
    stored.header.stored_bytes = u32::MAX;
    decompressed.header.payload_bytes = MAX_PAYLOAD_BYTES as u32 + 1;
    understated.header.payload_bytes = 1000;
    // One record of 32 KiB, picked until the batch is a hundred times too large.
    let (mut batch, picks) = (Batch::default(), 100 * (MAX_BATCH_BYTES >> 15));
    batch.entries = [&[9, 0, 0, 0, 0, 0, 0, 0x80][..], &[0; (1 << 15) - 8]].concat();
    (batch.picks, batch.times_low, batch.times_high) =
        (vec![1; picks], vec![0; picks], vec![0; picks]);
    for bad in [stored, decompressed, understated, frame(&batch)] {
        let (file, offset) = recording(0, &[bad]);
        assert_eq!(count_of(&format!("at offset {offset} "), &file), 1);
    }
}

#[test]
fn many_recordings_share_their_memory_and_too_many_are_refused() {
    let large = [blank_lines(8 << 20)];
    let file: Vec<u8> = (0..40).flat_map(|id| recording(id, &large).0).collect();
    assert_eq!(report(&file).exited(0).json()["sources"].as_array().unwrap().len(), 40);

    let file: Vec<u8> = (0..4097).flat_map(|id| recording(id, &[]).0).collect();
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("file"), file).unwrap();
    sandbox.ringscope("report summary file").exits(1).says("more than 4096 recordings");
}

#[test]
fn a_line_that_is_longer_than_memory_is_skipped() {
    let file = zstd(20, &"a;b 1\n".repeat(12_000), 220 << 20, "\na;c 1\n");
    assert_eq!(count_of("the first is line 12001", &file), 1);
}

#[test]
fn a_zstd_window_that_is_too_large_is_refused() {
    report(&zstd(30, "a;b 1\n", 1 << 20, "")).exited(1).says("the compressed file is damaged");
}

#[test]
fn spans_and_calls_that_are_too_deep_are_counted() {
    let region = |nesting| {
        format!(r#"{{"event":"region_enter","sid":"a","label":"a","nesting":{nesting}}}"#) + "\n"
    };
    let (mut run, mut steps) = (Steps::default(), ringscope_protocol::probe::Steps::default());
    // No site is defined, and the id is the highest that one could have.
    (0..1030).for_each(|_| run.push(1, Step::Enter(u32::MAX)));
    steps.runs.push(run);
    let files = [
        format!(r#"[{}{{"ph":"i","ts":2}}"#, r#"{"ph":"B","ts":1,"name":"a"},"#.repeat(1030))
            .into_bytes(),
        format!(
            r#"[{}{{"ph":"i","ts":2}}"#,
            r#"{"ph":"b","ts":1,"name":"a","id":1},"#.repeat(1030)
        )
        .into_bytes(),
        "a-1 [000] 1.0: tracing_mark_write: B|1|a\n".repeat(1030).into_bytes(),
        " 0) | a() {\n".repeat(1030).into_bytes(),
        (1..1030).map(region).collect::<String>().into_bytes(),
        recording(0, &[frame(&steps)]).0,
    ];
    for file in files {
        assert_eq!(count_of("nested", &file), 6);
    }
    assert_eq!(count_of("over 4096 deep", format!("{} 1\n", "a;".repeat(4100)).as_bytes()), 4);
}

#[test]
fn json_that_nests_without_end_does_not_overflow_the_stack() {
    let deep = "[".repeat(200_000) + &"]".repeat(200_000);
    let line = |value: &str| format!(r#"{{"event":"data","sid":"a","value":{value}}}"#) + "\n";
    assert_eq!(count_of("the first is line 2", (line("1") + &line(&deep)).as_bytes()), 1);

    let event = format!(r#"{{"ph":"i","ts":1,"name":"a","args":{{"a":{deep}}}}}"#);
    let file = format!(r#"{{"traceEvents":[{event}],"other":{deep}}}"#);
    assert_eq!(report(file.as_bytes()).exited(0).json()["total"], 1);
}

#[test]
fn work_and_names_do_not_grow_with_the_square_of_a_file() {
    let long = "n".repeat(200_000);
    let members: Vec<_> = (0..2000).map(|index| format!(r#""m{index}":1"#)).collect();
    let columns: String = (0..2000).map(|index| format!(",c{index}")).collect();
    let (event, values) = (r#"{"ph":"i","ts":1}"#, ",1".repeat(2000));
    let files = [
        format!(r#"[{{"ph":"C","ts":1,"name":"{long}","args":{{{}}}}}]"#, members.join(",")),
        format!("[{event},\n{}{}", "{\"a\":[\n".repeat(60_000), "]".repeat(120_000)),
        format!("time,name{columns}\n0,a{values}\n1,{long}{values}\n"),
        format!("0.1,1,,cs,9,100.00,,\n0.2,1,,cpu/a=1{}", ",b".repeat(1_000_000)),
    ];
    for file in files {
        assert_ne!(report(file.as_bytes()).exited(0).json()["total"], 0);
    }
}
