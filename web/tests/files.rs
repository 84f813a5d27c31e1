//! Opening files.

use std::fs;

use ringscope_model::format;

use crate::browser::{Browser, RUNNING};
use crate::collector::Collector;
use crate::process::{Run, wait_until};
use ringscope_harness::has_privilege;

/// The sizes of the files in the viewer's scratch folder.
const SCRATCH_SIZES: &str = "
    const folder = await (await navigator.storageBuckets.open('ringscope-scratch')).getDirectory();
    const sizes = [];
    for await (const entry of folder.values()) sizes.push(await entry.getFile().then(file => file.size, () => 0));
    return sizes";

#[test]
fn an_uploaded_file_shows_the_numbers_of_the_terminal() {
    let Some(browser) = Browser::start() else { return };
    let collector = Collector::new();
    collector.ringscope("record -- ./robot 60").succeeds();
    let server = collector.serve("view", "");
    browser.open(&server.url());
    browser.wait_for_state("empty");
    assert_eq!(browser.fragment(), "", "the token has left the URL");

    browser.upload(&[collector.path("recording.rscope")]);
    browser.wait_for_state("ready");
    assert_eq!(browser.events(), collector.events("recording.rscope"));
    browser.show_everything();
    browser.filter_tracks("robot");
    wait_until("threads are painted", || browser.pixels(RUNNING) > 100);

    let sched = collector.report("sched recording.rscope --thread control-loop");
    let threads = sched["threads"].as_array().unwrap();
    let running =
        |thread: &serde_json::Value| format::duration(thread["running_ns"].as_i64().unwrap());
    browser.click("#tab-totals");
    browser.wait_for_text(".totals-panel", "control-loop");
    let rows = browser.text(".totals-panel [role=row]");
    let is_shown = |thread| {
        rows.lines().any(|row| row.starts_with("control-loop") && row.contains(&running(thread)))
    };
    assert!(threads.iter().any(is_shown), "{threads:?} in\n{rows}");

    browser.click("#tab-reports");
    for thread in threads {
        browser.wait_for_text(".reports-panel [role=rowgroup]", &running(thread));
    }

    browser.click("#tab-summary");
    let summary = collector.report("summary recording.rscope");
    for (name, count) in summary["events"].as_object().unwrap() {
        browser.wait_for_text(
            ".summary-panel",
            &format!("{name}{}", format::count(count.as_u64().unwrap())),
        );
    }
    browser
        .wait_for_text(".summary-panel", summary["sources"][0]["host"]["kernel"].as_str().unwrap());
}

#[test]
fn the_files_of_a_directory_open_as_one_recording() {
    let Some(browser) = Browser::start() else { return };
    let collector = Collector::new();
    collector.ringscope("record -o readers/ -- ./robot 30").succeeds();
    let server = collector.serve("view", "readers");
    browser.open(&server.url());
    browser.wait_for_state("ready");
    assert_eq!(browser.events(), collector.events("readers"));

    let files = fs::read_dir(collector.path("readers")).unwrap().map(|entry| entry.unwrap().path());
    browser.upload(&files.collect::<Vec<_>>());
    browser.wait_for_state("ready");
    assert_eq!(browser.events(), collector.events("readers"));
}

#[test]
fn what_goes_wrong_is_said_and_the_next_file_still_opens() {
    let Some(browser) = Browser::start() else { return };
    let collector = Collector::new();
    let server = collector.serve("view", "");
    browser.open(&format!("{}0", server.url()));
    browser.wait_for_state("error");
    browser.wait_for_text(".banner", "token");
    browser.wait_for(".start");
    assert_eq!(browser.text(".status"), "", "it no longer connects");

    browser.upload(&[collector.path("robot")]);
    browser.wait_for_text(".banner", "robot is not a recording");
    browser.wait_for_state("error");

    collector.ringscope("record -- ./robot 30").succeeds();
    let bytes = fs::read(collector.path("recording.rscope")).unwrap();
    fs::write(collector.path("cut.rscope"), &bytes[..bytes.len() - 7]).unwrap();
    browser.upload(&[collector.path("cut.rscope")]);
    browser.wait_for_state("ready");
    browser.wait_for_text(".status", "Incomplete");
    assert_eq!(browser.events(), collector.events("cut.rscope"));

    // The next worker gets a message that it cannot decode, and so traps.
    browser.script(
        "const post = Worker.prototype.postMessage;
         Worker.prototype.postMessage = function (message) {
             post.call(this, Array.isArray(message) ? [new Uint8Array([255])] : message);
         }",
        &[],
    );
    browser.upload(&[collector.path("recording.rscope")]);
    browser.wait_for_text(".banner", "has stopped");
    assert_eq!(browser.events(), collector.events("cut.rscope"));
}

#[test]
fn a_recording_over_the_memory_budget_spills_and_leaves_nothing_behind() {
    let Some(browser) = Browser::start().filter(|_| has_privilege()) else { return };
    let collector = Collector::new();
    let storm = "dd if=/dev/zero of=/dev/null bs=1 count=20000";
    collector.ringscope(&format!("record -e raw_syscalls:* -- {storm}")).succeeds();
    let server = collector.serve("view", "");
    browser.open(&server.url().replace('#', "?memory=0#"));
    browser.wait_for_state("empty");
    // A tab that crashed leaves a file that nobody has open.
    browser.script(
        "const folder = await (await navigator.storageBuckets.open('ringscope-scratch')).getDirectory();
         await folder.getFileHandle('ringscope-scratch-crashed', { create: true })",
        &[],
    );

    browser.upload(&[collector.path("recording.rscope")]);
    browser.wait_for_state("ready");
    assert_eq!(browser.events(), collector.events("recording.rscope"));
    browser.click("#tab-totals");
    browser.wait_for_text(".totals-panel", "write20,0");
    let sizes = || browser.script(SCRATCH_SIZES, &[]).as_array().unwrap().clone();
    assert!(sizes().iter().any(|size| size.as_u64().unwrap() > 100_000), "{:?}", sizes());

    wait_until("only the new worker's empty file is left", || {
        browser.script("location.reload()", &[]);
        browser.wait_for_state("empty");
        sizes() == [0]
    });
}
