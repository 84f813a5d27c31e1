//! Collectors on other machines: over a real link, with TLS, under control, and several at once.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use std::thread;

use fantoccini::key::Key;
use rustix::thread::move_into_link_name_space;
use serde_json::json;

use crate::browser::{Browser, RUNNING};
use crate::collector::{Collector, profile_dir};
use crate::process::{Run, Running, wait_until};
use ringscope_harness::{has_privilege, has_program};

/// In a range that is set aside for examples, and only ever within the test's own namespaces.
const ROBOT_ADDRESS: &str = "192.0.2.1";
/// The arguments of `live` for a command that runs the robot once for each line on its input.
const RUNS: &str = "-- sh runs.sh";

fn collector_with_runs() -> Collector {
    let collector = Collector::new();
    let script = "while read cycles; do ./robot $cycles; echo done $cycles; done";
    fs::write(collector.path("runs.sh"), script).unwrap();
    collector
}

fn run_robot(live: &mut Running, cycles: u32) {
    writeln!(live.child.stdin.as_mut().unwrap(), "{cycles}").unwrap();
    live.stdout_line(&format!("done {cycles}"));
}

fn shell(script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    shell
}

/// A network namespace that lasts as long as the process that holds it.
struct Network(Running);

impl Network {
    fn new() -> Self {
        let holder =
            shell("exec unshare --net sh -ec 'ip link set lo up; echo ready; exec cat'").start();
        holder.stdout_line("ready");
        Self(holder)
    }

    fn pid(&self) -> u32 {
        self.0.child.id()
    }

    fn ip(&self, arguments: &str) {
        shell(&format!("nsenter --net --target {} ip {arguments}", self.pid())).succeeds();
    }

    /// Moves this thread there, and so all that it starts from now on.
    fn enter(&self) {
        let namespace = File::open(format!("/proc/{}/ns/net", self.pid())).unwrap();
        move_into_link_name_space(namespace.as_fd(), None).unwrap();
    }
}

#[test]
fn a_link_between_two_network_namespaces_is_cut_and_restored() {
    if !(has_privilege() && has_program("ip")) {
        return;
    }
    let (robot, laptop, collector) = (Network::new(), Network::new(), collector_with_runs());
    robot.ip(&format!("link add wire type veth peer name wire netns {}", laptop.pid()));
    for (network, address) in [(&robot, ROBOT_ADDRESS), (&laptop, "192.0.2.2")] {
        // Chromium abandons a page when an address appears, as IPv6's would a little later.
        network.ip("link set wire addrgenmode none");
        network.ip(&format!("address add {address}/24 dev wire"));
        network.ip("link set wire up");
    }
    let watch = move || {
        robot.enter();
        let mut live =
            collector.ringscope(&format!("live --no-open --listen {ROBOT_ADDRESS}:7464 {RUNS}"));
        let mut live = live.stdin(Stdio::piped()).start();
        live.stderr_line("ssh -L 7464:127.0.0.1:7464");
        laptop.enter();
        let Some(browser) = Browser::start_for(ROBOT_ADDRESS) else { return };
        browser.open(&live.url());
        browser.wait_for_text(".chip", "Live");
        run_robot(&mut live, 10);

        robot.ip("link set wire down");
        run_robot(&mut live, 11);
        browser.wait_for_text(".chip", "Reconnecting");
        let while_cut = browser.events();
        robot.ip("link set wire up");
        browser.wait_for_text(".chip", "Live");
        drop(live.child.stdin.take());
        browser.wait_for_state("ready");
        assert!(browser.events() > while_cut);
        assert_eq!(browser.events(), collector.events("recording.rscope"));
        assert!(!browser.text(".status").contains("Incomplete"));
    };
    thread::spawn(watch).join().unwrap();
}

#[test]
fn a_viewer_starts_at_the_present_and_can_still_load_all() {
    let Some(browser) = Browser::start() else { return };
    let collector = collector_with_runs();
    let mut live = collector.serve("live", &format!("-z 0 {RUNS}"));
    run_robot(&mut live, 10);
    let checkpoint = *b"\x89RSCOPE\n\x01\x00\x03\x00";
    let checkpoints = || {
        let file = fs::read(collector.path("recording.rscope")).unwrap();
        file.windows(checkpoint.len()).filter(|bytes| *bytes == checkpoint).count()
    };
    let before = checkpoints();
    // A quiet recording gets few checkpoints, so the robot keeps it busy.
    let mut cycles = 200;
    wait_until("there is a newer checkpoint", || {
        cycles += 1;
        run_robot(&mut live, cycles);
        checkpoints() > before
    });

    browser.open(&live.url().replace("/#", "/?from=now#"));
    browser.wait_for_state("live");
    run_robot(&mut live, 11);
    drop(live.child.stdin.take());
    browser.wait_for_state("ready");
    let all = collector.events("recording.rscope");
    assert!((1..all).contains(&browser.events()), "{} of {all}", browser.events());
    assert!(!browser.text(".status").contains("Incomplete"));

    browser.click("#tab-collectors");
    browser.wait_for_text(".collectors-panel", "--allow-control");
    browser.click("[name=oldest]");
    wait_until("all is loaded", || browser.events() == all);
}

#[test]
fn over_tls_a_browser_picks_a_process_and_events_marks_and_stops() {
    let Some(browser) = Browser::start().filter(|_| has_program("openssl")) else { return };
    let collector = Collector::new();
    let certify = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=robot -keyout key -out cert";
    shell(certify).current_dir(collector.path("")).succeeds();
    let (first, busy) = (shell("exec cat").start(), shell("while :; do sleep 0.01; done").start());
    let options = format!("--tls-cert cert --tls-key key --allow-control -p {}", first.child.id());
    let live = collector.serve("live", &options);
    assert!(live.url().starts_with("https://"));
    browser.open(&live.url());
    browser.click("#tab-collectors");
    browser.click(&format!("[name=process] [value='{}']", busy.child.id()));
    browser.type_into("[name=events]", "page-faults");
    browser.click("[name=start]");
    wait_until("the page shows the new recording", || {
        let name = browser.text(".status .name");
        let summary = collector.ringscope(&format!("report summary --json {name}")).run();
        name.ends_with(".rscope") && summary.stdout.contains("page-faults")
    });
    wait_until("it has events", || browser.events() > 0);
    browser.wait_for_state("live");
    wait_until("the picks are still there", || {
        browser.value("[name=process]") == busy.child.id().to_string()
    });
    assert_eq!(browser.value("[name=events]"), "page-faults");
    browser.type_into("[name=mark]", &format!("door opened{}", Key::Enter));
    browser.wait_for_text(".outcome", "Marked");
    browser.click("[name=stop]");
    browser.wait_for_state("ready");
    browser.wait_for_text("[name=start]", "Start");

    let name = browser.text(".status .name");
    assert_eq!(browser.events(), collector.events(&name));
    assert!(
        collector.ringscope(&format!("stream -l {name}")).succeeds().stdout.contains("door opened")
    );
}

#[test]
fn two_machines_grow_on_one_timeline_with_the_offset_of_their_clocks() {
    let Some(browser) = Browser::start().filter(|_| has_privilege()) else { return };
    let collector = collector_with_runs();
    let mut here = collector.serve("live", &format!("-o here {RUNS}"));
    // To ringscope, another machine is another host name and boot id.
    let script = format!(
        "echo another-boot > boot; mount --bind boot /proc/sys/kernel/random/boot_id
        echo rover > /proc/sys/kernel/hostname
        exec {}/ringscope live --no-open --listen 127.0.0.1:0 -o there {RUNS}",
        profile_dir().display()
    );
    fs::write(collector.path("there.sh"), script).unwrap();
    let mut there = shell("exec unshare --mount --uts sh -e there.sh");
    let mut there = there.current_dir(collector.path("")).env_remove("SUDO_UID").start();

    browser.open(&here.url());
    browser.wait_for("#tab-collectors");
    browser.connect_to(&there.url(), "[name=add]");
    browser.wait_for_text(".status .name", "and 1 more");
    browser.click("#tab-collectors");
    browser.wait_for_text(".collectors-panel h3", "rover");
    browser.wait_for_text(".collectors-panel .clock", "±");

    // Each is read while the other is still open.
    for (live, file) in [(&mut there, "there"), (&mut here, "here")] {
        run_robot(live, 10);
        let written = collector.events(file);
        wait_until("its events are shown", || browser.events() >= written);
    }
    let written = collector.events("here") + collector.events("there");
    wait_until("both are shown", || browser.events() >= written);
    browser.filter_tracks("rover");
    browser.wait_for_text(".labels", "control-loop");
    drop((here.child.stdin.take(), there.child.stdin.take()));
    browser.wait_for_state("ready");
    assert_eq!(browser.events(), collector.events("here") + collector.events("there"));

    let notes = collector.report("summary here there")["diagnostics"].to_string();
    assert!(notes.contains("rover is placed beside"), "{notes}");
}

#[test]
fn the_static_viewer_works_below_a_path_of_any_web_server() {
    let Some(browser) = Browser::start().filter(|_| has_program("python3")) else { return };
    let collector = collector_with_runs();
    collector.ringscope("extras site/tools").succeeds();
    let mut site = shell("exec python3 -u -m http.server --bind 127.0.0.1 0");
    let site = site.current_dir(collector.path("site")).start();
    let root = site.stdout_line("http://").split(['(', ')']).nth(1).unwrap().to_owned();
    browser.open(&format!("{root}tools/viewer/"));
    browser.click(".drop .actions button:last-child");
    browser.wait_for_state("ready");
    assert!(browser.pixels(RUNNING) > 0);

    let live = collector.serve("live", RUNS);
    browser.click(".top-bar > button:nth-of-type(2)");
    browser.type_into("dialog .connect input", &format!("{}{}", live.url(), Key::Enter));
    browser.wait_for_state("live");
}

#[test]
fn upload_and_live_work_in_firefox() {
    let Some(browser) = Browser::firefox() else { return };
    let collector = collector_with_runs();
    let mut live = collector.serve("live", RUNS);
    browser.open(&live.url());
    browser.wait_for_state("live");
    run_robot(&mut live, 40);
    drop(live.child.stdin.take());
    browser.wait_for_state("ready");
    assert_eq!(browser.events(), collector.events("recording.rscope"));
    browser.wait_for("#tab-collectors");

    collector.ringscope("record -o other.rscope -- ./robot 60").succeeds();
    browser.upload(&[collector.path("other.rscope")]);
    browser.wait_for_text(".status .name", "other.rscope");
    browser.wait_for_state("ready");
    assert_eq!(browser.events(), collector.events("other.rscope"));
    assert!(browser.pixels(RUNNING) > 0);
}

#[test]
fn a_thread_and_a_region_named_with_html_and_escapes_stay_text() {
    let Some(browser) = Browser::start() else { return };
    let collector = Collector::new();
    collector.ringscope("sdk sdk").succeeds();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/markup.c");
    let compile = format!("cc -pthread -Isdk -o markup {source} sdk/libringscope.a");
    shell(&compile).current_dir(collector.path("")).succeeds();
    collector.ringscope("record -- ./markup").succeeds();
    for (command, name) in [("report regions", "<img src=r>"), ("stream -l", "<img src=t>")] {
        let printed = collector.ringscope(&format!("{command} recording.rscope")).succeeds().stdout;
        assert!(printed.contains(name) && !printed.contains(['\x1b', '\x07']), "{printed:?}");
    }

    let server = collector.serve("view", "recording.rscope");
    browser.open(&server.url());
    browser.wait_for_state("ready");
    browser.press(&format!("/src=r{}", Key::Enter));
    browser.wait_for_text(".labels", "<img src=t>");
    browser.click("#tab-details");
    browser.wait_for_text(".details-panel", "<img src=r>");
    browser.click("#tab-regions");
    browser.wait_for_text(".regions-panel", "<img src=r>");
    let tabs = browser
        .script("return [...document.querySelectorAll('.tabs button')].map(tab => tab.id)", &[]);
    for tab in tabs.as_array().unwrap().iter().map(|id| id.as_str().unwrap()) {
        browser.click(&format!("#{tab}"));
        let panel = format!(".{}-panel", tab.trim_start_matches("tab-"));
        wait_until(&format!("{panel} is filled"), || !browser.text(&panel).is_empty());
        let images = "return [...document.images].map(image => image.getAttribute('src'))";
        assert_eq!(browser.script(images, &[]), json!(["icon.svg"]), "in {tab}");
    }
}
