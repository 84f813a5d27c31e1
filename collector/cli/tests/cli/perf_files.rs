//! Files that the installed perf has just written, with its own answers as the oracle.

use crate::harness::{Run, Sandbox, has_privilege, has_program};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;

const SCHEDULER: &str = "-e sched:sched_switch,sched:sched_wakeup,sched:sched_wakeup_new";

fn sandbox() -> Option<Sandbox> {
    (has_privilege() && has_program("perf")).then(Sandbox::new)
}

/// Runs a line of shell, in which `record` is `perf record` and `$RINGSCOPE` is ours.
#[track_caller]
fn shell(sandbox: &Sandbox, line: &str) -> String {
    let line = format!("record() {{ perf record -q -N --no-bpf-event \"$@\"; }}; {line}");
    let mut shell = sandbox.command("sh");
    shell.env("HOME", sandbox.dir()).env("RINGSCOPE", crate::harness::RINGSCOPE);
    shell.args(["-ec", &line]).succeeds().stdout
}

/// Samples by event, as `perf script` counts them.
fn counts_by_perf(sandbox: &Sandbox, file: &str) -> Value {
    let mut counts = BTreeMap::<String, u64>::new();
    for event in shell(sandbox, &format!("perf script -G -F event -i {file}")).split_whitespace() {
        *counts.entry(event.trim_end_matches(':').to_owned()).or_default() += 1;
    }
    assert!(!counts.is_empty(), "perf finds no sample in {file}");
    serde_json::json!(counts)
}

fn counts(summary: &Value) -> Value {
    let mut events = summary["events"].as_object().unwrap().clone();
    events.retain(|_, count| *count != 0);
    events.into()
}

fn find<'a>(list: &'a Value, name: &str) -> &'a Value {
    let found = list.as_array().unwrap().iter().find(|row| row["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {list}"))
}

fn says(summary: &Value, kind: &str) -> bool {
    summary["diagnostics"].as_array().unwrap().iter().any(|note| note["kind"] == kind)
}

#[test]
fn every_form_of_file_has_the_samples_that_perf_counts() {
    let Some(sandbox) = sandbox() else { return };
    let work = "-e sched:sched_process_exec -e page-faults/period=3/ -- sh -c 'env true; env true'";
    let forms = [
        ("plain", "-o plain"),
        ("z", "-z -o z"),
        ("pipe", "-o - >pipe"),
        ("dir", "--threads -z -o dir"),
    ];
    for (file, options) in forms {
        shell(&sandbox, &format!("record {options} {work}"));
        let summary = sandbox.report(&format!("summary {file}"));
        assert_eq!(counts(&summary), counts_by_perf(&sandbox, file), "{file}");
        assert_eq!(
            (&summary["events"]["sched:sched_process_exec"], &summary["complete"]),
            (&5.into(), &true.into())
        );
    }
    sandbox.ringscope("report summary dir/data.0").exits(1).says("open the whole directory");
    assert!(says(&sandbox.report("summary dir/data"), "missing"));

    if has_program("zstd") {
        for filter in ["cat", "gzip", "zstd"] {
            let json =
                shell(&sandbox, &format!("{filter} <plain | $RINGSCOPE report summary --json -"));
            let summary: Value = serde_json::from_str(&json).unwrap();
            assert_eq!(
                (counts(&summary), &summary["complete"]),
                (counts_by_perf(&sandbox, "plain"), &true.into())
            );
        }
    }
}

#[test]
fn a_file_that_perf_did_not_finish_keeps_its_samples() {
    let Some(sandbox) = sandbox() else { return };
    shell(&sandbox, "record -e page-faults -c 1 -o whole -- true");
    let total = sandbox.report("summary whole")["total"].as_u64().unwrap();
    let whole = fs::read(sandbox.path("whole")).unwrap();
    let word = |at: usize| u64::from_le_bytes(whole[at..at + 8].try_into().unwrap()) as usize;
    let (start, len) = (word(40), word(48));
    let mut killed = whole[..start + len].to_vec();
    killed[48..56].fill(0);
    let cut = whole[..start + len - 500].to_vec();
    for (bytes, totals) in [(killed, total..total + 1), (cut, total - 20..total)] {
        fs::write(sandbox.path("part"), bytes).unwrap();
        let summary = sandbox.report("summary part");
        assert!(totals.contains(&summary["events"]["page-faults"].as_u64().unwrap()), "{summary}");
        assert_eq!(summary["complete"], false);
    }
    fs::write(sandbox.path("part"), &whole[..120]).unwrap();
    sandbox.ringscope("report summary part").exits(1).says("cut short");
}

#[test]
fn switches_agree_with_perf_script_in_its_file_and_in_its_text() {
    let Some(sandbox) = sandbox() else { return };
    shell(&sandbox, "cp /bin/sh napper");
    let nap = "./napper -c 'for n in 1 2 3 4 5; do sleep 0.01; done'";
    shell(
        &sandbox,
        &format!("record -a -m 16M {SCHEDULER} -o data -- {nap}; perf script --ns -i data >text"),
    );
    let report = sandbox.report("sched data");
    let napper = report["threads"].as_array().unwrap().iter().filter(|row| row["name"] == "napper");
    let napper = napper.max_by_key(|row| row["switches"].as_u64()).unwrap();
    let text = fs::read(sandbox.path("text")).unwrap();
    let text = String::from_utf8_lossy(&text);
    let is_its_switch = |line: &&str| line.contains("sched_switch:") && line.contains("prev_comm=");
    let left = format!("prev_pid={} ", napper["tid"]);
    let switches = text.lines().filter(is_its_switch).filter(|line| line.contains(&left)).count();
    assert!(switches >= 5, "{napper}");
    assert_eq!((&napper["switches"], &napper["target"]), (&switches.into(), &true.into()));
    let from_text = sandbox.report(&format!("sched text --thread {}", napper["tid"]));
    for key in ["switches", "preemptions", "max_delay_ns"] {
        assert_eq!(from_text["threads"][0][key], napper[key], "{key}");
    }
    assert_eq!(counts(&sandbox.report("summary text")), counts(&sandbox.report("summary data")));
}

#[test]
fn switch_records_give_states_even_without_their_cpu() {
    let Some(sandbox) = sandbox() else { return };
    shell(&sandbox, "record --switch-events -e cpu-clock:u -o data -- sleep 0.05");
    let records = shell(&sandbox, "perf script --show-switch-events -i data");
    let report = sandbox.report("sched data");
    let sleep = find(&report["threads"], "sleep");
    assert_eq!(sleep["switches"], records.matches("SWITCH OUT").count(), "{records}");
    assert!(sleep["blocked_ns"].as_u64() > Some(0) && sleep["running_ns"].as_u64() > Some(0));
}

#[test]
fn losses_are_those_that_perf_counts() {
    let Some(sandbox) = sandbox() else { return };
    // The command holds perf still while it overfills the ring of its CPU, and then writes to it again.
    let work =
        "kill -STOP $PPID; env true; env true; env true; kill -CONT $PPID; sleep 0.2; env true";
    shell(
        &sandbox,
        &format!("record -m 1 --sample-cpu -e page-faults -c 1 -o data -- sh -c '{work}'"),
    );
    let records = shell(&sandbox, "perf script --show-lost-events -i data");
    let counts = records
        .lines()
        .filter_map(|line| line.split_once("RECORD_LOST lost ")?.1.parse::<u64>().ok());
    let summary = sandbox.report("summary data");
    // A loss after a ring's last record is only in the totals that perf reads at the end.
    assert!(summary["lost"].as_u64() >= Some(counts.sum::<u64>().max(1)), "{summary}");
    assert_eq!(summary["events"], counts_by_perf(&sandbox, "data"));
}

#[test]
fn copied_stacks_are_unwound_and_named_as_perf_names_them() {
    let Some(sandbox) = sandbox() else { return };
    let program = sandbox.compile("nested", &["-fomit-frame-pointer"]);
    shell(&sandbox, "record -e cpu-clock:u -F 200 -m 4M --call-graph dwarf -o data -- ./nested");
    let leaves = shell(&sandbox, "perf script -G -F ip,sym -i data");
    let in_inner = leaves.lines().filter(|line| line.ends_with(" inner")).count() as u64;
    assert!(in_inner > 10, "{leaves}");
    let check = |arguments: &str| {
        let functions = &sandbox.report(&format!("profile {arguments}"))["functions"];
        assert_eq!(find(functions, "inner")["self"], in_inner);
        assert!(find(functions, "outer")["total"].as_u64().unwrap() >= in_inner);
        assert!(find(functions, "main")["total"].as_u64().unwrap() >= in_inner);
    };
    check("data");

    let moved = sandbox.path("root").join(program.strip_prefix("/").unwrap());
    fs::create_dir_all(moved.parent().unwrap()).and_then(|()| fs::rename(&program, moved)).unwrap();
    sandbox
        .ringscope("report profile data")
        .succeeds()
        .says("no names were found for")
        .says("--symfs");
    check("data --symfs root");
}

#[test]
fn counters_join_a_perf_file_by_its_clock_or_by_an_offset() {
    let Some(sandbox) = sandbox() else { return };
    let stamp = "sh -c 'echo time,queue; date +%s.%N,7; sleep 0.05' >own.csv";
    shell(&sandbox, &format!("record -k mono -e page-faults -c 1 -o mono -- {stamp}"));
    let (alone, joined) = (sandbox.report("summary mono"), sandbox.report("summary own.csv mono"));
    assert_eq!(joined["duration_ns"], alone["duration_ns"]);
    assert_eq!(joined["total"], alone["total"].as_u64().unwrap() + 1);
    assert!(!says(&joined, "unaligned"));

    shell(&sandbox, "record -e page-faults -c 1 -o plain -- true");
    let moved = sandbox.report("summary plain own.csv --offset own.csv=1h");
    assert!(says(&moved, "unaligned"));
    assert_eq!(moved["duration_ns"], 3_600_000_000_000u64);
    sandbox
        .ringscope("report summary plain --offset other.csv=-1s")
        .exits(2)
        .says("not among the files");
}

#[test]
fn the_intervals_of_perf_stat_add_up() {
    let Some(sandbox) = sandbox() else { return };
    shell(
        &sandbox,
        "perf stat -I 20 -x ';' -e page-faults,task-clock -o stat -- sh -c 'sleep 0.05; env true'",
    );
    let text = fs::read_to_string(sandbox.path("stat")).unwrap();
    let rows = text.lines().filter(|line| line.contains(";page-faults"));
    let faults: u64 = rows.filter_map(|line| line.split(';').nth(1)?.parse::<u64>().ok()).sum();
    assert!(faults > 0, "{text}");
    assert_eq!(find(&sandbox.report("counters stat")["counters"], "page-faults")["total"], faults);
}

#[test]
fn diff_and_stream_take_the_options_for_reading() {
    let Some(sandbox) = sandbox() else { return };
    sandbox.compile("shares", &[]);
    shell(&sandbox, "record -e '{cpu-clock,page-faults}:S' -o f ./shares 50");
    shell(&sandbox, "mkdir -p root$PWD; mv shares root$PWD");
    for command in ["stream -l f", "diff f f"] {
        let output = |options| shell(&sandbox, &format!("$RINGSCOPE {command} {options}"));
        let names_it = |text: String| {
            text.split([' ', '=', ':', '\n']).any(|it| ["spin", "step"].contains(&it))
        };
        assert!(names_it(output("--symfs root")) && !names_it(output("")), "{command}");
    }
    let first_ns = |options| {
        let lines = sandbox.ringscope(&format!("stream --json -l f {options}")).succeeds();
        lines.json_lines()[0]["clock_ns"].as_i64().unwrap()
    };
    assert_eq!(first_ns("--offset 2s") - first_ns(""), 2_000_000_000);
    sandbox.ringscope("stream --offset 2s -e cpu-clock -- true").exits(2);
    let clock_ns = find(&sandbox.report("counters f")["counters"], "cpu-clock")["total"].as_u64();
    assert!(clock_ns > Some(0));
}

#[test]
fn a_deadline_has_one_verdict_in_a_file_and_in_its_text() {
    let Some(sandbox) = sandbox() else { return };
    sandbox.compile("loopback", &[]);
    // Text has no flags, so only their own events tell interrupts from the task that they land on.
    let timer =
        if cfg!(target_arch = "x86_64") { "irq_vectors:local_timer_*" } else { "ipi:ipi_e*" };
    let events = format!("{SCHEDULER},sched:sched_waking,irq:*irq_*e[nx]*,{timer}");
    for argument in ["", "pair"] {
        shell(
            &sandbox,
            &format!("set -f; record -a -m 8M {events} -o data -- ./loopback {argument}"),
        );
        shell(&sandbox, "perf script --ns -i data >text");
        // Text names a thread by perf's last word on it, so the id is what both have for sure.
        let sched = sandbox.report("sched data --thread asker");
        let deadline = format!("{}=150ms", sched["threads"][0]["tid"]);
        let [file, text] = ["data", "text"].map(|file| {
            let mut gate = sandbox.ringscope(&format!("report late {file} --fail --json"));
            let finished = gate.args(["--deadline", &deadline]).run();
            (finished.status.code(), finished.json()["deadlines"].clone())
        });
        assert_eq!(file, text, "{argument}");
        assert!(file.1[0]["checked"].as_u64().unwrap() > 10, "{file:?}");
    }
}

#[test]
fn a_guests_addresses_do_not_get_the_hosts_names() {
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/../../viewer/engine/tests/fixtures/cases");
    let sandbox = Sandbox::new();
    let mut report =
        sandbox.ringscope("report profile --json guest.perf.data --kallsyms guest.kallsyms");
    let functions = report.current_dir(cases).succeeds().json()["functions"].clone();
    assert_eq!(find(&functions, "[guest kernel]+0xffffffff81000100")["self"], 10);
}
