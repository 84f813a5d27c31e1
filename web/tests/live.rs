//! Watching a collector.

use std::io::{self, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use fantoccini::key::Key;

use crate::browser::{Browser, RUNNING};
use crate::collector::Collector;
use crate::process::{Running, wait_until};
use ringscope_harness::has_privilege;

/// A link to a collector that can be cut.
struct Link {
    address: String,
    /// The open connections, or `None` while the link is cut.
    streams: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Link {
    fn to(collector: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let link = Self {
            address: listener.local_addr().unwrap().to_string(),
            streams: Arc::new(Mutex::new(Some(Vec::new()))),
        };
        let streams = link.streams.clone();
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let mut streams = streams.lock().unwrap();
                let (Some(streams), Ok(far)) = (streams.as_mut(), TcpStream::connect(&collector))
                else {
                    continue;
                };
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    thread::spawn(move || io::copy(&mut from, &mut to));
                }
                streams.extend([near, far]);
            }
        });
        link
    }

    fn cut(&self) {
        let streams = self.streams.lock().unwrap().take();
        streams.into_iter().flatten().for_each(|stream| _ = stream.shutdown(Shutdown::Both));
    }

    fn restore(&self) {
        *self.streams.lock().unwrap() = Some(Vec::new());
    }
}

/// Records a command that runs the robot once for each line on its input.
pub fn start_live(collector: &Collector) -> Running {
    std::fs::write(
        collector.path("runs.sh"),
        "while read cycles; do ./robot $cycles; echo done $cycles; done",
    )
    .unwrap();
    collector.serve("live", "-- sh runs.sh")
}

pub fn run_robot(live: &mut Running, cycles: u32) {
    writeln!(live.child.stdin.as_mut().unwrap(), "{cycles}").unwrap();
    live.stdout_line(&format!("done {cycles}"));
}

#[test]
fn a_live_view_grows_and_one_that_joins_late_sees_everything() {
    let Some(browser) = Browser::start() else { return };
    let collector = Collector::new();
    let mut live = start_live(&collector);
    browser.open(&live.url());
    browser.wait_for_state("live");
    browser.wait_for_text(".status", "lag");
    browser.wait_for(".status [aria-pressed=true]");

    browser.filter_tracks("control-loop");
    let before = browser.events();
    run_robot(&mut live, 40);
    browser.wait_for_text(".labels", "control-loop");
    assert!(browser.events() > before);
    browser.press("a");
    browser.wait_for(".status [aria-pressed=false]");
    browser.press("f");
    wait_until("threads are painted", || browser.pixels(RUNNING) > 0);

    // The robot has ended, so only what was recorded earlier can name its threads.
    browser.open("about:blank");
    browser.open(&live.url());
    browser.wait_for_state("live");
    browser.filter_tracks("control-loop");
    browser.wait_for_text(".labels", "control-loop");
    drop(live.child.stdin.take());
    browser.wait_for_state("ready");
    assert_eq!(browser.events(), collector.events("recording.rscope"));
    wait_until("threads are painted", || browser.pixels(RUNNING) > 0);
}

#[test]
fn a_view_left_following_drops_its_past_and_can_get_it_back() {
    let Some(browser) = Browser::start().filter(|_| has_privilege()) else { return };
    let collector = Collector::new();
    let storms = "while read _; do dd if=/dev/zero of=/dev/null bs=1 count=10000; echo done; done";
    std::fs::write(collector.path("storms.sh"), storms).unwrap();
    let mut live = collector.serve("live", "-e raw_syscalls:* -- sh storms.sh");
    browser.open(&live.url().replace('#', "?memory=0#"));
    browser.wait_for_state("live");
    wait_until("the past is left out", || {
        writeln!(live.child.stdin.as_mut().unwrap()).unwrap();
        live.stdout_line("done");
        thread::sleep(Duration::from_millis(500));
        browser.text(".status").contains("Past left out")
    });
    drop(live.child.stdin.take());
    browser.wait_for_state("ready");
    let all = collector.events("recording.rscope");
    browser.click(".status button.chip[title]");
    wait_until("all is read", || {
        !browser.text(".status").contains("Past left out") && browser.events() == all
    });
}

#[test]
fn a_dropped_connection_resumes_with_no_event_missing_or_doubled() {
    let Some(browser) = Browser::start() else { return };
    let collector = Collector::new();
    let (elsewhere, mut live) = (collector.serve("view", ""), start_live(&collector));
    let address = live.url().split('/').nth(2).unwrap().to_owned();
    let link = Link::to(address.clone());
    browser.open(&elsewhere.url());
    browser.type_into(
        ".connect input",
        &format!("{}{}", live.url().replace(&address, &link.address), Key::Enter),
    );
    browser.wait_for_text(".chip", "Live");

    for cycles in [10, 11] {
        link.cut();
        browser.wait_for_text(".chip", "Reconnecting");
        run_robot(&mut live, cycles);
        link.restore();
        browser.wait_for_text(".chip", "Live");
    }
    drop(live.child.stdin.take());
    browser.wait_for_state("ready");
    assert_eq!(browser.events(), collector.events("recording.rscope"));
    assert!(!browser.text(".status").contains("Incomplete"));
}
