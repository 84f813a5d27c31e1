//! The source view, and names that only the collector's machine has.

use crate::browser::Browser;
use crate::collector::Collector;
use crate::process::Run;

const SOURCE: &str = "// <b>Not bold</b>
volatile long sink;
__attribute__((noinline)) static void hot(void) {
    for (long n = 0; n < 300000000; n++) sink = n;
}
int main(void) {
    hot();
    return 0;
}
";

#[test]
fn a_stripped_recording_shows_its_lines_from_symfs_and_an_offered_folder() {
    let Some(browser) = Browser::start() else { return };
    let collector = Collector::new();
    for (dir, text) in [("project/src", SOURCE), ("project/tests", "another file\n")] {
        std::fs::create_dir_all(collector.path(dir)).unwrap();
        std::fs::write(collector.path(dir).join("hot.c"), text).unwrap();
    }
    let build =
        "mkdir kept; cc -O1 -g -Wl,--build-id -o kept/hot project/src/hot.c; strip -o hot kept/hot";
    collector.command("sh").args(["-ec", build]).succeeds();
    collector.ringscope("record -e cpu-clock -F 999 -- ./hot").succeeds();
    let server = collector.serve("view", "--symfs kept recording.rscope");
    browser.open(&server.url());
    browser.wait_for_state("ready");
    browser.click("#tab-profile");
    browser.click("[aria-label=View] :nth-child(4)");
    browser.wait_for_text(".profile-panel [role=rowgroup] [role=row]", "hot.c:4");
    browser.click(".profile-panel [role=rowgroup] [role=row]");
    browser.wait_for_text(".source-bar", "Choose the folder");

    browser.type_into(".source input", collector.path("project").to_str().unwrap());
    browser.wait_for_text(".source .picked", "sink = n;");
    assert_eq!(browser.text(".source-bar b"), "project/src/hot.c");
    assert_eq!(browser.text(".source tbody tr:first-child td:last-child"), "// <b>Not bold</b>");
    let share = |line: u32, column: u32| {
        let text =
            browser.text(&format!(".source tbody tr:nth-child({line}) td:nth-child({column})"));
        text.trim_end_matches('%').parse::<f64>().unwrap_or(0.0)
    };
    assert!(share(4, 2) > 50.0, "the loop has its own time");
    assert!(share(7, 1) >= share(4, 1) && share(7, 2) == 0.0, "the call has it as its total");

    browser.click("[aria-label=View] :nth-child(1)");
    browser.click(".flame [title^='main\\a']");
    browser.click(".profile-status [title^='Show its file']");
    browser.wait_for_text(".source .picked", "hot();");
}
