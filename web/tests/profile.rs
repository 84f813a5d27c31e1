//! The profile panel.

use crate::browser::Browser;
use crate::collector::Collector;
use crate::process::{Run, wait_until};

/// The selector of a function's box in the flame graph.
fn flame_box(function: &str) -> String {
    format!(".flame [title^='{function}\\a']")
}

#[test]
fn a_function_is_found_focused_and_traced_to_its_callers() {
    let Some(browser) = Browser::start() else { return };
    let collector = Collector::new();
    collector.ringscope("record -- ./robot 100").succeeds();
    let samples = collector.report("profile")["samples"].to_string();
    let server = collector.serve("view", "recording.rscope");
    browser.open(&server.url());
    browser.wait_for_state("ready");
    browser.click("#tab-profile");
    wait_until("all samples are shown", || {
        browser.text(".sample-count").replace(',', "") == format!("{samples} samples")
    });

    browser.click(&flame_box("plan"));
    browser.wait_for_text(".flame .above", "serve");
    browser.click(".profile-status [title^='Keep only']");
    browser.wait_for_text(".transform", "Focus plan");
    wait_until("the callers are gone", || !browser.text(".flame").contains("serve"));
    browser.click(".transform button");
    browser.wait_for(&flame_box("serve"));

    browser.click("[aria-label=View] :nth-child(3)");
    browser.type_into(".profile-panel input", "compute");
    wait_until("one function is left", || browser.text(".row-count") == "1 row");
    browser.click(".profile-panel [role=rowgroup] [role=row]");
    browser.wait_for_text("[aria-label=Callers]", "steer");
    browser.click("[aria-label=View] :nth-child(2)");
    browser.wait_for_text(".call-tree .found", "compute");
}

#[test]
fn the_flame_graph_follows_a_live_recording_and_a_dragged_thread() {
    let Some(browser) = Browser::start() else { return };
    let collector = Collector::new();
    let server = collector.serve("live", "--duration 20s -- ./robot 3000");
    browser.open(&server.url());
    browser.wait_for("#tab-profile");
    browser.click("#tab-profile");
    browser.wait_for(&flame_box("plan"));

    browser.press(&format!("f\\control-loop{}", fantoccini::key::Key::Escape));
    wait_until("one thread is left", || !browser.text(".labels").contains("logger"));
    let script =
        "return document.querySelector('.label:not(.group)').getBoundingClientRect().top + 8";
    let y = browser.script(script, &[]).as_f64().unwrap();
    browser.drag((240.0, y), (1005.0, y));
    wait_until("only its stacks are shown", || {
        let flame = browser.text(".flame");
        flame.contains("steer") && !flame.contains("plan")
    });
}
