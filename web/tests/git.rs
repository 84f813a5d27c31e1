//! The panels for regions, counters and comparing, on Trace2 logs.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::browser::Browser;
use crate::collector::Collector;

/// A log in which `parse` takes each of `seconds`, and two threads share a counter.
fn write_log(collector: &Collector, name: &str, seconds: &[f64]) -> PathBuf {
    let region = |seconds: &f64| {
        [
            json!({"event": "region_enter", "category": "app", "label": "parse", "msg": format!("file {seconds}")}),
            json!({"event": "region_leave", "t_rel": seconds}),
        ]
    };
    let counter = |(thread, value)| json!({"event": "counter", "thread": thread, "category": "app", "name": "rows", "value": value});
    let counters = [("th01:w", 3000), ("th02:w", 1000), ("summary", 4000)].map(counter);
    let line = |mut event: serde_json::Value| {
        event["sid"] = "1".into();
        format!("{event}\n")
    };
    let log: String = seconds.iter().flat_map(region).chain(counters).map(line).collect();
    fs::write(collector.path(name), log).unwrap();
    collector.path(name)
}

#[test]
fn a_log_shows_its_regions_its_shares_and_what_changed() {
    let Some(browser) = Browser::start() else { return };
    let collector = Collector::new();
    let server = collector.serve("view", "");
    browser.open(&server.url());
    browser.wait_for_state("empty");
    browser.upload(&[write_log(&collector, "after", &[0.25, 1.5, 0.25])]);
    browser.wait_for_state("ready");
    assert_eq!(browser.events(), 9);

    browser.click("#tab-counters");
    browser.wait_for_text(".counters-panel .table", "4,000");
    browser.wait_for_text(".counters-panel .shares", "75.0%");

    browser.click("#tab-regions");
    browser.wait_for_text(".regions-panel .slowest", "1.5 s");
    browser.click(".regions-panel .slowest");
    browser.click("#tab-details");
    browser.wait_for_text(".details-panel", "file 1.5");

    browser.click("#tab-compare");
    let before = write_log(&collector, "before", &[0.25, 0.25]);
    browser.type_into(".compare-panel input", before.to_str().unwrap());
    browser.wait_for_text(".compare-panel", "▲ more");
    browser.click(".compare-panel .swap");
    browser.wait_for_text(".compare-panel", "▼ less");
}
