//! axe-core's verdict on every view, in both themes, with the start page's example.

use std::fs;

use fantoccini::key::Key;

use crate::browser::Browser;
use crate::collector::{Collector, profile_dir};
use ringscope_harness::unmet;

#[test]
fn axe_finds_no_serious_fault() {
    let Ok(axe) = fs::read_to_string(profile_dir().join("../npm/node_modules/axe-core/axe.min.js"))
    else {
        unmet("axe-core, which `cargo xtask test axe` installs");
        return;
    };
    let Some(browser) = Browser::start() else { return };
    let collector = Collector::new();
    let server = collector.serve("view", "");
    browser.open(&server.url());
    browser.wait_for_state("empty");
    browser.script(&axe, &[]);
    let check = |view: &str| {
        let script = "
            const faults = [];
            for (const theme of ['dark', 'light']) {
                document.documentElement.dataset.theme = theme;
                const { violations } = await axe.run({ resultTypes: ['violations'], preload: false });
                const serious = violations.filter(({ impact }) => ['serious', 'critical'].includes(impact));
                faults.push(...serious.map(({ id, nodes }) => `${theme}: ${id}: ${nodes[0].html}`));
            }
            return faults";
        assert_eq!(browser.script(script, &[]), serde_json::json!([]), "in {view}");
    };
    browser.wait_for(".start");
    check("the start page");

    browser.click(".drop .actions button:last-child");
    browser.wait_for_state("ready");
    browser.press(&format!("{}{}{}m", Key::Home, Key::Down, Key::Right));
    browser.wait_for("#tab-marks");
    browser.wait_for(".details-panel h2");
    let tabs = browser.script(
        "return [...document.querySelectorAll('.drawer-bar [role=tab]')].map(tab => tab.id)",
        &[],
    );
    for tab in tabs.as_array().unwrap().iter().filter_map(|tab| tab.as_str()) {
        browser.click(&format!("#{tab}"));
        browser.wait_for(&format!("[aria-labelledby={tab}] > *"));
        check(tab);
    }
    browser.press("?");
    browser.wait_for_text("dialog[open]", "Zoom in");
    check("the help");
}
