//! The user's own Trace2 targets get what they get without a recorder.

use super::*;
use crate::harness::{NOBODY, RINGSCOPE, Running, wait_until};
use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::path::Path;
use std::process::Stdio;

/// It has regions deeper than Git logs by default.
const STATUS: &str = "git --no-optional-locks -C repo status >/dev/null";

/// The ways to have the event format go to `log`.
#[derive(Clone, Copy, Debug)]
enum Place {
    Variable,
    Config,
    /// In a configuration that only the script knows of.
    OtherHome,
}

const PLACES: [Place; 3] = [Place::Variable, Place::Config, Place::OtherHome];

fn sandbox_with_repository() -> Option<Sandbox> {
    let sandbox = sandbox()?;
    let script = "git init -q repo; cd repo; mkdir a; touch -t200001010000 a/b c; git add a; git commit -qm x";
    shell(&sandbox, script).succeeds();
    Some(sandbox)
}

fn shell(sandbox: &Sandbox, script: &str) -> Command {
    let mut command = isolated(sandbox, sandbox.command("sh"));
    command.args(["-ec", script]);
    command
}

/// `script` with its event format set to `target`, under a recorder if there are `options`.
fn run(
    sandbox: &Sandbox,
    place: Place,
    target: &str,
    options: Option<&str>,
    script: &str,
) -> Command {
    let config = format!("{CONFIG}[trace2]\neventTarget = {target}\n");
    fs::write(sandbox.path(".gitconfig"), config).unwrap();
    let script = match place {
        Place::OtherHome => format!("unset GIT_CONFIG_GLOBAL; export HOME=$PWD; {script}"),
        _ => script.to_owned(),
    };
    let mut command = match options {
        Some(options) => record(sandbox, &format!("-e dummy {options}"), &script),
        None => shell(sandbox, &script),
    };
    match place {
        Place::Variable => command.env("GIT_TRACE2_EVENT", target),
        Place::Config => command.env("GIT_CONFIG_GLOBAL", sandbox.path(".gitconfig")),
        Place::OtherHome => &mut command,
    };
    command
}

/// What does not vary between runs: of each event, its kind, its label and its keys.
fn outline(log: &str) -> Vec<String> {
    let line = |event: &Value| {
        let keys: Vec<_> = event.as_object().unwrap().keys().collect();
        format!("{} {} {keys:?}", event["event"], event["label"])
    };
    events_in(log).iter().map(line).collect()
}

/// Waits until the log has one whole process, and takes it away.
fn take_log(path: &Path) -> String {
    let read = || fs::read_to_string(path).unwrap_or_default();
    wait_until("Git has ended in its log", || read().contains("atexit") && read().ends_with('\n'));
    let log = read();
    fs::remove_file(path).unwrap();
    log
}

/// Checks that a recorded `script` leaves the same log as the script `unrecorded`, of one Git.
fn check_log(options: &str, unrecorded: &str, script: &str, steer: impl Fn(&Sandbox, Running)) {
    for place in PLACES {
        let Some(sandbox) = sandbox_with_repository() else { return };
        let log = sandbox.path("log");
        let target = log.to_str().unwrap();
        run(&sandbox, place, target, None, unrecorded).succeeds();
        let expected = outline(&take_log(&log));
        let mut recorded = run(&sandbox, place, target, Some(options), script);
        steer(&sandbox, recorded.stdin(Stdio::piped()).start());
        assert_eq!(outline(&take_log(&log)), expected, "{place:?}");
    }
}

fn let_go(recorder: &mut Running) {
    writeln!(recorder.child.stdin.take().unwrap()).unwrap();
}

#[test]
fn the_log_goes_on_after_the_duration() {
    check_log("--duration 10ms", STATUS, &format!("read _; {STATUS}"), |_, mut recorder| {
        recorder.stderr_line("waiting for the command");
        let_go(&mut recorder);
        recorder.wait().exited(0);
    });
}

#[test]
fn the_log_has_a_git_that_outlives_the_command() {
    let script = format!("exec 3<&0; (read _ <&3; {STATUS}) >/dev/null 2>&1 &");
    check_log("", STATUS, &script, |_, mut recorder| {
        let mut orphan = recorder.child.stdin.take().unwrap();
        recorder.wait().exited(0);
        writeln!(orphan).unwrap();
    });
}

#[test]
fn the_log_goes_on_after_the_recorder_is_killed_and_no_spool_stays() {
    let script = format!("echo spool $GIT_TRACE2_EVENT $GIT_TRACE2_PERF; read _; {STATUS}");
    check_log("", STATUS, &script, |_, mut recorder| {
        let said = recorder.stdout_line("spool");
        recorder.signal(Signal::KILL);

        let_go(&mut recorder);
        recorder.wait();
        for spool in said.split(' ').filter(|path| path.contains("ringscope-trace2")) {
            wait_until("the spool is gone", || !Path::new(spool).parent().unwrap().exists());
        }
    });
}

#[test]
fn a_git_that_has_dropped_its_privilege_is_logged_as_its_user_and_recorded() {
    if !has_privilege() || !has_program("setpriv") {
        return;
    }
    let script = format!("setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups {STATUS}");
    check_log("", &script, &script, |sandbox, recorder| {
        recorder.wait().exited(0).says(" 0 lost");
        assert_eq!(sandbox.path("log").metadata().unwrap().uid(), NOBODY);
        assert_eq!(reported_kinds(sandbox, "r")["atexit"], 1);
    });
}

#[test]
fn the_relay_writes_nowhere_that_git_could_not() {
    let Some(sandbox) = sandbox().filter(|_| has_privilege() && has_program("setpriv")) else {
        return;
    };
    shell(&sandbox, "mkdir -m 755 roots").succeeds();
    let log = sandbox.path("roots/log");
    let script = format!("setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups git version");
    let mut recorded = run(&sandbox, Place::OtherHome, log.to_str().unwrap(), Some(""), &script);
    recorded.succeeds().says("your own Trace2 target missed events");
    assert!(!log.exists());
}

#[test]
fn a_full_tmpdir_loses_nothing_and_a_full_spool_is_counted() {
    let Some(sandbox) = sandbox().filter(|_| has_privilege() && has_program("unshare")) else {
        return;
    };
    let fill = "cat /dev/zero >$1/filler 2>/dev/null; git version; rm $1/filler";
    let record = |full: &str| {
        let script = format!(
            "mkdir -p tmp; mount -t tmpfs -o size=8m none {full}
             TMPDIR=$PWD/tmp '{RINGSCOPE}' record -e dummy -o r -- sh -c '{fill}' - {full}"
        );
        let mut command = isolated(&sandbox, sandbox.command("unshare"));
        command.args(["--mount", "sh", "-ec", &script]);
        command
    };
    record("tmp").succeeds().says(" 0 lost");
    assert_eq!(reported_kinds(&sandbox, "r")["atexit"], 1);
    record("/dev/shm").succeeds().says(" 1 lost").says("their directory was full");
    assert_eq!(sandbox.report("summary r")["lost"], 1);
    record("/dev/shm").env("GIT_TRACE2_EVENT", sandbox.path("log")).succeeds().says(" 0 lost");
    assert_eq!(reported_kinds(&sandbox, "r"), kinds(&read_log(&sandbox, "log")));
}

#[test]
fn every_kind_of_target_gets_its_events_and_so_does_the_recording() {
    let Some(sandbox) = sandbox_with_repository() else { return };
    let path = |name| sandbox.path(name).display().to_string();
    fs::create_dir(path("logs")).unwrap();
    let stream = UnixListener::bind(path("stream")).unwrap();
    let datagrams = UnixDatagram::bind(path("datagrams")).unwrap();
    let receive = |kind: &str, mut command: Command| {
        let (running, mut log) = (command.start(), String::new());
        if kind == "stream" {
            stream.accept().unwrap().0.read_to_string(&mut log).unwrap();
        }
        while kind == "datagrams" && !log.contains("atexit") {
            let mut buffer = [0; 4096];
            let len = datagrams.recv(&mut buffer).unwrap();
            log += str::from_utf8(&buffer[..len]).unwrap();
        }
        let stderr = running.wait().exited(0).stderr;
        log.extend(stderr.split_inclusive('\n').filter(|line| line.starts_with('{')));
        let files = fs::read_dir(path("logs")).unwrap();
        log.extend(files.map(|file| take_log(&file.unwrap().path())));
        outline(&log)
    };
    for place in PLACES {
        for (kind, target) in [
            ("directory", path("logs")),
            ("stream", format!("af_unix:stream:{}", path("stream"))),
            ("datagrams", format!("af_unix:{}", path("datagrams"))),
            ("stderr", "1".to_owned()),
        ] {
            let expected = receive(kind, run(&sandbox, place, &target, None, STATUS));
            let logged = receive(kind, run(&sandbox, place, &target, Some(""), STATUS));
            assert!(expected.len() > 10 && logged == expected, "{place:?} {kind}: {logged:?}");
            let recorded = reported_kinds(&sandbox, "r");
            assert!(recorded.values().sum::<u64>() >= expected.len() as u64, "{place:?} {kind}");
            assert!(!recorded.contains_key("def_param"));
        }
    }
}

#[test]
fn a_log_keeps_its_settings_and_the_other_formats_gain_no_line() {
    let Some(sandbox) = sandbox_with_repository() else { return };
    let (dir, settings) = (
        sandbox.dir().display(),
        "eventBrief = true\neventNesting = 1\nmaxFiles = 50\nconfigParams = user.*",
    );
    for targets in [&["event", "normal"][..], &["perf", "normal"], &["event", "perf", "normal"]] {
        let lines = targets.iter().map(|format| format!("{format}Target = {dir}/{format}\n"));
        let config = format!("{CONFIG}[trace2]\n{}{settings}\n", lines.collect::<String>());
        fs::write(sandbox.path("config"), config).unwrap();
        let logs = |mut command: Command| {
            command.succeeds();
            let logs = targets.iter().map(|format| take_log(&sandbox.path(format)));
            logs.map(|log| (log.lines().count(), log.matches("\"time\"").count()))
                .collect::<Vec<_>>()
        };
        assert_eq!(logs(record(&sandbox, "-e dummy", STATUS)), logs(shell(&sandbox, STATUS)));
        assert_eq!(reported_kinds(&sandbox, "r")["atexit"], 1, "{targets:?}");
    }
}

#[test]
fn the_perf_format_gives_the_same_events_and_the_same_tree() {
    let Some(sandbox) = sandbox() else { return };
    let log = sandbox.path("log");
    let mut recorded = run(&sandbox, Place::Config, log.to_str().unwrap(), Some("-z 0"), WORK);
    recorded.env("GIT_TRACE2_EVENT_NESTING", "100").env("TZ", "XYZ-5:45");
    recorded.succeeds().says("its perf format");
    let events = read_log(&sandbox, "log");
    assert_eq!(reported_kinds(&sandbox, "r"), kinds(&events));
    let mut cut = events.clone();
    for category in cut.iter_mut().filter_map(|event| event.get_mut("category")) {
        *category = format!("{:.12}", category.as_str().unwrap()).into();
    }
    let regions = logged(&cut, "region_enter", "label");
    assert_eq!(reported(&sandbox, "regions", "r", "count"), regions);
    assert_eq!(reported(&sandbox, "counters", "r", "total"), logged(&events, "counter", "name"));
    let count = count_regions_inside_lifetimes(&load(&sandbox, &["r"]));
    assert_eq!(count, regions.values().sum::<u64>());
    let stored = String::from_utf8_lossy(&fs::read(sandbox.path("r")).unwrap()).into_owned();
    for start in events.iter().filter(|event| event["event"] == "start") {
        assert!(stored.contains(&start["sid"].to_string()), "{start}");
        assert!(stored.contains(&start["argv"].to_string()), "{start}");
    }
}
