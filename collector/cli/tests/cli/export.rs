//! Each export is read back by a program that is not ours, and its totals compared with `report`'s.
//! Perfetto UI, which needs a browser, is in `web/tests`.

use crate::harness::{Run, Sandbox, has_privilege, has_program, reader};
use serde_json::{Value, json};
use std::fs;

/// Stays busy for a while in several processes, and has Git write some regions.
const WORKLOAD: &str = "git init -q repo && git -C repo status > /dev/null; \
                        for n in 1 2 3 4; do head -c 20M /dev/zero | sha256sum > /dev/null; sleep 0.05; done";

fn record(sandbox: &Sandbox, options: &str) {
    sandbox.ringscope(&format!("record {options} -- sh -c")).arg(WORKLOAD).succeeds();
}

fn sum(rows: &Value, key: &str) -> i64 {
    rows.as_array().unwrap().iter().map(|row| row[key].as_i64().unwrap()).sum()
}

#[test]
fn duckdb_finds_the_totals_of_the_reports_and_runs_the_documented_queries() {
    let Some(duckdb) = reader("duckdb").filter(|_| has_privilege()) else { return };
    let sandbox = Sandbox::new();
    for name in ["one", "two"] {
        record(&sandbox, &format!("--counter task-clock --interval 10ms -o {name}"));
        sandbox.ringscope(&format!("export {name} --format parquet -o fleet/{name}")).succeeds();
    }
    let query = |sql: &str| sandbox.command(&duckdb).args(["-json", "-c", sql]).succeeds().json();
    let number = |what: &str, table: &str, condition: &str| {
        let sql = format!(
            "SELECT ({what})::BIGINT AS n FROM 'fleet/one/{table}.parquet' WHERE {condition}"
        );
        query(&sql)[0]["n"].clone()
    };

    let threads = &sandbox.report("sched one")["threads"];
    assert_eq!(
        number("sum(duration_ns)", "sched", "state = 'running'"),
        sum(threads, "running_ns")
    );
    assert_eq!(number("sum(duration_ns)", "sched", "is_delay"), sum(threads, "delay_ns"));
    assert_eq!(number("count(*)", "sched", "ended_by = 'preemption'"), sum(threads, "preemptions"));
    let regions = &sandbox.report("regions one")["regions"];
    assert_eq!(
        number("count(*)", "spans", "kind = 'region' AND NOT is_instant"),
        sum(regions, "count")
    );
    let profile = sandbox.report("profile one");
    assert_eq!(number("sum(samples)", "samples", "true"), profile["samples"]);
    let counters = sandbox.report("counters one");
    let task_clock =
        counters["counters"].as_array().unwrap().iter().find(|it| it["name"] == "task-clock");
    let is_task_clock = "name = 'task-clock' AND pid IS NULL";
    assert_eq!(
        number("arg_max(value, time_ns)", "counters", is_task_clock),
        task_clock.unwrap()["total"]
    );
    assert_eq!(number("total", "totals", is_task_clock), task_clock.unwrap()["total"]);
    let both = "SELECT count(DISTINCT recording) AS n FROM 'fleet/*/sched.parquet'";
    assert_eq!(query(both), json!([{"n": 2}]));

    let page = include_str!("../../../../docs/export.md");
    let documented: Vec<_> =
        page.split("```sql").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert_eq!(documented.len(), 4);
    for sql in documented {
        assert_ne!(query(sql), json!([]), "{sql}");
    }
}

#[test]
fn files_with_one_name_stay_apart_in_a_fleet() {
    let Some(duckdb) = reader("duckdb") else { return };
    let sandbox = Sandbox::new();
    for (host, stacks) in [("a", "main;read 3\n"), ("b", "main;send 5\n")] {
        fs::write(sandbox.path("stacks"), stacks).unwrap();
        sandbox.ringscope(&format!("export stacks --format parquet -o {host}")).succeeds();
    }
    let sql = "SELECT function, sum(samples)::INT AS n FROM '*/samples.parquet' \
               JOIN '*/stacks.parquet' USING (recording, stack) WHERE depth = 0 \
               GROUP BY ALL ORDER BY n";
    assert_eq!(
        sandbox.command(duckdb).args(["-json", "-c", sql]).succeeds().json(),
        json!([{"function": "read", "n": 3}, {"function": "send", "n": 5}])
    );
}

#[test]
fn pprof_and_folded_stacks_have_the_samples_of_the_report() {
    let Some(pprof) = reader("pprof") else { return };
    let sandbox = Sandbox::new();
    record(&sandbox, "-e cpu-clock:u -F 2000 -g");
    let profile = sandbox.report("profile");
    let functions = profile["functions"].as_array().unwrap();
    let hottest = functions.iter().max_by_key(|function| function["self"].as_u64()).unwrap();
    let name = hottest["name"].as_str().unwrap();

    sandbox.ringscope("export --format pprof -o profile.pb.gz").succeeds();
    let arguments =
        ["-top", "-sample_index=samples", "-symbolize=none", "-nodefraction=0", "profile.pb.gz"];
    let top = sandbox.command(pprof).args(arguments).succeeds().stdout;
    assert!(top.contains(&format!("100% of {} total", profile["samples"])), "{top}");
    let columns: Vec<_> =
        top.lines().find(|line| line.contains(name)).unwrap().split_whitespace().collect();
    assert_eq!(
        [columns[0], columns[3]],
        [hottest["self"].to_string(), hottest["total"].to_string()]
    );

    let folded = sandbox.ringscope("export --format folded -o -").succeeds().stdout;
    let lines = folded.lines().map(|line| line.rsplit_once(' ').unwrap());
    let lines: Vec<(&str, u64)> =
        lines.map(|(stack, count)| (stack, count.parse().unwrap())).collect();
    assert_eq!(profile["samples"], lines.iter().map(|line| line.1).sum::<u64>());
    let own = lines.iter().filter(|line| line.0.rsplit(';').next() == Some(name));
    assert_eq!(hottest["self"], own.map(|line| line.1).sum::<u64>());
}

/// A report without what depends on the order in which things were first seen, or on the file.
fn facts(sandbox: &Sandbox, kind: &str, arguments: &str) -> Value {
    let mut report = sandbox.report(&format!("{kind} {arguments}"));
    report.as_object_mut().unwrap().retain(|key, _| key != "sources");
    for thread in report.get_mut("threads").into_iter().flat_map(|it| it.as_array_mut().unwrap()) {
        thread
            .as_object_mut()
            .unwrap()
            .retain(|key, _| key != "thread" && key != "max_delay_start_ns");
    }
    for region in report.get_mut("regions").into_iter().flat_map(|it| it.as_array_mut().unwrap()) {
        region.as_object_mut().unwrap().retain(|_, value| !value.is_object());
    }
    report
}

#[test]
fn a_directory_or_a_range_of_it_becomes_one_file_that_reads_the_same() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    record(&sandbox, "-o dir/");
    sandbox.ringscope("export dir --format rscope -o whole").succeeds();
    for kind in ["summary", "sched", "regions", "counters", "profile"] {
        assert_eq!(facts(&sandbox, kind, "whole"), facts(&sandbox, kind, "dir"), "{kind}");
    }
    let lines = |file| sandbox.ringscope(&format!("stream -l {file}")).succeeds().stdout;
    assert!(lines("whole") == lines("dir"), "the events differ");

    let range = "dir --from 50ms --to 150ms";
    sandbox.ringscope(&format!("export {range} --format rscope -o part")).succeeds();
    assert_eq!(facts(&sandbox, "sched", "part"), facts(&sandbox, "sched", range));
    let (part, original) =
        (sandbox.report("summary part"), sandbox.report(&format!("summary {range}")));
    assert_eq!((&part["duration_ns"], &part["complete"]), (&json!(100_000_000), &json!(true)));
    assert_eq!(part["events"], original["events"]);
}

#[test]
fn a_perf_data_file_keeps_its_names_when_the_program_is_gone() {
    if !has_privilege() || !has_program("perf") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.compile("fib", &[]);
    let perf = "record -o perf.data -e cpu-clock:u -F 2000 --call-graph dwarf -N -- ./fib 36";
    sandbox.command("perf").args(perf.split(' ')).succeeds();
    let named = sandbox.report("profile perf.data");
    sandbox.ringscope("export perf.data --format rscope -o named").succeeds();
    fs::remove_file(sandbox.path("fib")).unwrap();
    let exported = sandbox.report("profile named");
    assert_eq!(exported, named);
    assert!(exported["functions"].as_array().unwrap().iter().any(|it| it["name"] == "main"));
}

#[test]
fn stream_writes_the_same_chrome_trace() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.record_execs("execs", 5);
    let exported = sandbox.ringscope("export execs --format chrome -o -").succeeds();
    sandbox.ringscope("stream -l execs --json-report trace.json").succeeds();
    assert_eq!(fs::read_to_string(sandbox.path("trace.json")).unwrap(), exported.stdout);

    let stream = format!("stream -e {} --json-report live.json", crate::harness::EXEC);
    sandbox.ringscope(&stream).args(crate::harness::exec_command(5)).succeeds();
    let trace: Value =
        serde_json::from_slice(&fs::read(sandbox.path("live.json")).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    assert_eq!(events.iter().filter(|event| event["name"] == "sched_process_exec").count(), 5);
}

#[test]
fn a_failed_export_loses_no_file() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("load.csv"), "time,load\n0,1\n1,2\n").unwrap();
    fs::write(sandbox.path("old"), "kept").unwrap();
    let refusals = [
        ("--format chrome -o load.csv", "load.csv is an input"),
        ("--format pprof -o old", "no sampled stacks"),
        ("--format chrome --from 1h -o old", "--from is past the end"),
        ("--format chrome -o missing/out", "cannot create missing/out"),
        ("--format chrome -o /dev/full", "cannot write /dev/full"),
        ("--format parquet -o old", "cannot create the directory old"),
    ];
    for (arguments, reason) in refusals {
        sandbox.ringscope(&format!("export load.csv {arguments}")).exits(1).says(reason);
    }
    assert_eq!(fs::read_to_string(sandbox.path("old")).unwrap(), "kept");
    assert_eq!(fs::read_dir(sandbox.dir()).unwrap().count(), 2);
}

#[test]
fn a_stream_that_nobody_reads_still_writes_its_trace() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let stream = format!("stream -e {} --json-report live.json -- sh -c", crate::harness::EXEC);
    let script = "until [ -s live.json ]; do sleep 0.05; done";
    sandbox.ringscope(&stream).arg(script).stdout(writer).run();
    let trace: Value =
        serde_json::from_slice(&fs::read(sandbox.path("live.json")).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    assert!(events.iter().any(|event| event["name"] == "sched_process_exec"));
}
