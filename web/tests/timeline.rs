//! Working in the timeline and its panels.

use fantoccini::key::Key;

use crate::browser::Browser;
use crate::collector::Collector;
use crate::process::{Run, wait_until};
use ringscope_harness::has_privilege;

/// A thread's name of 15 bytes: a formula, an element and a terminal's escape.
const HOSTILE_NAME: &str = "=<img src=x>\x1b[m";

#[test]
fn keys_find_select_pin_and_zoom_and_the_url_brings_it_back() {
    let Some(browser) = Browser::start() else { return };
    let collector = Collector::new();
    collector.ringscope("record -- ./robot 60").succeeds();
    let server = collector.serve("view", "recording.rscope");
    browser.open(&server.url());
    browser.wait_for_state("ready");

    browser.show_everything();
    browser.press(&format!("/control-loop{}", Key::Enter));
    browser.wait_for_text(".label.focused", "control-loop");
    browser.press(&format!("{}p{}", Key::Escape, Key::Right));
    browser.wait_for_text(".label.pinned", "control-loop");
    browser.wait_for_text(".details-panel", "control-loop");

    let view = || {
        browser
            .fragment()
            .split(['#', '&'])
            .find(|pair| pair.starts_with("view="))
            .map(str::to_owned)
    };
    browser.press("wm");
    wait_until("the zoom is in the URL", || {
        view().is_some() && browser.fragment().contains("mark=")
    });
    let (first, span) = (view(), browser.text(".corner .span"));
    browser.press("w");
    wait_until("the next zoom is in the URL", || view() != first);
    wait_until("Back returns to the first zoom", || {
        if view() != first {
            browser.script(
                "history.back(); await new Promise(done => addEventListener('popstate', done))",
                &[],
            );
        }
        browser.text(".corner .span") == span
    });

    browser.script("window.old = true; location.reload()", &[]);
    wait_until("the page is new", || browser.script("return !window.old", &[]) == true);
    browser.wait_for_state("ready");
    assert_eq!(browser.text(".corner .span"), span);
    browser.wait_for_text(".label.pinned", "control-loop");
    browser.wait_for("#tab-marks");
}

#[test]
fn a_dragged_range_gives_totals_in_which_names_stay_text() {
    let Some(browser) = Browser::start() else { return };
    let collector = Collector::new();
    collector.ringscope("record -- ./robot 60").arg(HOSTILE_NAME).succeeds();
    let server = collector.serve("view", "recording.rscope");
    browser.open(&server.url());
    browser.wait_for_state("ready");
    browser.show_everything();
    browser.press(&format!("\\img src{}", Key::Escape));
    wait_until("one thread is left", || !browser.text(".labels").contains("control-loop"));
    browser.wait_for_text(".labels", HOSTILE_NAME);
    assert_eq!(
        browser.script("return document.querySelector('#track-filter').value", &[]),
        "img src"
    );

    let script =
        "return document.querySelector('.label:not(.group)').getBoundingClientRect().top + 8";
    let y = browser.script(script, &[]).as_f64().unwrap();
    browser.click("#tab-totals");
    browser.drag((240.0, y), (1005.0, y));
    browser.wait_for_text(".totals-panel .scope", "on 1 track");
    wait_until("the table has one row", || browser.text(".row-count") == "1 row");
    browser.wait_for_text(".totals-panel [role=cell]", HOSTILE_NAME);
    assert_eq!(browser.script("return document.querySelectorAll('main img').length", &[]), 0);

    let csv = browser.copy(".copy");
    assert!(csv.contains("\n\"'=<img src=x>\\u{1b}[m\","), "{csv}");

    let bottom = || {
        let script =
            "return document.querySelector('.label:not(.group)').getBoundingClientRect().bottom";
        browser.script(script, &[]).as_f64().unwrap()
    };
    let before = bottom();
    browser.drag((100.0, before - 2.0), (100.0, before + 38.0));
    wait_until("the track is taller", || bottom() == before + 40.0);
}

#[test]
fn a_tracepoints_events_are_searched_by_field_and_plotted() {
    let Some(browser) = Browser::start().filter(|_| has_privilege()) else { return };
    let collector = Collector::new();
    let writes = "dd if=/dev/zero of=/dev/null bs=4321 count=7";
    collector
        .ringscope(&format!("record -e kmem:kmalloc,raw_syscalls:sys_exit -- {writes}"))
        .succeeds();
    let server = collector.serve("view", "recording.rscope");
    browser.open(&server.url());
    browser.wait_for_state("ready");

    browser.click("#tab-events");
    browser.type_into(".events-panel input", "sys_exit ret=4321");
    wait_until("the reads and the writes are listed", || browser.text(".row-count") == "14 rows");
    browser.click(".events-panel [role=rowgroup] [role=row]");
    browser.type_into(".events-panel select", "ret");
    browser.wait_for_text(".label.pinned", "raw_syscalls:sys_exit ret");
    let accent = [0x28, 0x60, 0xd8];
    wait_until("the curve is painted", || browser.pixels(accent) > 100);

    browser.connect_to(&server.url(), "[type=submit]");
    browser.wait_for_state("ready");
    browser.wait_for_text(".label.pinned", "raw_syscalls:sys_exit ret");
}

#[test]
fn a_pinch_zooms_on_a_screen_and_on_a_touchpad() {
    let Some(browser) = Browser::start() else { return };
    let collector = Collector::new();
    collector.example();
    let server = collector.serve("view", "example.rscope");
    browser.open(&server.url());
    browser.wait_for_state("ready");
    let span_ns = || {
        let view = browser.address("view").pop().unwrap_or("0_0".into());
        let (start, end) = view.split_once('_').unwrap();
        end.parse::<f64>().unwrap() - start.parse::<f64>().unwrap()
    };
    wait_until("the first view is in the URL", || span_ns() > 0.0);
    let first_ns = span_ns();
    let has_zoomed = |factor: f64| (first_ns / span_ns() / factor - 1.0).abs() < 0.02;
    browser.pinch((600.0, 300.0), 50.0, 200.0);
    wait_until("it is four times as close", || has_zoomed(4.0));
    assert_eq!(browser.address("range"), [""; 0]);
    let touchpad = "for (const _ of [1, 2]) document.querySelector('canvas').dispatchEvent(
        new WheelEvent('wheel', { deltaY: 35, ctrlKey: true, clientX: 600, bubbles: true }))";
    browser.script(touchpad, &[]);
    wait_until("it is half as close again", || has_zoomed(2.0));
}
