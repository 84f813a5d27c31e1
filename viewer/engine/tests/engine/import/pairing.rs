//! Which end belongs to which beginning in Chrome JSON, and which span to which parent.

use insta::assert_snapshot;
use ringscope_analysis::report::{self, Filter};

use super::{case, read, try_load};

/// Each region's total and self time in microseconds, and then the diagnostics.
fn regions(file: &str) -> String {
    let model = try_load(file.as_bytes()).unwrap();
    let regions = report::regions(&model, &Filter::default()).regions.into_iter();
    let times =
        regions.map(|it| format!("{} {}/{}", it.name, it.total_ns / 1000, it.self_ns / 1000));
    let notes = model.diagnostics.all().iter().map(|it| format!("{:?} x{}", it.kind, it.count));
    times.chain(notes).collect::<Vec<_>>().join(", ")
}

/// From words such as `B:name:10` and `E::20`, with any further members after a third colon.
fn trace(events: &str) -> String {
    let event = |word: &str| {
        let mut parts = word.splitn(4, ':');
        let [phase, name, time, more] = [(); 4].map(|()| parts.next().unwrap_or(r#""pid":1"#));
        format!(r#"{{"ph":"{phase}","name":"{name}","ts":{time},{more}}}"#)
    };
    format!("[{}]", events.split_whitespace().map(event).collect::<Vec<_>>().join(","))
}

#[test]
fn an_end_closes_the_span_that_it_names_and_no_other() {
    assert_eq!(regions(&case("be-crossed.json")), "recv 920/920, send 100/100");
    assert_eq!(regions(&case("be-stray-end.json")), "request 1000/1000, Skipped x1");
    assert_eq!(regions(r#"[{"ph":"B","name":"a","ts":0},{"ph":"E","name":null,"ts":5}]"#), "a 5/5");
    assert_snapshot!(read(&trace("B:a:0 B:lost:2 E:a:9 B:b:20 E::30")), @r"
    5 events
    thread 1/0: 0-9 a, 20-30 b
    thread 1/0: 2-9 lost unclosed
    Unclosed x1
    ");
}

#[test]
fn the_order_of_the_file_gives_the_pairs_where_it_can() {
    assert_eq!(regions(&case("be-same-start.json")), "outer 1000/990, inner 10/10");
    assert_eq!(regions(&trace("B:inner:0 E::10 B:outer:0 E::1000")), "outer 1000/990, inner 10/10");
    assert_eq!(regions(&case("be-one-unit-early.json")), "a 10/10, b 0/0, Unclosed x1");
    for early in [11, 0] {
        let file = trace(&format!("B:a:10 B:b:12 E::{early} E::20"));
        assert_eq!(regions(&file), "a 10/10, b 0/0, Unclosed x1");
    }
}

#[test]
fn shuffled_edges_pair_by_time() {
    for events in
        ["B:b:10 B:a:0 E::20 E::90", "B:a:0 B:b:10 E::90 E::20", "E::90 E::20 B:b:10 B:a:0"]
    {
        assert_eq!(regions(&trace(events)), "a 90/80, b 10/10", "{events}");
    }
}

#[test]
fn spans_that_overlap_are_siblings() {
    assert_eq!(regions(&case("overlap-by-one.json")), "action 10000/0, run 9989/9989, setup 11/11");
    let file =
        trace(r#"X:all:0:"dur":900 X:step:0:"dur":400 X:step:350:"dur":550 X:in:500:"dur":50"#);
    assert_eq!(regions(&file), "step 950/900, all 900/0, in 50/50");
    let sticks_out = trace(r#"X:parent:0:"dur":100 X:child:50:"dur":51 X:next:100:"dur":9"#);
    assert_eq!(regions(&sticks_out), "parent 100/50, child 51/51, next 9/9");
}

#[test]
fn a_complete_event_without_a_duration_has_not_ended() {
    assert_eq!(regions(&trace("X:a:0 i:later:70")), "a 70/70, Unclosed x1");
    assert_eq!(regions(&trace(r#"X:a:0:"tdur":4 X:b:9:"tdur":4,"dur":5"#)), "b 5/5, a 4/4");
}

#[test]
fn asynchronous_spans_pair_by_id_and_name() {
    assert_eq!(
        regions(&case("chrome-async-overlap.json")),
        "long 100000/100000, short 20000/20000"
    );
    assert_eq!(regions(&case("chrome-async-two-pids.json")), "request 5000/5000");
    let own_ids = trace(
        r#"b:get:0:"pid":1,"id":1 b:get:5:"pid":2,"id":1 e:get:10:"pid":1,"id":1 e:get:45:"pid":2,"id":1"#,
    );
    assert_snapshot!(read(&own_ids), @r"
    4 events
    process 1: 0-10 get
    process 2: 5-45 get
    ");
    for (begin, end) in [
        (r#""pid":1,"id2":{"local":1}"#, r#""pid":2,"id2":{"local":1}"#),
        (r#""id":1,"scope":"a""#, r#""id":1,"scope":"b""#),
        (r#""id":1,"cat":"a""#, r#""id":1,"cat":"b""#),
    ] {
        let file = trace(&format!("b:get:0:{begin} e:get:5:{end} i:later:9"));
        assert_eq!(regions(&file), "get 9/9, Unclosed x1, Skipped x1");
    }
}
