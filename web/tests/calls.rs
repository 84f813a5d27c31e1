//! The panel of traced functions.

use crate::browser::Browser;
use crate::collector::Collector;
use crate::process::Run;

#[test]
fn a_function_leads_to_its_callees_and_its_slowest_call() {
    let Some(browser) = Browser::start() else { return };
    let collector = Collector::new();
    let fib = concat!(env!("CARGO_MANIFEST_DIR"), "/../collector/cli/tests/workloads/fib.c");
    collector.command("cc").args(["-finstrument-functions", "-o", "fib", fib]).succeeds();
    collector.ringscope("record --functions ./fib 15").succeeds();
    let server = collector.serve("view", "recording.rscope");
    browser.open(&server.url());
    browser.wait_for_state("ready");

    browser.click("#tab-calls");
    browser.wait_for_text(".calls .table", "1,973");
    browser.wait_for_text(".calls aside h2", "main");
    browser.click(".calls aside li button");
    browser.wait_for_text(".calls aside", "1,972 calls");
    browser.click(".calls aside .toolbar button");
    browser.click("#tab-details");
    browser.wait_for_text(".details-panel", "fib");
}
