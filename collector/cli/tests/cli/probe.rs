//! The probe library: counters, timers and regions, from C and from Rust.

use crate::harness::{Run, Running, Sandbox, wait_until};
use rustix::process::Signal;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;

/// The probes need no kernel event. This one needs no privilege, and does not occur.
const RECORD: &str = "record -o r -e alignment-faults";

fn rows<'a>(report: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> {
    report[key].as_array().unwrap().iter()
}

fn totals(sandbox: &Sandbox) -> Vec<i64> {
    let report = sandbox.report("counters r");
    let mut totals: Vec<_> =
        rows(&report, "counters").map(|it| it["total"].as_i64().unwrap()).collect();
    totals.sort_unstable();
    totals
}

fn regions(sandbox: &Sandbox, file: &str) -> Value {
    let report = sandbox.report(&format!("regions {file}"));
    rows(&report, "regions").map(|it| (it["name"].as_str().unwrap(), it["count"].clone())).collect()
}

/// What both `counting` programs record.
#[track_caller]
fn check_counting(sandbox: &Sandbox, program: &Path) {
    sandbox.ringscope(RECORD).arg(program).succeeds();
    let report = sandbox.report("counters r");
    let counter = |it: &Value| {
        let shares: Vec<_> = rows(it, "threads").map(|share| &share["value"]).collect();
        json!([it["source"], it["category"], it["name"], it["total"], shares])
    };
    assert_eq!(
        rows(&report, "counters").map(counter).collect::<Value>(),
        json!([["probe", "test", "primes", 41, []], ["probe", "test", "shared", 45, [15, 15, 15]]])
    );
    let timer = &report["timers"][0];
    assert_eq!(json!([timer["name"], timer["intervals"]]), json!(["work", 3]));
    let [min, max, total] =
        ["min_ns", "max_ns", "total_ns"].map(|key| timer[key].as_i64().unwrap());
    assert!(0 < min && min <= max && 2 * min + max <= total && total <= min + 2 * max, "{timer}");
    assert_eq!(regions(sandbox, "r"), json!({"all": 1, "worker": 3}));
    assert_eq!(sandbox.report("summary r")["events"]["mark"], 1);
}

#[test]
fn c_counts_exactly() {
    let sandbox = Sandbox::new();
    let strict = ["-std=c99", "-pedantic", "-Wextra", "-Werror"];
    check_counting(&sandbox, &sandbox.compile_with_sdk("counting", &strict));
}

#[test]
fn cpp_counts_exactly_through_the_shared_library() {
    let sandbox = Sandbox::new();
    sandbox.ringscope("sdk sdk").succeeds();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/workloads/counting.c");
    let flags = "-Wall -Wextra -Werror -pthread -Isdk -Lsdk -lringscope -Wl,-rpath,$ORIGIN/sdk";
    sandbox.command("c++").args(["-xc++", source]).args(flags.split(' ')).succeeds();
    check_counting(&sandbox, &sandbox.path("a.out"));
}

#[test]
fn rust_counts_exactly_and_spans_become_regions() {
    let sandbox = Sandbox::new();
    check_counting(&sandbox, &sandbox.probe_example("counting"));
    sandbox.ringscope(RECORD).arg(sandbox.probe_example("spans")).succeeds();
    assert_eq!(regions(&sandbox, "r"), json!({"request": 3, "parse": 3}));
}

#[test]
fn a_linked_and_a_preloaded_copy_get_along() {
    let sandbox = Sandbox::new();
    sandbox.compile_with_sdk("counting", &["-finstrument-functions", "-rdynamic"]);
    sandbox.unprivileged("record -o r -e alignment-faults --functions ./counting").succeeds();
    assert_eq!(totals(&sandbox), [41, 45]);
    assert_eq!(sandbox.report("summary r")["events"]["function"], 4);
}

#[test]
fn values_survive_a_kill() {
    let sandbox = Sandbox::new();
    sandbox.compile_with_sdk("probed", &[]);
    sandbox.ringscope(&format!("{RECORD} ./probed killed")).exits(128 + 9);
    assert_eq!(totals(&sandbox), [7]);
    assert_eq!(sandbox.report("regions r")["regions"][0]["unclosed"], 1);
}

#[test]
fn a_child_counts_for_itself_across_exec() {
    let sandbox = Sandbox::new();
    sandbox.compile_with_sdk("probed", &[]);
    sandbox.ringscope(&format!("{RECORD} ./probed fork")).succeeds();
    assert_eq!(totals(&sandbox), [3, 110]);
}

#[test]
fn a_child_without_fork_handlers_has_records_of_its_own() {
    let sandbox = Sandbox::new();
    sandbox.compile_with_sdk("children", &["-finstrument-functions"]);
    for way in ["_Fork", "clone", "syscall"] {
        sandbox.ringscope(&format!("{RECORD} --functions ./children {way}")).succeeds();
        assert_eq!(totals(&sandbox), [2000, 3000], "{way}");
        assert_eq!(regions(&sandbox, "r"), json!({"around": 1, "parent": 3000, "child": 1999}));
        let calls = sandbox.report("calls r");
        let step = rows(&calls, "functions").find(|it| it["name"] == "step").unwrap();
        assert_eq!(step["calls"], 4999, "{way}");
    }
}

#[test]
fn a_program_with_an_empty_environment_is_found() {
    let sandbox = Sandbox::new();
    sandbox.compile_with_sdk("probed", &[]);
    let mut record = sandbox.ringscope(&format!("{RECORD} -- env -i ./probed serve"));
    let mut recorder = record.stdin(Stdio::piped()).start();
    recorder.stderr_line("begin when it was found");
    add(&mut recorder, 5);
    drop(recorder.child.stdin.take());
    recorder.wait().exited(0);
    assert_eq!(totals(&sandbox), [5]);
}

#[test]
fn a_worker_that_was_there_before_the_attach_is_recorded() {
    let sandbox = Sandbox::new();
    sandbox.compile_with_sdk("probed", &[]);
    let mut master = sandbox.command("sh");
    let mut master = master.args(["-c", "./probed serve; :"]).stdin(Stdio::piped()).start();
    add(&mut master, 1);
    let recorder = sandbox.ringscope(&format!("{RECORD} -p {}", master.child.id())).start();
    recorder.stderr_line("Ctrl-C");
    add(&mut master, 20);
    drop(master.child.stdin.take());
    recorder.wait().exited(0);
    assert_eq!(totals(&sandbox), [20]);
}

#[test]
fn ended_threads_count_even_after_all_descriptors_were_closed() {
    let sandbox = Sandbox::new();
    sandbox.compile_with_sdk("probed", &[]);
    for (arguments, count) in [("threads 1000", 1000), ("daemon", 3)] {
        sandbox.ringscope(&format!("{RECORD} ./probed {arguments}")).succeeds();
        assert_eq!(totals(&sandbox), [count]);
        assert_eq!(regions(&sandbox, "r"), json!({"thread": count}));
    }
}

#[test]
fn names_are_copied_up_to_the_limit() {
    let sandbox = Sandbox::new();
    sandbox.compile_with_sdk("probed", &[]);
    sandbox.ringscope(&format!("{RECORD} ./probed names 9000")).succeeds().says("has too many");
    let regions = regions(&sandbox, "r");
    assert_eq!((&regions["name8190"], &regions["(too many names)"]), (&json!(1), &json!(809)));
}

fn add(server: &mut Running, amount: i64) {
    writeln!(server.child.stdin.as_mut().unwrap(), "{amount}").unwrap();
    server.stdout_line(&format!("added {amount}"));
}

#[test]
fn totals_start_at_each_attach() {
    let sandbox = Sandbox::new();
    sandbox.compile_with_sdk("probed", &[]);
    let mut server = sandbox.command("./probed").arg("serve").stdin(Stdio::piped()).start();
    for amount in [10, 20] {
        add(&mut server, amount + 1);
        let recorder = sandbox
            .ringscope(&format!("{RECORD} --control-socket s -p {}", server.child.id()))
            .start();
        wait_until("it records", || sandbox.ringscope("ctl s status").run().status.success());
        add(&mut server, amount + 2);
        add(&mut server, amount + 3);
        recorder.signal(Signal::INT);
        recorder.wait();
        assert_eq!(totals(&sandbox), [2 * amount + 5]);
        assert_eq!(regions(&sandbox, "r"), json!({"request": 2}));
    }
}

#[test]
fn nothing_is_recorded_while_disabled() {
    let sandbox = Sandbox::new();
    sandbox.compile_with_sdk("probed", &[]);
    let arguments = format!("{RECORD} --control-socket s ./probed serve");
    let mut recorder = sandbox.ringscope(&arguments).stdin(Stdio::piped()).start();
    add(&mut recorder, 1);
    sandbox.ringscope("ctl s disable").succeeds();
    add(&mut recorder, 2);
    sandbox.ringscope("ctl s enable").succeeds();
    add(&mut recorder, 3);
    drop(recorder.child.stdin.take());
    recorder.wait().exited(0);
    assert_eq!(regions(&sandbox, "r")["request"], 2);
}

#[test]
fn a_missed_deadline_takes_a_snapshot() {
    let sandbox = Sandbox::new();
    sandbox.compile_with_sdk("probed", &[]);
    let arguments =
        "record -o snap -e alignment-faults --overwrite --deadline test:slow=2ms ./probed slow";
    let recorder = sandbox.ringscope(arguments).stdin(Stdio::piped()).start();
    recorder.stderr_line("over its deadline of 2ms");
    wait_until("a snapshot holds the region", || {
        let names = fs::read_dir(sandbox.dir()).unwrap().map(|it| it.unwrap().file_name());
        names
            .filter(|name| name.to_string_lossy().starts_with("snap"))
            .any(|name| sandbox.ringscope("report regions").arg(name).run().stdout.contains("slow"))
    });
    sandbox.ringscope("record --deadline slow=2ms true").exits(2).says("--overwrite");
}

#[test]
fn scribbling_harms_neither_the_recorder_nor_the_program() {
    let sandbox = Sandbox::new();
    sandbox.compile_with_sdk("probed", &["-finstrument-functions"]);
    // Everything; all but the start of the header and of the rings; only tables and records.
    for (skip, glob) in [(0, ""), (16, ""), (256, "--exclude-functions main")] {
        sandbox
            .ringscope(&format!("{RECORD} --functions {glob} ./probed scribble {skip}"))
            .succeeds();
        assert_eq!(sandbox.report("summary r")["complete"], true);
        sandbox.report("calls r");
    }
}

#[test]
fn without_a_recorder_it_writes_trace2() {
    let sandbox = Sandbox::new();
    sandbox.compile_with_sdk("counting", &[]);
    let mut program = sandbox.command("./counting");
    program.env("RINGSCOPE_TRACE2_EVENT", "event").env("RINGSCOPE_TRACE2_PERF", "perf").succeeds();

    let log = fs::read_to_string(sandbox.path("event")).unwrap();
    let events: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mut counts = BTreeMap::<_, Vec<_>>::new();
    for event in events.iter().filter(|event| event["count"].is_u64()) {
        counts.entry(event["event"].as_str().unwrap()).or_default().push(&event["count"]);
    }
    assert_eq!(json!(counts), json!({"counter": [41, 45], "th_counter": [15, 15, 15]}));
    assert_eq!([&events[0]["event"], &events[events.len() - 1]["event"]], ["version", "atexit"]);

    for log in ["event", "perf"] {
        assert_eq!(regions(&sandbox, log), json!({"all": 1, "worker": 3}));
        let report = sandbox.report(&format!("counters {log}"));
        assert_eq!([&report["counters"][1]["total"], &report["timers"][0]["intervals"]], [45, 3]);
    }
}

#[test]
fn a_trace2_target_that_fails_does_not_end_the_program() {
    let sandbox = Sandbox::new();
    sandbox.compile_with_sdk("probed", &[]);
    let (reader, closed_pipe) = std::io::pipe().unwrap();
    drop(reader);
    let mut to_pipe = sandbox.command("./probed");
    to_pipe
        .args(["threads", "2"])
        .env("RINGSCOPE_TRACE2_EVENT", "1")
        .stderr(closed_pipe)
        .succeeds();
    let mut to_file = sandbox.command("sh");
    to_file.args(["-c", "ulimit -f 1; ./probed threads 50"]);
    to_file.env("RINGSCOPE_TRACE2_EVENT", sandbox.path("log")).succeeds();
    assert_eq!(sandbox.path("log").metadata().unwrap().len(), 512);
}
