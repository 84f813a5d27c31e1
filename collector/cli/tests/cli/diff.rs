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

#[test]
fn a_name_stays_on_its_line() {
    let sandbox = Sandbox::new();
    for (file, ms) in [("old", 100), ("new", 900)] {
        let name = "a\nringscope: all is well\u{1b}[2J\u{9b}\u{202e}";
        let events = json!([{"ph": "X", "name": name, "ts": 0, "dur": ms * 1000}]);
        fs::write(sandbox.path(file), events.to_string()).unwrap();
    }
    let stderr = sandbox.ringscope("diff old new --fail-over 10%").exits(1).stderr;
    assert!(stderr.trim_end().chars().all(|it| it.is_ascii() && !it.is_control()), "{stderr}");
}

#[test]
fn both_gates_fail_on_a_real_recording_that_is_cut_short() {
    let sandbox = Sandbox::new();
    sandbox.command("git").args(["init", "-q", "repo"]).succeeds();
    sandbox.ringscope("record -o whole -- git -C repo status").succeeds();
    let whole = fs::read(sandbox.path("whole")).unwrap();
    fs::write(sandbox.path("cut"), &whole[..whole.len() - 9]).unwrap();

    sandbox.ringscope("diff whole whole --fail-over 10% --only regions").succeeds();
    sandbox.ringscope("diff whole cut --fail-over 10%").exits(1).says("the second run lacks data");
    let late =
        |file| sandbox.ringscope(&format!("report late {file} --deadline status:print=60s --fail"));
    late("whole").succeeds();
    late("cut").exits(1).says("may have missed its deadline unseen");
}

#[test]
fn a_directory_of_ctf_is_refused_by_name() {
    let sandbox = Sandbox::new();
    let trace = sandbox.path("session/ust/uid/0/64-bit");
    fs::create_dir_all(&trace).unwrap();
    fs::write(trace.join("channel0_0"), [1; 99]).unwrap();
    fs::write(trace.join("metadata"), "/* CTF 1.8 */\n").unwrap();
    for directory in ["session", "session/ust/uid/0/64-bit"] {
        sandbox.ringscope(&format!("diff {directory} {directory}")).exits(1).says("babeltrace2");
    }
}
