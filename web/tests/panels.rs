//! What panels and dialogs say, and what they remember.

use fantoccini::key::Key;
use serde_json::json;

use crate::browser::Browser;
use crate::collector::Collector;
use crate::process::wait_until;

#[test]
fn panels_keep_their_place_and_act_on_all_that_they_name() {
    let Some(browser) = Browser::start() else { return };
    let collector = Collector::new();
    collector.example();
    let server = collector.serve("view", "example.rscope");
    browser.open(&server.url());
    browser.wait_for_state("ready");

    // Findings, and the events that were asked for, outlast a look elsewhere.
    browser.click(".finding:nth-of-type(2)");
    browser.wait_for(".finding:nth-of-type(2)[aria-pressed=true]");
    let sentence = browser.text(".sentence");
    browser.click("#tab-events");
    browser.type_into(".events-panel input", "sched:sched_");
    browser.click("#tab-findings");
    browser.wait_for_text(".sentence", &sentence);
    browser.type_into("[aria-label=Deadlines]", &format!("map<int, int>::at=2ms{}", Key::Enter));
    browser.wait_for_text(".findings-panel .toolbar .error", "map<int, int>::at");
    browser.click("#tab-events");
    assert_eq!(browser.value(".events-panel input"), "sched:sched_");

    // A list that is cut is sorted and copied whole.
    browser.wait_for_text(".row-count", "First 1,000 rows");
    let events = &collector.report("summary example.rscope")["events"];
    let scheduling =
        events.as_object().unwrap().iter().filter(|(name, _)| name.starts_with("sched:sched_"));
    let count: u64 = scheduling.map(|(_, count)| count.as_u64().unwrap()).sum();
    browser.click(".events-panel [role=columnheader] button");
    let csv = browser.copy(".copy");
    let times: Vec<u64> =
        csv.lines().skip(1).map(|line| line.split(',').next().unwrap().parse().unwrap()).collect();
    assert!(
        times.len() as u64 == count && times.is_sorted_by(|a, b| a >= b),
        "{} of {count}",
        times.len()
    );

    // The highlight stays with its thread when the rows are sorted, or replaced.
    browser.click("#tab-totals");
    browser.click(".totals-panel [role=rowgroup] [role=row]");
    browser.wait_for(".picked");
    let picked = || browser.text(".picked > :nth-child(2)");
    let tid = picked();
    browser.click(".totals-panel [role=columnheader]:nth-child(4) button");
    browser.press("v");
    browser.wait_for_text(".totals-panel .scope", "on 1 track");
    wait_until("one row is left, and picked", || {
        browser.text(".row-count") == "1 row" && picked() == tid
    });

    // The dialog writes the tracks that it names, and Escape closes it and no more.
    browser.click("button.export");
    browser.wait_for_text("dialog [aria-pressed=true]", "on 1 track");
    let trace: serde_json::Value = serde_json::from_slice(&browser.download("chrome")).unwrap();
    let threads =
        trace["traceEvents"].as_array().unwrap().iter().filter(|it| it["name"] == "thread_name");
    assert_eq!(threads.map(|it| it["tid"].to_string()).collect::<Vec<_>>(), [tid]);
    browser.script("document.activeElement.blur()", &[]);
    browser.press(&Key::Escape.to_string());
    wait_until("the dialog is closed", || !browser.has("dialog"));
    assert!(browser.text(".totals-panel .scope").contains("on 1 track"));

    // A baseline that is cut short is no baseline.
    let bytes = std::fs::read(collector.path("example.rscope")).unwrap();
    let cut = collector.write("cut.rscope", &bytes[..bytes.len() - 7]);
    browser.click("#tab-compare");
    browser.type_into(".compare-panel input", cut.to_str().unwrap());
    browser.wait_for_text(".obstacles", "cut.rscope lacks data");

    // Folded stacks open on their flame graph, and cycles weigh more than their samples' number.
    browser.upload(&[collector.write("stacks.folded", "main;parse 3\nmain;draw 1\n")]);
    browser.wait_for_text(".flame .whole", "All: 4 samples");
    let cycles = include_str!("../../viewer/engine/tests/fixtures/cases/period.perf.txt");
    browser.upload(&[collector.write("cycles.txt", cycles)]);
    browser.wait_for(".flame [title^=solve]");
    let width = || {
        browser
            .script(
                "return parseFloat(document.querySelector('.flame [title^=solve]').style.width)",
                &[],
            )
            .as_f64()
            .unwrap()
    };
    assert!(width() > 99.0);
    browser.click("[aria-label=Weight] :first-child");
    wait_until("samples are counted", || width() < 70.0);

    // Every column of counters and timers fits a laptop's screen.
    let total = |event: &str| json!({"event": event, "sid": "x-P00001234", "category": "a-long-category", "name": "a_long_name_of_a_total", "count": 1234567, "intervals": 9, "t_total": 0.5, "t_min": 0.01, "t_max": 0.2, "thread": "main"});
    let log =
        ["th_counter", "counter", "th_timer", "timer"].map(|event| format!("{}\n", total(event)));
    browser.upload(&[collector.write("totals.json", log.concat())]);
    browser.click("#tab-counters");
    browser.wait_for(".counters-panel aside");
    let overflow = "document.querySelector('.app').style.width = '1280px';
        const { scrollWidth, clientWidth } = document.querySelector('.counters-panel .scroller');
        return scrollWidth - clientWidth";
    assert_eq!(browser.script(overflow, &[]), 0);
}
