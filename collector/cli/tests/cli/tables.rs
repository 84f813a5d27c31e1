//! What every report owes a spreadsheet, a database and a terminal.

use std::fs;

use ringscope_analysis::report::{REPORTS, ReportKind};
use serde_json::json;

use crate::harness::{Run, Sandbox, reader};

/// A formula, a line break, and controls that steer a terminal or reorder a line.
const NAME: &str = "=1+\"a\",\nringscope: b\u{9b}2J\u{202e}";
const SPELLED: &str = r#"=1+"a",\nringscope: b\u{9b}2J\u{202e}"#;

/// A Trace2 log with a region, a counter and a thread that are all called [`NAME`].
fn sandbox_with_log() -> Sandbox {
    let events = [
        json!({"event": "region_enter", "category": "app", "label": NAME}),
        json!({"event": "region_leave", "t_rel": 0.25}),
        json!({"event": "th_counter", "thread": NAME, "category": "app", "name": NAME, "count": 3}),
        json!({"event": "counter", "category": "app", "name": NAME, "count": 3}),
    ];
    let line = |mut event: serde_json::Value| {
        event["sid"] = "1".into();
        format!("{event}\n")
    };
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("log"), events.map(line).concat()).unwrap();
    sandbox
}

fn report_command(kind: &ReportKind) -> String {
    format!("report {} log{}", kind.name, if kind.name == "why" { " --thread main" } else { "" })
}

#[test]
fn no_form_of_any_report_lets_a_control_through() {
    let sandbox = sandbox_with_log();
    let reports = REPORTS
        .iter()
        .flat_map(|kind| ["", " --csv", " --json"].map(|form| report_command(kind) + form));
    for command in reports.chain(["diff log log".into()]) {
        let run = sandbox.ringscope(&command).succeeds();
        let text = run.stdout + &run.stderr;
        let leaks = ["\u{9b}", "\u{202e}", "\nringscope: b"].iter().any(|it| text.contains(it));
        assert!(!leaks, "{command}: {text}");
    }
    assert!(sandbox.ringscope("report regions log").succeeds().stdout.contains(SPELLED));
    sandbox.ringscope("report profile log --event").arg(NAME).exits(1).says(SPELLED);
}

#[test]
fn csv_is_the_first_table_or_the_one_that_is_named() {
    let sandbox = sandbox_with_log();
    let csv = |arguments| sandbox.ringscope(arguments).succeeds().stdout;
    let name = format!("\"'{}\"", SPELLED.replace('"', "\"\""));
    let regions = csv("report regions --csv log");
    let [titles, row] = regions.lines().collect::<Vec<_>>()[..] else { panic!("{regions}") };
    assert!(titles.starts_with(r#""Region","Total (ns)","Self (ns)","Count","#), "{titles}");
    assert!(row.starts_with(&format!("{name},250000000,250000000,1,")), "{row}");
    assert!(csv("report counters --csv=shares log").ends_with(",3,,1,1\n"));
    assert_eq!(csv("report sched --csv log").lines().count(), 1);
    sandbox.ringscope("report counters --csv=rows log").exits(2).says("totals, shares");
    sandbox.ringscope("report counters --csv --json log").exits(2);
}

#[test]
fn duckdb_reads_the_tables_of_every_report() {
    let Some(duckdb) = reader("duckdb") else { return };
    let sandbox = sandbox_with_log();
    let query = |sql: &str| sandbox.command(&duckdb).args(["-json", "-c", sql]).succeeds().json();
    for kind in REPORTS {
        sandbox.ringscope(&format!("{} --parquet {}", report_command(kind), kind.name)).succeeds();
    }
    let rows = "SELECT count(region) AS n FROM read_parquet('*/*.parquet', union_by_name = true)";
    assert_eq!(query(rows), json!([{"n": 1}]));
    assert_eq!(
        query("SELECT region, total_ns, never_ended FROM 'regions/regions.parquet'"),
        json!([{"region": NAME, "total_ns": 250_000_000, "never_ended": null}])
    );
}
