//! `--counter` and `--interval`.

use crate::harness::{EXEC, Run, Sandbox, exec_command, has_privilege, wait_until};
use ringscope_protocol::frame::{FrameDecoder, FrameKind, FrameSplitter, Piece};
use ringscope_protocol::payload::{Readings, Series};
use std::collections::BTreeMap;
use std::fs;
use std::process::Stdio;

const PAGES: u64 = 20_000;

fn totals(sandbox: &Sandbox, file: &str) -> BTreeMap<String, u64> {
    let report = sandbox.report(&format!("counters {file}"));
    let counters = report["counters"].as_array().unwrap().iter();
    counters.map(|c| (c["name"].as_str().unwrap().into(), c["total"].as_u64().unwrap())).collect()
}

/// The pieces of the curves called `name`, as far as `file` is written.
fn curves(sandbox: &Sandbox, file: &str, name: &str) -> Vec<Series> {
    let (mut splitter, mut all) = (FrameSplitter::default(), Vec::new());
    splitter.feed(&fs::read(sandbox.path(file)).unwrap());
    while let Some(Piece::Frame(frame)) = splitter.next_piece() {
        if frame.header.kind == FrameKind::READINGS {
            all.extend(FrameDecoder::default().decode::<Readings>(&frame).unwrap().series);
        }
    }
    all.retain(|series| series.name == name);
    all
}

fn values(curves: &[Series]) -> Vec<f64> {
    curves.iter().flat_map(|series| series.values.clone()).collect()
}

#[test]
fn an_ordinary_user_gets_counters_and_each_childs_memory() {
    let sandbox = Sandbox::new();
    sandbox.compile("pages", &[]);
    let mut record = sandbox.unprivileged("record -o r --counter page-faults,task-clock");
    record.args(["--interval", "5ms", "--", "sh", "-c", &format!("./pages {PAGES}; exit")]);
    let mut running = record.stdin(Stdio::piped()).start();
    running.stdout_line("touched");
    let touched_bytes = (PAGES * rustix::param::page_size() as u64) as f64;
    // The kernel's figure may lag by a few pages for each CPU.
    let is_full = |series: &Series| series.values.iter().any(|&bytes| bytes > 0.9 * touched_bytes);
    wait_until("the memory is seen", || {
        curves(&sandbox, "r", "Resident memory").iter().any(is_full)
    });
    running.child.stdin = None;
    let cpu_ns: u64 = running.wait().exited(0).stdout.lines().last().unwrap().parse().unwrap();

    let totals = totals(&sandbox, "r");
    assert!((PAGES..PAGES + 2000).contains(&totals["page-faults"]), "{totals:?}");
    assert!(totals["task-clock"] > cpu_ns / 2, "{totals:?} against {cpu_ns}");
    let faults = values(&curves(&sandbox, "r", "page-faults"));
    assert!(faults.len() > 2 && faults[0] == 0.0 && faults.is_sorted(), "{faults:?}");

    let child = curves(&sandbox, "r", "Resident memory").into_iter().find(is_full).unwrap().pid;
    let mut cpu_use = curves(&sandbox, "r", "CPU use");
    cpu_use.retain(|series| series.pid == child);
    assert_eq!(values(&cpu_use).last(), Some(&0.0), "the curve ends with the process");
    if fs::exists("/proc/self/schedstat").unwrap() {
        assert!(curves(&sandbox, "r", "Run-queue wait").iter().any(|series| series.pid == child));
    }
}

#[test]
fn a_counter_is_exact_and_changes_no_other_event() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    let options =
        format!("-e {EXEC} --counter {{{EXEC},task-clock}} --counter {EXEC} --interval 1ms");
    sandbox.ringscope(&format!("record -o with {options}")).args(exec_command(30)).succeeds();
    sandbox.record_execs("without", 30);
    assert_eq!(totals(&sandbox, "with")[EXEC], 30);
    assert_eq!(
        sandbox.report("summary with")["events"],
        sandbox.report("summary without")["events"]
    );
    assert!(totals(&sandbox, "without").is_empty());
}

#[test]
fn a_counter_that_the_machine_lacks_is_an_error_only_by_name() {
    let sandbox = Sandbox::new();
    let usual = sandbox.ringscope("record -o r --interval 10ms -- true").succeeds();
    let totals = totals(&sandbox, "r");
    assert!(totals["task-clock"] > 0 && totals["page-faults"] > 0, "{totals:?}");

    let by_name = sandbox.ringscope("record -o r --counter cycles -- touch ran").run();
    let has_cycles = totals.contains_key("cycles");
    assert_eq!(by_name.status.success(), has_cycles, "{}", by_name.stderr);
    assert_eq!(sandbox.path("ran").exists(), has_cycles);
    assert_eq!(usual.stderr.contains("cycles"), !has_cycles, "{}", usual.stderr);
    sandbox
        .ringscope("record --counter task-clok -- true")
        .exits(1)
        .says("did you mean task-clock");
    sandbox.ringscope("record --interval 10us -- true").exits(1).says("from 1ms");
}

#[test]
fn a_unit_that_refuses_to_exclude_guests_opens_all_the_same() {
    use ringscope_perf::{Schema, Scope};
    let Ok(schema) = Schema::from_name("msr/tsc/") else {
        crate::harness::unmet("the unit msr");
        return;
    };
    if !has_privilege() {
        return;
    }
    let mut schema = schema.counting();
    schema.attr_mut().set_exclude_guest(1);
    let mut event = schema.open(Scope::AllTasks, Some(0)).unwrap();
    event.enable().unwrap();
    assert!(event.read().unwrap().value > 0);
}
