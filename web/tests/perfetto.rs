//! A trace that Chromium wrote, as ringscope and as Perfetto UI read it.

use serde_json::Value;

use crate::browser::Browser;
use crate::collector::Collector;
use crate::process::Run;
use crate::static_files::serve;
use ringscope_harness::reader;

const TRACED: &str = "--headless --no-sandbox --disable-gpu --disable-background-networking \
    --user-data-dir=profile --trace-startup=blink,loading,v8 --trace-startup-format=proto \
    --trace-startup-file=c.pftrace --trace-startup-duration=0 --dump-dom data:text/html,<p>hello";

#[test]
fn chromium_s_trace_has_the_totals_that_perfetto_finds() {
    let Some(files) = reader("perfetto") else { return };
    let Some(browser) = Browser::start() else { return };
    let collector = Collector::new();
    let mut chromium = collector.command("chromium");
    chromium
        .arg("--host-resolver-rules=MAP * ~NOTFOUND")
        .args(TRACED.split_whitespace())
        .succeeds();

    let server = collector.serve("view", "");
    browser.open(&server.url());
    browser.upload(&[collector.path("c.pftrace")]);
    browser.wait_for_state("ready");
    assert_eq!(browser.events(), collector.events("c.pftrace"));

    browser.open(&format!("http://127.0.0.1:{}/#!/viewer", serve(files).unwrap()));
    browser.type_into("input.trace_file", collector.path("c.pftrace").to_str().unwrap());
    browser.wait_for(".pf-track");
    // Our totals count a span inside its like once. Perfetto has -1 for one that never ended.
    let sql = "select json_group_array(json_array(name, total)) from (
        select name, sum(dur) as total from slice as inner_slice
        where not exists (select 1 from ancestor_slice(inner_slice.id) as outer_slice
            where outer_slice.name = inner_slice.name and outer_slice.category is inner_slice.category)
        group by name having min(dur) >= 0 and total > 0)";
    let script = "const rows = await ctx.engine.query(arguments[0]); return rows.iter({}).get(rows.columns()[0])";
    let theirs = browser.script(script, &[sql.into()]);
    let theirs: Vec<(String, i64)> = serde_json::from_str(theirs.as_str().unwrap()).unwrap();
    assert!(theirs.len() > 50, "{theirs:?}");

    let report = collector.report("regions c.pftrace");
    let ours = |name: &str| {
        let named = report["regions"].as_array().unwrap().iter().filter(|it| it["name"] == name);
        named.map(|it: &Value| it["total_ns"].as_i64().unwrap()).sum::<i64>()
    };
    let differing =
        theirs.iter().map(|(name, total)| (name, *total, ours(name))).filter(|it| it.1 != it.2);
    assert_eq!(differing.collect::<Vec<_>>(), []);
}
