use std::io::Write;

use insta::assert_snapshot;
use ringscope_engine::Loader;
use ringscope_model::Model;

use super::{error, try_load};
use crate::scenario::record;
use crate::scheduling::PING_PONG;
use crate::text;

const FTRACE: &str =
    "sh-7 [000] .... 50000.000000: tick: n=1\nsh-7 [000] .... 50000.000100: tick: n=2\n";

/// Each file comes with what the user adds to its times.
fn merged(files: &[(&str, i64)]) -> String {
    let mut loader = Loader::new(Model::default());
    let inputs: Vec<_> = files.iter().map(|_| loader.add_input("file")).collect();
    for (input, (file, shift_ns)) in inputs.into_iter().zip(files) {
        loader.shift(input, *shift_ns);
        loader.feed(input, file.as_bytes()).and_then(|()| loader.end(input)).unwrap();
    }
    loader.finish().unwrap();
    text::timeline(loader.model())
}

#[test]
fn a_file_on_another_clock_starts_with_the_timeline_and_can_be_moved() {
    let counters = "time,n\n2024-03-01T00:00:00Z,1\n2024-03-01T00:00:00.00001Z,2\n";
    assert_snapshot!(merged(&[(counters, 0), (FTRACE, 0)]), @r"
    sh 7/7: 0 tick, 100 tick
    machine: 0 1, 10 2
    Unaligned x1
    ");
    assert_snapshot!(merged(&[(FTRACE, 0), (counters, 30_000)]), @r"
    sh 7/7: 0 tick, 100 tick
    machine: 30 1, 40 2
    Unaligned x1
    ");
}

#[test]
fn moving_the_first_file_leaves_the_others_behind() {
    let counters = "time,n\n0,1\n";
    let moved_back = merged(&[(FTRACE, -30_000), (counters, 0)]);
    assert_eq!(moved_back, merged(&[(FTRACE, 0), (counters, 30_000)]));
}

#[test]
fn times_that_look_alike_are_kept_and_wall_times_are_exact() {
    assert_snapshot!(merged(&[(FTRACE, 0), ("time,n\n50000.00004,1\n", 0), ("", 0)]), @r"
    sh 7/7: 0 tick, 100 tick
    machine: 40 1
    Unaligned x1
    Skipped x1
    ");
    let chrome = r#"[{"ph":"i","ts":1709251200000000,"name":"a"}]"#;
    assert_snapshot!(merged(&[(chrome, 0), ("time,n\n2024-03-01T00:00:00.00002Z,1\n", 0)]), @r"
    thread 0/0: 0 a
    machine: 20 1
    ");
}

#[test]
fn gzip_is_unwrapped_as_far_as_it_goes() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(FTRACE.as_bytes()).unwrap();
    let gzip = gzip.finish().unwrap();
    let outcome = |bytes: &[u8]| {
        let model = try_load(bytes).unwrap();
        (model.event_count(), model.sources.values().any(|source| source.is_broken))
    };
    assert_eq!(outcome(&gzip), (2, false));
    assert_eq!(outcome(&gzip.repeat(2)), (4, false));
    assert_eq!(outcome(&gzip[..gzip.len() - 4]), (2, true));
}

#[test]
fn an_unknown_format_gets_the_list_of_known_ones() {
    assert_snapshot!(error("Dear reader,\nsee page 12\nand then, chapter 3\n"), @r"
    file is not a recording; ringscope reads its own .rscope recordings, perf.data, Perfetto traces, pprof, V8's .cpuprofile, ftrace text, `perf script` text, Chrome trace JSON, Git Trace2 logs, counters as CSV, folded stacks; each also in gzip or zstd
    ");
}

#[test]
fn a_recording_that_is_moved_leaves_a_file_without_a_clock_behind() {
    let len_ns = |shift_ns| {
        let mut loader = Loader::new(Model::default());
        let inputs = ["recording", "counters"].map(|name| loader.add_input(name));
        loader.shift(inputs[0], shift_ns);
        for (input, bytes) in inputs.into_iter().zip([&record(PING_PONG)[..], b"time,n\n0,1\n"]) {
            loader.feed(input, bytes).and_then(|()| loader.end(input)).unwrap();
        }
        loader.finish().unwrap();
        loader.model().range().len_ns()
    };
    assert_eq!(len_ns(5000), len_ns(0) + 5000);
}
