//! Giving a finding to somebody who has no ringscope.

use std::fs;

use fantoccini::key::Key;
use ringscope_harness::has_privilege;

use crate::browser::{Browser, RUNNING};
use crate::collector::{Collector, profile_dir};
use crate::process::{Run, wait_until};

fn open_from_disk(browser: &Browser, collector: &Collector, name: &str) {
    browser.open(&format!("file://{}", collector.path(name).display()));
    browser.wait_for_state("ready");
    assert!(browser.pixels(RUNNING) > 0);
}

/// From the first screen to an exported page, which outlasts its server and exports itself again.
fn hand_over(browser: &Browser) {
    let collector = Collector::new();
    collector.example();
    let worst = &collector.report("late example.rscope")["incidents"][0];
    let [text, name, cause] = [&worst["text"], &worst["name"], &worst["causes"][0]["text"]]
        .map(|it| it.as_str().unwrap());
    let server = collector.serve("view", "");
    browser.open(&server.url());
    browser.click(".drop .actions button:last-child");
    browser.wait_for_state("ready");
    drop(server);
    let holder = format!("{}", worst["causes"][0]["holder"]["tid"]);
    let shows_the_finding = || {
        for step in worst["causes"][0]["steps"].as_array().unwrap() {
            browser.wait_for_text(".chain", step["text"].as_str().unwrap());
        }
        browser.wait_for_text(".label.pinned", name);
        browser.wait_for_text(".label.pinned", &holder);
    };
    shows_the_finding();
    let ticket = browser.copy(".handover [name=copy]");
    assert!(ticket.starts_with(text) && ticket.contains(cause), "{ticket}");

    browser.press("m");
    browser.click("#tab-marks");
    browser.type_into(".marks-panel input", "</script> from 192.0.2.7");
    browser.click("#tab-findings");
    browser.click(".handover [name=export]");
    browser.click("dialog [name=redact]");
    browser.type_into("[aria-label='Other programs to keep']", "postgres");
    collector.write("finding.html", browser.download("html"));
    browser.wait_for_text("dialog .outcome", "Kept the names of the recorded tasks");
    browser.wait_for_text("dialog .outcome", "</script> from address-");
    open_from_disk(browser, &collector, "finding.html");
    browser.wait_for_text(".status .name", "Redacted recording");
    assert!((1..collector.events("example.rscope")).contains(&browser.events()));
    shows_the_finding();
    browser.click("#tab-marks");
    assert!(browser.value(".marks-panel input").starts_with("</script> from address-"));

    let before = browser.text(".corner .span");
    browser.press("w");
    wait_until("it has zoomed", || browser.text(".corner .span") != before);
    browser.click("button.export");
    let span = browser.text(".corner .span");
    collector.write("view.html", browser.download("html"));
    open_from_disk(browser, &collector, "view.html");
    assert_eq!(browser.text(".corner .span"), span);
    browser.wait_for("#tab-marks");

    collector.ringscope("export example.rscope --format html -o whole.html").succeeds();
    open_from_disk(browser, &collector, "whole.html");
    assert_eq!(browser.events(), collector.events("example.rscope"));
    browser.wait_for_text(".sentence", text);
    collector.ringscope("export example.rscope --format html --finding 1 -o one.html").succeeds();
    open_from_disk(browser, &collector, "one.html");
    browser.wait_for_text(".status .name", "example.rscope");
    browser.wait_for_text(".sentence", text);
    shows_the_finding();

    // The rest of the main paths: search, details, a dragged range's totals, and the profile.
    browser.press(&format!("/sched_switch{}", Key::Enter));
    browser.wait_for(".details-panel h2");
    browser.press(&Key::Escape.to_string());
    browser.drag((300.0, 85.0), (900.0, 85.0));
    browser.wait_for_text(".totals-panel .scope", "on all tracks");
    browser.wait_for_text(".totals-panel [role=rowgroup]", name);
    browser.click("#tab-profile");
    browser.wait_for(".flame [data-index]");
}

#[test]
fn a_finding_is_handed_over_in_chromium() {
    Browser::start().iter().for_each(hand_over);
}

#[test]
fn a_finding_is_handed_over_in_firefox() {
    Browser::firefox().iter().for_each(hand_over);
}

#[test]
fn no_redacted_format_holds_a_planted_name() {
    if !has_privilege() {
        return;
    }
    let collector = Collector::new();
    // Another program holds a lock in a home directory, for which the recorded one waits.
    let script = format!(
        "echo zebrahost > /proc/sys/kernel/hostname; mkdir -p home/walter; cp /bin/sh payrolld
        flock home/walter/divorce ./payrolld -c 'touch held; while [ ! -e asked ]; do :; done; sleep 0.2' &
        while [ ! -e held ]; do sleep 0.01; done
        {}/ringscope record --syscalls=flock,openat -o zebrahost.rscope -- sh -c 'git init -q home/walter/taxes; ./robot 20
            ls -d hunter2.py; touch asked; flock home/walter/divorce true' hunter2 || touch asked
        wait",
        profile_dir().display()
    );
    collector.command("unshare").args(["--uts", "sh", "-ec", &script]).succeeds();
    let text_of = |options: &str| {
        let export = |format: &str| {
            let arguments =
                format!("export zebrahost.rscope {options} --format {format} -o {format}");
            collector.ringscope(&arguments).succeeds().stderr
        };
        let said = ["chrome", "folded", "pprof", "parquet", "rscope", "html"].map(export).concat();
        // Whatever is packed is unpacked, and the page's data is read as the page would.
        let read = format!(
            "cat chrome folded; gzip -d < pprof; cat parquet/*; PATH={}:$PATH
            sed -n 's/.*export.rscope\" href=\"[^,]*,\\([^\"]*\\).*/\\1/p' html | base64 -d > paged
            for file in rscope paged; do
                ringscope stream -l $file; for kind in summary waits late; do ringscope report $kind $file --json; done
            done",
            profile_dir().display()
        );
        let text = collector.command("sh").args(["-ec", &read]).succeeds().stdout;
        fs::remove_dir_all(collector.path("parquet")).unwrap();
        (text, said)
    };
    let ((plain, _), (redacted, said)) = (text_of(""), text_of("--redact"));
    for name in ["zebrahost", "walter", "divorce", "taxes", "payrolld", "hunter2"] {
        assert!(plain.contains(name), "{name} was not recorded");
        assert_eq!(redacted.lines().find(|line| line.contains(name)), None, "{name}");
    }
    assert!(redacted.contains("control-loop") && redacted.contains("file lock"));
    assert!(said.contains("Kept the names of the recorded tasks: control-loop"), "{said}");
}
