//! `--functions`, with programs built in each way that gcc offers.

use crate::harness::{Finished, Run, Running, Sandbox, has_privilege, has_program, wait_until};
use rustix::process::Signal;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::Write;
use std::process::Stdio;

const RECORD: &str = "record -o r -e alignment-faults --functions";

const CYG: &str = "-finstrument-functions";
/// The C library has no `__return__`, so such a program is linked with ours.
const RETURNS: &str =
    "-pg -mfentry -minstrument-return=call -Lsdk -lringscope -Wl,-rpath,$ORIGIN/sdk";
const TIMED: [&str; 2] = [CYG, RETURNS];
const ALL: [&str; 4] = [CYG, RETURNS, "-pg", "-pg -mfentry"];

const FIB_25_CALLS: u64 = 242_785;

fn built(name: &str, flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ringscope("sdk sdk").succeeds();
    sandbox.compile(name, &flags.split(' ').collect::<Vec<_>>());
    sandbox
}

fn functions(sandbox: &Sandbox) -> BTreeMap<String, Value> {
    let report = sandbox.report("calls r");
    let named = |it: &Value| (it["name"].as_str().unwrap().to_owned(), it.clone());
    report["functions"].as_array().unwrap().iter().map(named).collect()
}

fn counts(sandbox: &Sandbox) -> Value {
    functions(sandbox).into_iter().map(|(name, it)| (name, it["calls"].clone())).collect()
}

/// Each function's calls, and the depth of its slowest one.
fn shape(sandbox: &Sandbox) -> Value {
    let shape = |(name, it): (String, Value)| (name, json!([it["calls"], it["slowest"]["depth"]]));
    functions(sandbox).into_iter().map(shape).collect()
}

#[test]
fn every_kind_of_instrumentation_counts_fib_exactly() {
    let is_static = "-pg -mfentry -minstrument-return=call -static sdk/libringscope.a";
    for flags in ALL.into_iter().chain([is_static]) {
        let sandbox = built("fib", flags);
        assert_eq!(sandbox.ringscope(&format!("{RECORD} ./fib 25")).succeeds().stdout, "75025\n");
        let fib = &functions(&sandbox)["fib"];
        let callers: Vec<_> = fib["callers"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| [&it["name"], &it["calls"]])
            .collect();
        assert_eq!(fib["calls"], FIB_25_CALLS, "{flags}");
        assert_eq!(json!(callers), json!([["fib", FIB_25_CALLS - 1], ["main", 1]]), "{flags}");
        assert_eq!(fib["total_ns"].is_null(), flags != CYG && !flags.contains("return"), "{flags}");
        assert!(!sandbox.path("gmon.out").exists(), "{flags}");
    }
}

#[test]
fn stream_prints_the_entries_of_all_threads_in_one_order() {
    let sandbox = built("relay", "-pg");
    sandbox.ringscope(&format!("{RECORD}=p?ng ./relay")).succeeds();
    let printed = sandbox.ringscope("stream -l r").succeeds().stdout;
    let calls = printed.lines().filter_map(|line| line.strip_suffix(" <- play"));
    let names: Vec<_> = calls.filter_map(|line| line.rsplit(' ').next()).collect();
    assert_eq!(names, ["ping", "pong"].repeat(200));
}

#[test]
fn a_linked_program_can_be_attached_to() {
    let sandbox = built("fib", RETURNS);
    let mut fib = sandbox.command("./fib").args(["10", "pause"]).stdin(Stdio::piped()).start();
    fib.stdout_line("before");
    let arguments = format!("{RECORD}=fib --control-socket s -p {}", fib.child.id());
    let recorder = sandbox.ringscope(&arguments).start();
    wait_until("it records", || sandbox.ringscope("ctl s status").run().status.success());
    drop(fib.child.stdin.take());
    recorder.wait().exited(0);
    assert_eq!(counts(&sandbox), json!({"fib": 177}));
}

#[test]
fn numbers_errno_and_descriptors_are_as_untraced() {
    for flags in ALL {
        let sandbox = built("floats", flags);
        let untraced = sandbox.command("./floats").succeeds().stdout;
        // A small ring and a filter send the hooks down their slow paths too.
        for options in ["", "--function-entries 1 --on-full wait --exclude-functions main"] {
            let traced = sandbox.ringscope(&format!("{RECORD} {options} ./floats")).succeeds();
            assert_eq!(traced.stdout, untraced, "{flags} {options}");
            assert_eq!(counts(&sandbox)["eight"], 999);
        }
    }
}

#[test]
fn a_threaded_cpp_program_has_the_counts_of_uftrace() {
    if !has_program("uftrace") {
        return;
    }
    let sandbox = Sandbox::new();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/workloads/word_index.cpp");
    sandbox.command("c++").args(["-std=c++17", "-pg", "-pthread", source]).succeeds();
    sandbox.ringscope(&format!("{RECORD} --on-full wait ./a.out")).succeeds();
    let report = sandbox.report("calls r");
    let ours =
        report["functions"].as_array().unwrap().iter().map(|it| it["calls"].as_u64().unwrap());

    sandbox.command("uftrace").args("record --no-libcall --no-event ./a.out".split(' ')).succeeds();
    let theirs =
        sandbox.command("uftrace").args("report -f call --no-pager".split(' ')).succeeds().stdout;
    let theirs: Vec<(u64, &str)> = theirs
        .lines()
        .filter_map(|line| line.trim().split_once(' '))
        .filter_map(|(calls, name)| Some((calls.parse().ok()?, name.trim())))
        .collect();
    assert_eq!(ours.sum::<u64>(), theirs.iter().map(|&(calls, _)| calls).sum::<u64>());
    // The two tools shorten the names of templates differently.
    let functions = functions(&sandbox);
    let own_functions: Vec<_> = theirs
        .iter()
        .filter(|(_, name)| {
            ["words::check", "words::refuse", "words::count", "words::build"].contains(name)
        })
        .collect();
    assert_eq!(own_functions.len(), 4);
    for (calls, name) in own_functions {
        let (_, function) =
            functions.iter().find(|(ours, _)| ours.split('(').next() == Some(name)).unwrap();
        assert_eq!(function["calls"], *calls, "{name}");
    }
}

#[test]
fn programs_that_start_after_the_recorder_has_gone_run_in_silence() {
    if !has_privilege() || !has_program("setpriv") {
        return;
    }
    let sandbox = built("fib", CYG);
    let script = "echo ready; read go; ./fib 5; setpriv --reuid=65534 ./fib 6";
    for (options, signal) in [("--duration 1ms", None), ("", Some(Signal::KILL))] {
        let mut record = sandbox.ringscope(&format!("{RECORD} {options} -- sh -c"));
        record.env("TMPDIR", sandbox.dir());
        let mut recorder = record.arg(script).stdin(Stdio::piped()).start();
        let mut input = recorder.child.stdin.take().unwrap();
        recorder.stdout_line("ready");
        match signal {
            Some(signal) => recorder.signal(signal),
            None => drop(recorder.stderr_line("waiting for the command")),
        }
        writeln!(input).unwrap();
        let run = recorder.wait();
        assert_eq!(run.stdout, "ready\n5\n8\n");
        assert!(!run.stderr.contains("preload"), "{}", run.stderr);
    }
}

#[test]
fn a_program_with_address_sanitizer_runs() {
    let sandbox = built("fib", "-finstrument-functions -fsanitize=address");
    assert_eq!(sandbox.ringscope(&format!("{RECORD} ./fib 5")).succeeds().stdout, "5\n");
}

#[test]
fn spans_close_after_exceptions() {
    for flags in TIMED {
        let sandbox = Sandbox::new();
        sandbox.ringscope("sdk sdk").succeeds();
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/workloads/thrower.cpp");
        sandbox.command("c++").args(["-O2", source]).args(flags.split(' ')).succeeds();
        sandbox.ringscope(&format!("{RECORD} ./a.out")).succeeds();
        let expected =
            json!({"main": [1, 0], "middle": [3, 1], "thrower": [3, 2], "after": [3, 1]});
        assert_eq!(shape(&sandbox), expected, "{flags}");
    }
}

#[test]
fn spans_close_after_jumps_and_signals() {
    for flags in TIMED {
        let sandbox = built("jumps", &format!("-O2 {flags}"));
        let check = |mode: &str, mut expected: Value| {
            sandbox.ringscope(&format!("{RECORD} ./jumps {mode}")).succeeds();
            expected["main"] = json!([1, 0]);
            expected["last"] = json!([1 + usize::from(mode == "fork"), 1]);
            assert_eq!(shape(&sandbox), expected, "{flags} {mode}");
        };
        check(
            "longjmp",
            json!({"catcher": [1, 1], "middle": [3, 2], "jumper": [3, 3], "roomy": [1, 2]}),
        );
        check(
            "altstack",
            json!({"on_other_stack": [1, 0], "interrupted": [1, 1], "handler": [1, 2], "leaf": [1, 2]}),
        );
        check("fork", json!({"forker": [1, 1], "leaf": [1, 2]}));
        // The exit hook of -finstrument-functions keeps the compiler from making tail calls.
        let depth = 1 + usize::from(flags == CYG);
        check(
            "tail",
            json!({"tail_caller": [1, 1], "tail_callee": [1, depth], "leaf": [1, depth + 1]}),
        );
        if flags == CYG {
            check("inline", json!({"host": [1, 1], "inlined": [2, 2], "leaf": [2, 3]}));
        }
    }
}

#[test]
fn a_signal_within_a_hook_is_skipped_and_counted() {
    let sandbox = built("jumps", CYG);
    let signals =
        sandbox.ringscope(&format!("{RECORD} --on-full wait ./jumps storm")).succeeds().stdout;
    let recorded = counts(&sandbox)["handler"].as_u64().unwrap_or(0);
    let skipped = sandbox.report("summary r")["lost"].as_u64().unwrap();
    assert!(skipped > 0);
    assert_eq!(recorded + skipped, signals.trim().parse::<u64>().unwrap());

    sandbox.ringscope(&format!("{RECORD} --on-full wait ./jumps storm-jump")).succeeds();
    assert_eq!(counts(&sandbox)["last"], 1);
}

#[test]
fn libraries_that_take_each_others_place_keep_their_names() {
    let sandbox = built("jumps", "-pg");
    // These names are also mangled C++ types.
    for name in ["f", "d"] {
        let plugin =
            sandbox.compile("plugin", &["-pg", "-shared", "-fPIC", &format!("-DNAME={name}")]);
        std::fs::rename(plugin, sandbox.path(&format!("{name}.so"))).unwrap();
    }
    let mut record = sandbox.ringscope(&format!("{RECORD}=f,d sh -c"));
    record.arg("./jumps dlopen; exec ./jumps dlopen").succeeds();
    assert_eq!(counts(&sandbox), json!({"f": 2, "d": 2}));
}

#[test]
fn filters_choose_by_name_depth_and_duration() {
    for flags in ALL {
        let sandbox = built("fib", flags);
        let check = |options: &str, expected: Value| {
            sandbox.ringscope(&format!("{RECORD}{options} ./fib 10")).succeeds();
            assert_eq!(counts(&sandbox), expected, "{flags}{options}");
        };
        check("=f?b", json!({"fib": 177}));
        check(" --exclude-functions fi*", json!({"main": 1}));
        check(" --function-depth 3", json!({"main": 1, "fib": 3}));
        check("=fib --function-depth 3", json!({"fib": 7}));
        if TIMED.contains(&flags) {
            check(" --function-min-duration 100s", json!({}));
            check(" --function-min-duration 2ns", json!({"main": 1, "fib": 177}));
        }
    }
}

#[test]
fn mistakes_are_explained() {
    let sandbox = built("fib", "-pg");
    sandbox
        .ringscope(&format!("{RECORD} true"))
        .succeeds()
        .says("-finstrument-functions")
        .says("-pg");
    sandbox
        .ringscope(&format!("{RECORD}=fob ./fib 1"))
        .succeeds()
        .says("no call passed the filters");
    sandbox.ringscope(&format!("{RECORD}=[ ./fib 1")).exits(1).says("is not a glob");
}

#[test]
fn a_crash_leaves_the_newest_calls_and_their_stack() {
    for flags in [CYG, "-pg"] {
        let sandbox = built("fib", flags);
        sandbox
            .ringscope(&format!("{RECORD} --overwrite ./fib 25 crash"))
            .exits(128 + 11)
            .says(&format!("{} older calls were overwritten", FIB_25_CALLS + 2 - 65_536));
        let counts = counts(&sandbox);
        assert_eq!([&counts["fib"], &counts["crash"]], [65_535, 1]);
        assert_eq!(counts.get("main").is_some(), flags == CYG);
    }
}

/// Starts fib(25) with a small ring, while the recorder gets `signal` and so reads nothing.
fn run_unread(sandbox: &Sandbox, on_full: &str, signal: Signal) -> Running {
    let arguments = format!("{RECORD} --function-entries 4096 --on-full {on_full} ./fib 25 pause");
    let mut recorder =
        sandbox.ringscope(&arguments).env("TMPDIR", sandbox.dir()).stdin(Stdio::piped()).start();
    recorder.stdout_line("before");
    recorder.signal(signal);
    let stat = format!("/proc/{}/stat", recorder.child.id());
    wait_until("it has stopped", || {
        let stat = std::fs::read_to_string(&stat).unwrap();
        stat.contains(") T ") || stat.contains(") Z ")
    });
    writeln!(recorder.child.stdin.as_mut().unwrap()).unwrap();
    recorder
}

fn resume(mut recorder: Running) -> Finished {
    recorder.signal(Signal::CONT);
    drop(recorder.child.stdin.take());
    recorder.wait().exited(0)
}

#[test]
fn a_full_ring_drops_counts_and_nests_again() {
    let sandbox = built("fib", CYG);
    let recorder = run_unread(&sandbox, "drop", Signal::STOP);
    recorder.stdout_line("after");
    let printed = resume(recorder);
    let kept: u64 = functions(&sandbox).values().map(|it| it["calls"].as_u64().unwrap()).sum();
    let lost = sandbox.report("summary r")["lost"].as_u64().unwrap();
    assert!(lost > 0);
    assert_eq!(kept + lost, FIB_25_CALLS + 3);
    printed.says(&format!(" {lost} lost"));
    assert_eq!(shape(&sandbox)["pause_for_line"][1], 1);
}

#[test]
fn waiting_loses_nothing_and_ends_with_the_recorder() {
    let sandbox = built("fib", CYG);
    resume(run_unread(&sandbox, "wait", Signal::STOP));
    assert_eq!(counts(&sandbox)["fib"], FIB_25_CALLS);
    run_unread(&sandbox, "wait", Signal::KILL).stdout_line("75025");
}
