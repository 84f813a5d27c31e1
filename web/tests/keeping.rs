//! Nothing that the user has made or received is lost.

use std::fs;

use fantoccini::key::Key;
use ringscope_harness::has_privilege;

use crate::browser::Browser;
use crate::collector::{Collector, profile_dir};
use crate::live::run_robot;
use crate::process::{Run, wait_until};

/// Zooms, pins a track and sets a mark. Returns what the page then shows of that.
fn do_some_work(browser: &Browser) -> [String; 3] {
    browser.show_everything();
    browser.press(&format!("/control-loop{}", Key::Enter));
    browser.wait_for_text(".label.focused", "control-loop");
    browser.press(&format!("{}paww", Key::Escape));
    browser.press("m");
    wait_until("the mark is in the URL", || !browser.address("mark").is_empty());
    work(browser)
}

fn work(browser: &Browser) -> [String; 3] {
    browser.wait_for(".label.pinned");
    [
        browser.text(".corner .span"),
        browser.text(".label.pinned .name"),
        browser.address("mark").concat(),
    ]
}

#[test]
fn files_of_one_name_are_told_apart_and_moved_without_loss() {
    let Some(browser) = Browser::start() else { return };
    let collector = Collector::new();
    for name in ["a", "b"] {
        collector.write(&format!("{name}/notes.txt"), "Ask about the logger.\n");
        collector.ringscope(&format!("record -o {name}/run.rscope -- ./robot 30")).succeeds();
    }
    let server = collector.serve("view", "a b/run.rscope --offset b/run.rscope=-1.5ms");
    browser.open(&server.url());
    browser.wait_for_state("ready");
    assert_eq!(browser.events(), collector.events("a/run.rscope b/run.rscope"));
    browser.wait_for_text(".status .chip", "1 file skipped");
    browser.wait_for_text(".labels", "in run.rscope on ");
    let before = do_some_work(&browser);

    browser.click("#tab-files");
    let [first, second] = ["run.rscope", "run.rscope (2)"]
        .map(|name| format!("[aria-label='Move {name} by milliseconds']"));
    assert_eq!([browser.value(&first), browser.value(&second)], ["0", "-1.5"]);
    let size = browser.text(".status .size");
    browser.type_into(
        &second,
        &format!("{}60000{}", Key::Backspace.to_string().repeat(4), Key::Enter),
    );
    wait_until("the timeline is longer", || browser.text(".status .size") != size);
    browser.wait_for_state("ready");
    assert_eq!([browser.value(&first), browser.value(&second)], ["0", "60000"]);
    assert_eq!(work(&browser), before);
}

#[test]
fn a_collector_is_added_with_its_clock_corrected_and_outlived() {
    let Some(browser) = Browser::start().filter(|_| has_privilege()) else { return };
    let collector = Collector::new();
    collector.write("runs.sh", "while read cycles; do ./robot $cycles; echo done $cycles; done");
    let mut here = collector.serve("live", "-e cpu-clock -- sh runs.sh");
    // Another machine of the same name, whose wall clock is an hour ahead.
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fast_clock.c");
    collector.command("cc").args(["-shared", "-fPIC", "-o", "fast_clock.so", source]).succeeds();
    let script = format!(
        "echo another-boot > boot; mount --bind boot /proc/sys/kernel/random/boot_id
        LD_PRELOAD=./fast_clock.so exec {}/ringscope live --no-open --listen 127.0.0.1:0 -e cpu-clock -o there -- sh runs.sh",
        profile_dir().display()
    );
    let mut there = collector.command("unshare");
    let mut there =
        there.args(["--mount", "sh", "-ec", &script]).stdin(std::process::Stdio::piped()).start();
    run_robot(&mut here, 20);
    browser.open(&here.url());
    browser.wait_for_state("live");
    browser.filter_tracks("control-loop");
    browser.wait_for_text(".labels", "control-loop");
    let before = do_some_work(&browser);

    browser.connect_to(&format!("{}0", there.url()), "[name=add]");
    browser.wait_for_text(".banner", "token");
    assert_eq!(work(&browser), before);
    browser.connect_to(&there.url(), "[name=add]");
    browser.wait_for_text(".status .name", "and 1 more");
    assert_eq!(work(&browser)[..2], before[..2]);
    browser.click("#tab-marks");
    browser.wait_for(".marks-panel input");
    browser.click("#tab-collectors");
    browser.wait_for_text(".clock", "ahead of");
    let seconds = |text: &str| {
        text.split(" s ").next().unwrap().rsplit(' ').next().unwrap().parse::<f64>().unwrap()
    };
    assert!((seconds(&browser.text(".clock")) - 3600.0).abs() < 60.0);
    run_robot(&mut there, 20);
    let written = collector.events("there") + collector.events("recording.rscope");
    wait_until("both are shown", || browser.events() >= written);
    browser.wait_for_text(".status .size", " s ");
    assert!(seconds(&browser.text(".status .size")) < 1800.0, "the hour is not on the timeline");

    // One ends, and the other is killed.
    drop(there.child.stdin.take());
    browser.wait_for_text(".collectors section:nth-child(2) .chip", "Ended");
    browser.wait_for_text(".collectors section:nth-child(1) .chip", "Recording");
    drop((there, here));
    browser.wait_for_text(".collectors section:nth-child(1) .chip", "No answer");
    browser.wait_for_text(".status", "Incomplete");
    let received = browser.events();
    browser.click("[name=oldest]");
    browser.wait_for_text(".banner", "does not answer");
    browser.click(".banner button");
    browser.click("[name=remove]");
    browser.wait_for_state("ready");
    assert!(browser.events() >= received && received > collector.events("there"));
    browser.click("button.export");
    fs::write(collector.path("saved.rscope"), browser.download("rscope")).unwrap();
    assert_eq!(collector.events("saved.rscope"), browser.events());
    browser.press(&Key::Escape.to_string());
    browser.upload(&[collector.example()]);
    wait_until("a file opens without any server", || {
        browser.events() == collector.events("example.rscope")
    });
}
