//! `live` as a service: TLS, the disk budget, control, and many clients.

use crate::harness::{
    EXEC, RINGSCOPE, Received, Run, Running, Sandbox, Viewer, has_privilege, has_program,
    wait_until,
};
use ringscope_protocol::request::{Answer, Request};
use ringscope_protocol::socket::{ClientMessage, ServerMessage};
use rustix::process::Signal;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;
use std::{fs, thread};

const LIVE: &str = "live --no-open --listen 127.0.0.1:0";
/// Makes a steady flow of events, uncompressed, until a file called `enough` appears.
const FLOOD: &str = "until [ -e enough ]; do dd if=/dev/zero of=/dev/null bs=1 count=500 status=none; sleep 0.02; done";

fn ask(viewer: &mut Viewer, request: Request) -> Answer {
    viewer.send(ClientMessage::Ask { request });
    loop {
        if let Received::Message(ServerMessage::Answer { answer }) = viewer.receive() {
            return answer;
        }
    }
}

#[track_caller]
fn assert_fails(answer: Answer, cause: &str) {
    assert!(matches!(&answer, Answer::Failed { message } if message.contains(cause)), "{answer:?}");
}

#[track_caller]
fn assert_done(answer: Answer) {
    assert!(matches!(answer, Answer::Done { .. }), "{answer:?}");
}

fn start(pid: Option<u32>, events: &[&str]) -> Request {
    Request::Start { pid, events: events.iter().map(|&name| name.into()).collect() }
}

fn flood(sandbox: &Sandbox, options: &str) -> Running {
    let arguments = format!("{LIVE} -z 0 -m 16M -e raw_syscalls:sys_enter {options} -- sh -c");
    sandbox.ringscope(&arguments).arg(FLOOD).start()
}

/// The sizes of the recordings in the sandbox.
fn sizes(sandbox: &Sandbox) -> Vec<u64> {
    let files = fs::read_dir(sandbox.dir()).unwrap().flatten();
    let recordings = files.filter(|file| file.path().extension().is_some_and(|it| it == "rscope"));
    recordings.filter_map(|file| Some(file.metadata().ok()?.size())).collect()
}

#[test]
fn tls_serves_the_given_certificate_and_refuses_a_wrong_key() {
    if !has_program("openssl") {
        return;
    }
    let sandbox = Sandbox::new();
    for name in ["a", "b"] {
        let request = format!(
            "req -x509 -newkey ed25519 -nodes -subj /CN=robot -keyout {name}.key -out {name}.pem"
        );
        sandbox.command("openssl").args(request.split(' ')).succeeds();
    }
    let view = |files| sandbox.ringscope(&format!("view --no-open --listen 127.0.0.1:0 {files}"));
    view("--tls-cert a.pem").exits(2).says("--tls-key");
    view("--tls-cert a.pem --tls-key b.key").exits(1).says("cannot use b.key as the key of a.pem");
    view("--tls-cert a.key --tls-key a.key").exits(1).says("holds no certificate");
    view("--tls-cert a.pem --tls-key missing").exits(1).says("missing");

    let server = view("--tls-cert a.pem --tls-key a.key").start();
    let url = server.url();
    let address = url.strip_prefix("https://").unwrap().split('/').next().unwrap();
    let connect = format!("s_client -quiet -verify_return_error -CAfile a.pem -connect {address}");
    let mut client =
        sandbox.command("openssl").args(connect.split(' ')).stdin(Stdio::piped()).start();
    let request = "GET / HTTP/1.1\r\nHost: robot\r\nConnection: close\r\n\r\n";
    client.child.stdin.take().unwrap().write_all(request.as_bytes()).unwrap();
    assert!(client.wait().stdout.starts_with("HTTP/1.1 200"));
}

#[test]
fn a_token_from_a_file_stays_out_of_the_system_log() {
    let sandbox = Sandbox::new();
    let log = fs::File::create(sandbox.path("log")).unwrap();
    let stream = log.metadata().map(|log| format!("{}:{}", log.dev(), log.ino())).unwrap();
    let mut view = sandbox.ringscope("view --no-open --listen 127.0.0.1:0 --token-file token");
    let _server = view.env("JOURNAL_STREAM", stream).stderr(log).start();
    let read = |name| fs::read_to_string(sandbox.path(name)).unwrap();
    wait_until("it serves", || read("log").contains("serving until"));
    assert!(read("log").contains("http://") && !read("log").contains(read("token").trim()));
}

#[test]
fn a_quiet_input_gives_signs_of_life_and_a_large_one_comes_in_small_pieces() {
    let sandbox = Sandbox::new();
    let mut view = sandbox.ringscope("view --no-open --listen 127.0.0.1:0 -");
    let mut view = view.stdin(Stdio::piped()).start();
    let stacks = "main;work 1\n".repeat(100_000);
    view.child.stdin.as_mut().unwrap().write_all(stacks.as_bytes()).unwrap();
    let mut viewer = Viewer::join(&view.url());
    viewer.read(0, 0, u64::MAX);
    let mut left_bytes = stacks.len();
    while left_bytes > 0 {
        let Received::Data { bytes, .. } = viewer.receive() else { panic!() };
        assert!(bytes.len() <= 64 << 10);
        left_bytes -= bytes.len();
    }
    assert_eq!(viewer.receive_any(), Received::Message(ServerMessage::Alive));
}

#[test]
fn the_capabilities_of_the_documented_unit_give_what_root_gets() {
    if !has_privilege() || !has_program("setpriv") {
        return;
    }
    let page = include_str!("../../../../docs/serving.md");
    let names = page.lines().find_map(|line| line.strip_prefix("AmbientCapabilities=")).unwrap();
    let names = names.to_lowercase().replace("cap_", "+").replace(' ', ",");
    let sandbox = Sandbox::new();
    let record = |user: u32| {
        let ids = format!("--reuid {user} --regid {user} --clear-groups");
        let mut command = sandbox.command("setpriv");
        command.args(ids.split(' ')).args(["--inh-caps", &names, "--ambient-caps", &names]);
        let script = "grep perf_event /proc/$PPID/maps; sleep 0.1";
        command.args([
            RINGSCOPE,
            "record",
            "-a",
            "-o",
            &format!("{user}"),
            "--",
            "sh",
            "-c",
            script,
        ]);
        let ring_bytes = |line: &str| {
            let (start, end) = line.split(' ').next().unwrap().split_once('-').unwrap();
            u64::from_str_radix(end, 16).unwrap() - u64::from_str_radix(start, 16).unwrap()
        };
        let all_bytes: u64 = command.succeeds().stdout.lines().map(ring_bytes).sum();
        let events = &sandbox.report(&format!("summary {user}"))["events"];
        assert!(events["sched:sched_waking"].as_u64() > Some(0) && all_bytes > 0);
        all_bytes
    };
    assert_eq!(record(0), record(65534));
}

#[test]
fn a_service_whose_recording_fails_exits() {
    if !has_privilege() {
        return;
    }
    let script =
        format!("ulimit -f 64; exec '{RINGSCOPE}' {LIVE} -a -z 0 -e raw_syscalls:sys_enter");
    Sandbox::new().command("sh").args(["-c", &script]).exits(1).says("File too large");
}

#[test]
fn without_allow_control_a_viewer_only_watches() {
    let sandbox = Sandbox::new();
    let live = sandbox.unprivileged(&format!("{LIVE} -- cat")).stdin(Stdio::piped()).start();
    let mut viewer = Viewer::join(&live.url());
    let mark = Request::Mark { text: "here".into() };
    for request in [Request::Choices, start(None, &[]), Request::Stop, Request::Snapshot, mark] {
        assert_fails(ask(&mut viewer, request), "--allow-control");
    }
    let Answer::Recorder(recorder) = ask(&mut viewer, Request::Describe) else { panic!() };
    assert!(recorder.recording && !recorder.allows_control);
}

#[test]
fn a_recorded_command_is_only_paused() {
    let sandbox = Sandbox::new();
    let mut live = sandbox.unprivileged(&format!("{LIVE} --allow-control -- cat"));
    let live = live.stdin(Stdio::piped()).start();
    let mut viewer = Viewer::join(&live.url());
    assert_fails(ask(&mut viewer, start(None, &["cpu-clock"])), "only its command");
    for (request, recording) in [(Request::Stop, false), (start(None, &[]), true)] {
        assert_done(ask(&mut viewer, request));
        let Answer::Recorder(recorder) = ask(&mut viewer, Request::Describe) else { panic!() };
        assert_eq!((recorder.recording, viewer.live), (recording, true));
    }
}

#[test]
fn control_chooses_from_lists_and_keeps_every_recording() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    let script = "while read -r line; do env > /dev/null; echo ran $line; done";
    let mut shell = sandbox.command("sh").args(["-c", script]).stdin(Stdio::piped()).start();
    let pid = shell.child.id();
    let live = sandbox.ringscope(&format!("{LIVE} --allow-control -e cpu-clock -p {pid}")).start();
    let mut viewer = Viewer::join(&live.url());
    let Answer::Choices { processes, events } = ask(&mut viewer, Request::Choices) else {
        panic!()
    };
    assert!(processes.iter().any(|process| (process.pid, &*process.name) == (pid, "sh")));
    assert!(events.iter().any(|name| name == EXEC));
    for unlisted in ["uprobe:./program:main", "kprobe:schedule", "sched:*"] {
        assert_fails(ask(&mut viewer, start(None, &[unlisted])), "list of events");
    }
    assert_fails(ask(&mut viewer, start(Some(u32::MAX), &[])), "no process");

    assert_done(ask(&mut viewer, start(Some(pid), &[EXEC])));
    for round in 0..3 {
        writeln!(shell.child.stdin.as_mut().unwrap(), "{round}").unwrap();
        shell.stdout_line(&format!("ran {round}"));
    }
    assert_done(ask(&mut viewer, Request::Snapshot));
    assert_done(ask(&mut viewer, Request::Stop));
    assert_fails(ask(&mut viewer, Request::Snapshot), "nothing is being recorded");
    let parts = Viewer::join(&live.url()).inputs;
    assert_eq!(parts.iter().map(|part| part.id).collect::<Vec<_>>(), [1, 2]);
    assert_eq!(sandbox.report(&format!("summary {}", parts[0].name))["events"][EXEC], 3);

    assert_done(ask(&mut viewer, start(None, &[])));
    live.signal(Signal::TERM);
    live.wait().exited(0);
    assert_eq!(sizes(&sandbox).len(), 4);
}

#[test]
fn parts_stay_within_the_disk_budget_and_a_late_viewer_gets_those_that_are_left() {
    const BUDGET_BYTES: u64 = 2 << 20;
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.ringscope(&format!("{LIVE} --max-disk 4K")).exits(2).says("at least 1M");
    let live = flood(&sandbox, "--max-disk 2M");
    wait_until("several parts are deleted", || Viewer::join(&live.url()).inputs[0].id > 4);
    fs::write(sandbox.path("enough"), "").unwrap();
    live.stderr_line("serving until");
    let kept = sizes(&sandbox);
    assert!(kept.iter().sum::<u64>() <= BUDGET_BYTES, "{kept:?}");
    let mut viewer = Viewer::join(&live.url());
    assert_eq!(viewer.inputs.len(), kept.len());
    let oldest = viewer.inputs[0].clone();
    assert!(viewer.download(oldest.id, 0) == fs::read(sandbox.path(&oldest.name)).unwrap());
}

#[test]
fn twenty_clients_of_which_one_never_reads_cost_no_events_and_little_memory() {
    /// What the stalled client asks for, in files: far more than sockets buffer.
    const REPEATS: usize = 200;
    const FILE_BYTES: u64 = 2 << 20;
    const MAX_GROWTH_KIB: u64 = 128 << 10;
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    let live = flood(&sandbox, "");
    let url = live.url();
    let peak_kib = || {
        let status = fs::read_to_string(format!("/proc/{}/status", live.child.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM:")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap()
    };
    let before_kib = peak_kib();
    let mut stalled = Viewer::join(&url);
    let readers = [(); 19].map(|()| Viewer::join(&url));
    let readers = readers.map(|mut viewer| thread::spawn(move || viewer.download(0, 0)));
    for round in 1..=REPEATS {
        stalled.read(0, 0, u64::MAX);
        wait_until("the file grows", || {
            sizes(&sandbox)[0] > FILE_BYTES * round as u64 / REPEATS as u64
        });
    }
    fs::write(sandbox.path("enough"), "").unwrap();
    let downloads = readers.map(|reader| reader.join().unwrap());

    let file = fs::read(sandbox.path("recording.rscope")).unwrap();
    assert!(downloads.iter().all(|download| *download == file));
    live.stderr_line("events, 0 lost");
    assert!(peak_kib() - before_kib < MAX_GROWTH_KIB, "from {before_kib} to {} KiB", peak_kib());
}

#[test]
fn extras_are_the_served_page_completions_and_man_pages() {
    let sandbox = Sandbox::new();
    sandbox.ringscope("extras out").succeeds();
    for (name, text) in [
        ("viewer/index.html", "<html"),
        ("completions/ringscope.bash", "--allow-control"),
        ("man/man1/ringscope-live.1", "tls"),
    ] {
        assert!(
            fs::read_to_string(sandbox.path("out").join(name)).unwrap().contains(text),
            "{name}"
        );
    }
}
