//! What was late, and why.

use fantoccini::key::Key;

use crate::browser::Browser;
use crate::collector::Collector;
use crate::live::{run_robot, start_live};
use crate::process::{Run, wait_until};

/// Each of the robot's cycles computes for longer than this.
fn give_deadline(browser: &Browser) {
    browser.type_into("input[aria-label=Deadlines]", &format!("control-loop=100us{}", Key::Enter));
}

#[test]
fn findings_come_first_and_a_click_shows_one() {
    let Some(browser) = Browser::start() else { return };
    let collector = Collector::new();
    collector.ringscope("record -- ./robot 60").succeeds();
    let report = collector.report("late --deadline control-loop=100us");
    let server = collector.serve("view", "recording.rscope");
    browser.open(&server.url());
    browser.wait_for_state("ready");
    browser.wait_for("#tab-findings[aria-selected=true]");
    browser.show_everything();

    give_deadline(&browser);
    browser.wait_for_text(".findings-panel", report["deadlines"][0]["text"].as_str().unwrap());
    browser.wait_for_text(".sentence", report["incidents"][0]["text"].as_str().unwrap());
    wait_until("everything is in view", || browser.address("view").is_empty());
    browser.click(".finding");
    browser.wait_for_text(".label.pinned", "control-loop");
    wait_until("the view has zoomed", || !browser.address("view").is_empty());

    browser.click("#tab-delays");
    browser.wait_for_text(".delays-panel", "p99.9");
    browser.press(&format!("/control-loop{}", Key::Enter));
    browser.wait_for_text(".label.focused", "control-loop");
    browser.press(&format!("{}{}", Key::Escape, Key::Right));
    browser.wait_for_text(".details-panel", "control-loop");
    browser.click("#tab-why");
    browser.wait_for_text(".why-panel .sentence", "of control-loop: ");
}

#[test]
fn findings_follow_a_live_recording() {
    let Some(browser) = Browser::start() else { return };
    let collector = Collector::new();
    let mut live = start_live(&collector);
    browser.open(&live.url());
    run_robot(&mut live, 40);
    browser.wait_for_state("live");
    give_deadline(&browser);
    let tally = || browser.text(".findings-panel .toolbar .error");
    wait_until("a deadline is missed", || tally().contains("missed its 100 µs deadline"));
    let first = tally();
    run_robot(&mut live, 40);
    wait_until("more are missed", || tally() != first);
}
