//! `ringscope diff` and its gate.

use crate::harness::{Run, Sandbox};
use serde_json::json;
use std::fs;

/// A Trace2 log with one region, counter and timer. The two times are in seconds.
fn write_log(sandbox: &Sandbox, name: &str, region: f64, count: u64, timer: f64) {
    let events = [
        json!({"event": "region_enter", "category": "index", "label": "read"}),
        json!({"event": "region_leave", "t_rel": region}),
        json!({"event": "counter", "category": "fsync", "name": "flush", "count": count}),
        json!({"event": "timer", "category": "pack", "name": "write", "intervals": 1, "t_total": timer}),
    ];
    let line = |mut event: serde_json::Value| {
        event["sid"] = name.into();
        format!("{event}\n")
    };
    fs::write(sandbox.path(name), events.map(line).concat()).unwrap();
}

#[test]
fn changes_are_printed_and_only_growth_fails_the_gate() {
    let sandbox = Sandbox::new();
    write_log(&sandbox, "old", 1.0, 100, 0.5);
    write_log(&sandbox, "new", 1.5, 105, 0.25);

    let report = sandbox.ringscope("diff old new --json").succeeds().json();
    let expected = json!([{
        "category": "index", "name": "read", "unit": "ns", "before": 1_000_000_000, "after": 1_500_000_000,
        "change": 500_000_000, "percent": 50.0, "before_samples": 1, "after_samples": 1, "significant": true,
    }]);
    assert_eq!(report["regions"], expected);
    assert_eq!(report["counters"][0]["change"], 5);
    assert_eq!(report["timers"][0]["percent"], -50.0);
    assert_eq!(report["profile"], json!([]));
    let text = sandbox.ringscope("diff old new").succeeds().stdout;
    assert!(
        text.lines().any(|line| line.contains("+50.0%  ▲") && line.ends_with("index:read")),
        "{text}"
    );

    let gate = |arguments: &str| sandbox.ringscope(&format!("diff {arguments}"));
    let failed = gate("old new --fail-over 10%").exits(1).says("index:read went from 1 s to 1.5 s");
    assert!(!failed.stderr.contains("flush"));
    gate("old new --fail-over 50%").succeeds();
    gate("old new --fail-over 10 --only counters,timers").succeeds();
    gate("old new --fail-over 4% --only counters").exits(1).says("fsync:flush");
    gate("new new --fail-over 0%").succeeds();
    gate("old new --fail-over ten").exits(2).says("such as 10%");
}

#[test]
fn a_gate_with_nothing_to_judge_does_not_pass() {
    let sandbox = Sandbox::new();
    write_log(&sandbox, "old", 1.0, 100, 0.5);
    sandbox.ringscope("record -e dummy -o new -- true").succeeds();
    sandbox.ringscope("diff old new").succeeds();
    sandbox
        .ringscope("diff old new --fail-over 10% --only regions")
        .exits(1)
        .says("nothing to compare");
    sandbox.ringscope("diff old missing").exits(1).says("cannot open missing");
}
