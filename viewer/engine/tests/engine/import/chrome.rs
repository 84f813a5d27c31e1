use insta::assert_snapshot;
use ringscope_engine::Loader;
use ringscope_model::Model;
use ringscope_model::time::TimeRange;

use super::folded::weights;
use super::{case, error, read, try_load};
use crate::text;

#[test]
fn spans_nest_in_whatever_order_they_come() {
    let file = r#"{"otherData": {"a": ["}"]}, "traceEvents": [
        {"ph": "E", "pid": 1, "tid": 2, "ts": 30},
        {"ph": "X", "pid": 1, "tid": 2, "ts": 12, "dur": 3.0, "name": "in\"ner"},
        {"ph": "X", "pid": 1, "tid": 2, "ts": "12", "dur": 1e1, "name": "middle"},
        {"ph": "B", "pid": 1, "tid": 2, "ts": 10, "name": "outer"},
        {"ph": "B", "pid": 1, "tid": 2, "ts": 35, "name": "open"},
        {"ph": "i", "pid": 1, "tid": 2, "ts": 40, "name": "tick", "s": "g"},
        {"ph": "X", "pid": "GPU", "tid": "stream 7", "ts": 11, "dur": 2, "name": "kernel"},
        {"ph": "M", "pid": 1, "tid": 2, "name": "thread_name", "args": {"name": "main"}}
    ], "metadata": {}}"#;
    assert_snapshot!(read(file), @r#"
    8 events
    main 1/2: 0-20 outer, 25-30 open unclosed
    main 1/2: 2-12 middle
    main 1/2: 2-5 in"ner
    stream 7 0/0: 1-3 kernel
    machine: 30 tick
    Unclosed x1
    "#);
}

#[test]
fn counters_asynchronous_spans_and_flows() {
    let file = r#"[
        {"ph": "C", "pid": 1, "ts": 5, "name": "heap", "args": {"used": 3, "free": "1.5"}},
        {"ph": "C", "pid": 1, "ts": 0, "name": "heap", "args": {"used": 2}},
        {"ph": "b", "pid": 1, "ts": 1, "name": "get", "id": "0x1"},
        {"ph": "b", "pid": 1, "ts": 2, "name": "get", "id2": {"local": "0x2"}},
        {"ph": "b", "pid": 1, "ts": 3, "name": "dns", "id": "0x1"},
        {"ph": "e", "pid": 1, "ts": 4, "name": "dns", "id": "0x1"},
        {"ph": "e", "pid": 1, "ts": 5, "name": "get", "id": "0x1"},
        {"ph": "e", "pid": 1, "ts": 6, "name": "get", "id2": {"local": "0x2"}},
        {"ph": "f", "pid": 2, "tid": 2, "ts": 8, "name": "post", "id": 7},
        {"ph": "s", "pid": 1, "tid": 1, "ts": 7, "name": "post", "id": 7},
    "#;
    assert_snapshot!(read(file), @r"
    10 events
    thread 1/1: 7 post
    thread 2/2: 8 post
    process 1: 1-5 get
    process 1: 3-4 dns
    process 1: 2-6 get
    process 1: 0 2, 5 3
    process 1: 5 1.5
    ");
    let model = try_load(file.as_bytes()).unwrap();
    let ends = model.flows.iter().flat_map(|flow| [flow.from, flow.to]);
    let ends: Vec<_> = ends.map(|(thread, time)| (model.tasks[thread].tid, time)).collect();
    assert_eq!(ends, [(1, 7000), (2, 8000)]);
    assert!(!model.sources.values().any(|source| source.is_broken));
}

#[test]
fn times_keep_their_nanoseconds_and_an_end_adds_its_arguments() {
    let file = r#"[{"ph":"B","ts":1700000000000000.001,"name":"a","args":{"x":{"y":1}}},
                   {"ph":"E","ts":1700000000000000.003,"args":{"z":"t"}}]"#;
    let model = try_load(file.as_bytes()).unwrap();
    assert_eq!(model.range(), TimeRange::new(1_700_000_000_000_000_001, 1_700_000_000_000_000_003));
    let event = model.events.during(TimeRange::ALL).next().unwrap();
    let fields = model.details.get(event.details).unwrap().fields;
    assert_eq!(format!("{fields:?}"), r#"[("x.y", Signed(1)), ("z", Text("t"))]"#);
}

#[test]
fn damage_costs_the_event_that_it_is_in() {
    let file = r#"[{"ph":"X","ts":0,"dur":1,"name":"a"},
                   {"ph":"X","ts":2,"name:"lost"},
                   {"ph":"X","ts":4,"dur":1,"name":"b"},
                   {"ph":"X","ts":6,"du"#;
    assert_snapshot!(read(file), @r"
    2 events
    thread 0/0: 0-1 a, 4-5 b
    Incomplete x1
    Damaged x1
    ");
}

#[test]
fn ftrace_text_inside_is_on_the_same_timeline() {
    let file = r##"{"traceEvents": [{"ph":"X","ts":1000000,"dur":9,"name":"a"}],
        "systemTraceEvents": "# tracer: nop\n sh-7 [000] .... 1.000005: tick: n=1\n"}"##;
    assert_snapshot!(read(file), @r"
    1 events
    thread 0/0: 0-9 a
    sh 7/7: 5 tick
    ");
}

#[test]
fn any_split_of_a_long_file_reads_the_same() {
    let event = |index| format!(r#"{{"ph":"X","ts":{index},"dur":1,"name":"n\\{}"}}"#, index % 7);
    let file = format!("[{}]", (0..3000).map(event).collect::<Vec<_>>().join(","));
    let expected = text::timeline(&try_load(file.as_bytes()).unwrap());
    for piece_bytes in [1, 7, 4099] {
        let mut loader = Loader::new(Model::default());
        let input = loader.add_input("file");
        file.as_bytes().chunks(piece_bytes).for_each(|piece| loader.feed(input, piece).unwrap());
        loader.end(input).and_then(|()| loader.finish()).unwrap();
        assert_eq!(loader.model().event_count(), 3000);
        assert_eq!(text::timeline(loader.model()), expected);
    }
}

#[test]
fn other_json_is_refused() {
    assert_snapshot!(error(r#"{"metadata": {"traceEvents": 1}}"#), @r"
    file: this JSON has no `traceEvents`, so it is not a Chrome trace
    ");
    assert_snapshot!(error(r#"{"name": "package", "version": 1}"#), @r"
    file is not a recording; ringscope reads its own .rscope recordings, perf.data, Perfetto traces, pprof, V8's .cpuprofile, ftrace text, `perf script` text, Chrome trace JSON, Git Trace2 logs, counters as CSV, folded stacks; each also in gzip or zstd
    ");
}

#[test]
fn large_values_may_come_before_the_events() {
    let (long, event) = ("1, ".repeat(30_000), r#""ph": "X", "name": "op", "ts": 0, "dur": 5"#);
    for file in [
        format!(r#"{{"schemaVersion": 1, "ranks": [{long}1], "traceEvents": [{{{event}}}]}}"#),
        format!(r#"[{{"args": {{"ranks": [{long}1]}}, {event}}}]"#),
        format!("{{{event}}},\n"),
    ] {
        assert_eq!(text::timeline(&try_load(file.as_bytes()).unwrap()), "thread 0/0: 0-5 op");
    }
}

#[test]
fn samples_get_their_stacks_threads_and_weights() {
    let model = try_load(case("samples-array.json").as_bytes()).unwrap();
    assert_eq!(weights(&model), "main;hot 5");
    assert_eq!(model.tasks.threads().len(), 1);

    let file = r#"{"samples": [{"tid": 2, "ts": 9, "sf": "b", "weight": 0.25}, {"tid": 2, "ts": 1, "sf": 7.0}],
        "traceEvents": [{"ph": "P", "pid": 1, "tid": 2, "ts": 2, "name": "x", "stack": ["0x1", "0x2"], "weight": 2},
                        {"ph": "P", "pid": 1, "tid": 2, "ts": 3, "name": "y", "sf": "a", "weight": 0.5}],
        "stackFrames": {"b": {"name": "leaf", "parent": "a"}, "a": {"name": "root"}, "7": {"name": "loop", "parent": 7}}}"#;
    let model = try_load(file.as_bytes()).unwrap();
    assert_eq!(weights(&model), "0x1;0x2 200, [stack cut short];loop 100, root 50, root;leaf 25");
    assert_eq!((model.tasks.threads().len(), model.event_count()), (1, 4));
}

#[test]
fn a_flow_leads_to_the_next_span_unless_it_says_otherwise() {
    let file = r#"[{"ph":"X","tid":2,"ts":0,"dur":90,"name":"loop"}, {"ph":"X","tid":2,"ts":50,"dur":9,"name":"task"},
        {"ph":"s","tid":1,"ts":1,"id":1}, {"ph":"f","tid":2,"ts":20,"id":1},
        {"ph":"s","tid":1,"ts":2,"id":2}, {"ph":"f","tid":2,"ts":30,"id":2,"bp":"e"},
        {"ph":"s","pid":1,"ts":3,"id2":{"local":3}}, {"ph":"f","pid":2,"ts":40,"id2":{"local":3}}]"#;
    let flows = try_load(file.as_bytes()).unwrap().flows;
    let times: Vec<_> = flows.iter().map(|flow| (flow.from.1 / 1000, flow.to.1 / 1000)).collect();
    assert_eq!(times, [(1, 50), (2, 30)]);
}

#[test]
fn a_base_time_puts_the_trace_on_the_wall_clock() {
    let file =
        r#"{"traceEvents": [{"ph":"i","ts":2}], "baseTimeNanoseconds": 1700000000000000000}"#;
    let model = try_load(file.as_bytes()).unwrap();
    assert_eq!(
        model.range().start + model.clock.wall_offset_ns().unwrap(),
        1_700_000_000_000_002_000
    );
}
