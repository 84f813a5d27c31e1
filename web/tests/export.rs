//! The viewer's exports, and a Chrome trace as Perfetto UI reads it.

use std::fs;

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::collector::Collector;
use crate::process::Run;
use crate::static_files::serve;
use ringscope_harness::{has_privilege, reader};

const WORKLOAD: &str = "git init -q repo && git -C repo status | sort > /dev/null; sleep 0.1";

fn record(collector: &Collector) {
    collector
        .ringscope("record --counter task-clock --interval 10ms -- sh -c")
        .arg(WORKLOAD)
        .succeeds();
}

#[test]
fn the_viewer_exports_what_the_command_does() {
    let Some(browser) = Browser::start().filter(|_| has_privilege()) else { return };
    let collector = Collector::new();
    record(&collector);
    let server = collector.serve("view", "recording.rscope");
    browser.open(&server.url());
    browser.wait_for_state("ready");
    browser.click("button.export");
    let download = |format: &str| browser.download(format);
    let folded = collector.ringscope("export --format folded -o -").succeeds().stdout;
    assert_eq!(String::from_utf8(download("folded")).unwrap(), folded);
    fs::write(collector.path("saved.rscope"), download("rscope")).unwrap();
    assert_eq!(collector.events("saved.rscope"), collector.events("recording.rscope"));
}

#[test]
fn perfetto_ui_finds_the_totals_of_the_reports() {
    let Some(files) = reader("perfetto").filter(|_| has_privilege()) else { return };
    let Some(browser) = Browser::start() else { return };
    let collector = Collector::new();
    record(&collector);
    collector.ringscope("export --format chrome -o trace.json").succeeds();
    browser.open(&format!("http://127.0.0.1:{}/#!/viewer", serve(files).unwrap()));
    browser.type_into("input.trace_file", collector.path("trace.json").to_str().unwrap());
    browser.wait_for(".pf-track");
    let ask = |sql: &str| {
        let script = "const rows = await ctx.engine.query(arguments[0]);
                      const value = rows.iter({}).get(rows.columns()[0]);
                      return typeof value === 'bigint' ? Number(value) : value";
        browser.script(script, &[sql.into()])
    };

    let problems = "select group_concat(name) from stats where value > 0 and severity != 'info'";
    assert_eq!(ask(problems), Value::Null);
    let sum = |rows: &Value, key| {
        rows.as_array().unwrap().iter().map(|it| it[key].as_i64().unwrap()).sum::<i64>()
    };
    let running_ns = sum(&collector.report("sched")["threads"], "running_ns");
    assert_eq!(
        ask("select sum(dur) from slice where category = 'sched' and name = 'Running'"),
        running_ns
    );
    assert_eq!(ask("select sum(dur) from slice where category = 'cpu'"), running_ns);
    let region = &collector.report("regions")["regions"][0];
    let [category, name] = ["category", "name"].map(|key| region[key].as_str().unwrap());
    let is_region = format!("category = '{category}' and name = '{name}'");
    assert_eq!(ask(&format!("select count(*) from slice where {is_region}")), region["count"]);

    let trace: Value =
        serde_json::from_slice(&fs::read(collector.path("trace.json")).unwrap()).unwrap();
    let count = |phase| {
        trace["traceEvents"].as_array().unwrap().iter().filter(|it| it["ph"] == phase).count()
    };
    assert!(count("s") > 0 && count("C") > 0);
    let to_runs =
        "select count(*) from flow join slice on slice.id = slice_in where name = 'Running'";
    assert_eq!(
        [ask(to_runs), ask("select count(*) from counter")],
        [json!(count("s")), json!(count("C"))]
    );
}
