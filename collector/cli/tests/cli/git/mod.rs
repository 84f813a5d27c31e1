//! Real Git, recorded, and checked against Git's own logs of the same run.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use ringscope_engine::Loader;
use ringscope_model::time::TimeRange;
use ringscope_model::{LabelKind, Model, Owner, TrackKind};
use rustix::process::Signal;
use serde_json::Value;

mod own_targets;

use crate::harness::{Run, Sandbox, has_privilege, has_program};

/// Nothing detaches, so no Git outlives the recording.
const CONFIG: &str = "[user]\nname = A\nemail = a@example.com\n[safe]\ndirectory = *\n\
                      [gc]\nautoDetach = false\n[maintenance]\nauto = false\n";

const WORK: &str = r#"
    git init -q a; cd a
    printf '#!/bin/sh\ngit rev-parse HEAD >/dev/null 2>&1; exit 0\n' >.git/hooks/pre-commit
    chmod +x .git/hooks/pre-commit
    echo 1 >one; git -c core.fsync=all add one
    echo 2 >two; git -c core.fsync=all -c core.fsyncMethod=batch add two
    git -c core.fsync=all commit -qm 'two
lines'
    git status >/dev/null; git repack -adq; git clone -q --no-local . ../b; git gc -q
    git branch x/1; git pack-refs --all
    git for-each-ref --exclude=refs/heads/x >/dev/null 2>&1 || true
    if git init -q --ref-format=reftable ../c 2>/dev/null; then
        cd ../c; git commit -qm y --allow-empty; git branch x/1; git branch y
        git for-each-ref --exclude=refs/heads/x >/dev/null
    fi
"#;

fn sandbox() -> Option<Sandbox> {
    let sandbox = has_program("git").then(Sandbox::new)?;
    fs::write(sandbox.path("config"), CONFIG).unwrap();
    Some(sandbox)
}

/// Keeps the machine's own Git settings out.
fn isolated(sandbox: &Sandbox, mut command: Command) -> Command {
    let names = std::env::vars().map(|(name, _)| name).filter(|name| name.starts_with("GIT_"));
    names.for_each(|name| _ = command.env_remove(name));
    command.env("GIT_CONFIG_GLOBAL", sandbox.path("config")).env("GIT_CONFIG_NOSYSTEM", "1");
    command
}

fn record(sandbox: &Sandbox, options: &str, script: &str) -> Command {
    let mut command =
        isolated(sandbox, sandbox.ringscope(&format!("record -o r {options} -- sh -ec")));
    command.arg(script);
    command
}

fn events_in(log: &str) -> Vec<Value> {
    log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn read_log(sandbox: &Sandbox, name: &str) -> Vec<Value> {
    events_in(&fs::read_to_string(sandbox.path(name)).unwrap())
}

fn tally(items: impl Iterator<Item = (String, u64)>) -> BTreeMap<String, u64> {
    items.fold(BTreeMap::new(), |mut sums, (name, count)| {
        *sums.entry(name).or_default() += count;
        sums
    })
}

fn kinds(events: &[Value]) -> BTreeMap<String, u64> {
    tally(events.iter().map(|event| (event["event"].as_str().unwrap().to_owned(), 1)))
}

fn reported_kinds(sandbox: &Sandbox, files: &str) -> BTreeMap<String, u64> {
    let summary = sandbox.report(&format!("summary {files}"));
    let events = summary["events"].as_object().unwrap().iter();
    tally(events.filter_map(|(name, count)| {
        Some((name.strip_prefix("trace2:")?.to_owned(), count.as_u64()?))
    }))
}

/// Sums `field` of a report's rows by category and name.
fn reported(sandbox: &Sandbox, kind: &str, files: &str, field: &str) -> BTreeMap<String, u64> {
    let report = sandbox.report(&format!("{kind} {files}"));
    let rows = report[kind].as_array().unwrap().iter();
    let rows = rows.filter(|row| row.get("source").is_none_or(|source| source == "trace2"));
    tally(
        rows.map(|row| {
            (format!("{}{}", row["category"], row["name"]), row[field].as_u64().unwrap())
        }),
    )
}

fn logged(events: &[Value], kind: &str, name: &str) -> BTreeMap<String, u64> {
    let events = events.iter().filter(|event| event["event"] == kind);
    tally(events.map(|event| {
        (format!("{}{}", event["category"], event[name]), event["count"].as_u64().unwrap_or(1))
    }))
}

fn load(sandbox: &Sandbox, names: &[&str]) -> Model {
    let files: Vec<Vec<u8>> =
        names.iter().map(|name| fs::read(sandbox.path(name)).unwrap()).collect();
    Loader::load_all(Model::default(), files.iter().map(|bytes| ("file", &bytes[..]))).unwrap()
}

/// Asserts that each region lies in a life that the kernel saw begin and end. Returns their number.
fn count_regions_inside_lifetimes(model: &Model) -> u64 {
    let mut count = 0;
    for track in model.tracks.values().filter(|track| track.kind == TrackKind::Spans) {
        let Owner::Thread(thread) = track.owner else { continue };
        let process = model.tasks[thread].process;
        let main = model.tasks.threads().values().find(|thread| thread.process == process).unwrap();
        track.walk_spans(TimeRange::ALL, |span, _| {
            if model.labels[span.label].kind == LabelKind::Region {
                assert!(main.born.unwrap() < span.row.start && span.row.end < main.died.unwrap());
                count += 1;
            }
        });
    }
    count
}

#[test]
fn the_counts_equal_those_in_each_of_gits_own_logs() {
    let Some(sandbox) = sandbox() else { return };
    let mut command = record(&sandbox, "", WORK);
    command.env("GIT_TRACE2_EVENT", sandbox.path("event")).env("GIT_TRACE2_EVENT_NESTING", "100");
    command.env("GIT_TRACE2_PERF", sandbox.path("perf")).env("GIT_TRACE2", sandbox.path("normal"));
    command.succeeds();

    let events = read_log(&sandbox, "event");
    let perf = fs::read_to_string(sandbox.path("perf")).unwrap();
    let regions = logged(&events, "region_enter", "label");
    assert_eq!(regions.values().sum::<u64>(), perf.matches("| region_enter |").count() as u64);
    assert!(events.iter().any(|event| event["hook_name"] == "pre-commit"));
    for file in ["r", "event", "perf"] {
        assert_eq!(reported_kinds(&sandbox, file), kinds(&events), "{file}");
    }
    for file in ["r", "event"] {
        assert_eq!(reported(&sandbox, "regions", file, "count"), regions, "{file}");
    }
    for file in ["r", "event", "perf", "normal"] {
        let counters = reported(&sandbox, "counters", file, "total");
        assert_eq!(counters, logged(&events, "counter", "name"), "{file}");
        assert_eq!(reported_kinds(&sandbox, file)["start"], kinds(&events)["start"], "{file}");
    }
    assert_eq!(reported_kinds(&sandbox, "r event"), kinds(&events), "each event counts once");
    assert_eq!(
        count_regions_inside_lifetimes(&load(&sandbox, &["r"])),
        regions.values().sum::<u64>()
    );
}

#[test]
fn a_directory_of_logs_joins_the_recording_beside_it() {
    let Some(sandbox) = sandbox() else { return };
    fs::create_dir(sandbox.path("logs")).unwrap();
    let mut command =
        record(&sandbox, "--no-trace2", "git init -q a; cd a; git status; git status");
    command.env("GIT_TRACE2_EVENT", sandbox.path("logs")).succeeds();
    assert!(reported_kinds(&sandbox, "r").is_empty());
    assert_eq!(reported_kinds(&sandbox, "logs r")["atexit"], 3);

    let logs = fs::read_dir(sandbox.path("logs")).unwrap();
    let mut names: Vec<String> =
        logs.map(|log| log.unwrap().path().display().to_string()).collect();
    names.push("r".into());
    let model = load(&sandbox, &names.iter().map(String::as_str).collect::<Vec<_>>());
    assert!(count_regions_inside_lifetimes(&model) > 2);
}

#[test]
fn the_spool_needs_no_root_and_is_removed() {
    let Some(sandbox) = sandbox() else { return };
    let mut command = isolated(&sandbox, sandbox.unprivileged("record -o r -- sh -ec"));
    let script = r#"git version >&2; cd "${GIT_TRACE2_EVENT%/*}"; pwd; stat -c %a ."#;
    let stdout = command.arg(script).succeeds().stdout;
    let [directory, mode] = stdout.lines().collect::<Vec<_>>()[..] else { panic!("{stdout}") };
    assert_eq!((fs::exists(directory).unwrap(), mode), (false, "711"));
    assert_eq!(reported_kinds(&sandbox, "r")["atexit"], 1);
}

#[test]
fn git_that_runs_as_another_user_is_recorded_and_keeps_its_log() {
    let Some(sandbox) = sandbox().filter(|_| has_privilege()) else { return };
    let mut command = record(&sandbox, "-e dummy --user nobody", "git version");
    command.env("GIT_TRACE2_EVENT", sandbox.path("own")).succeeds();
    assert_eq!(reported_kinds(&sandbox, "r"), kinds(&read_log(&sandbox, "own")));
    let owner = std::os::unix::fs::MetadataExt::uid(&fs::metadata(sandbox.path("own")).unwrap());
    assert_eq!(owner, crate::harness::NOBODY);
}

#[test]
fn a_stopped_recorder_does_not_hold_git_up() {
    let Some(sandbox) = sandbox() else { return };
    let script = "kill -STOP $PPID; for n in $(seq 20); do git -c a.b=$(printf %060000d 0) version; done; kill -CONT $PPID";
    record(&sandbox, "-e dummy", script).succeeds();
    assert_eq!(reported_kinds(&sandbox, "r")["atexit"], 20);
}

#[test]
fn credentials_never_reach_the_file() {
    let Some(sandbox) = sandbox() else { return };
    let mut command = isolated(&sandbox, sandbox.ringscope("record -e dummy -z 0 -o r -- git"));
    command.args([
        "-c",
        "http.extraHeader=Authorization: Bearer hunter2",
        "-c",
        "my.password=hunter2",
    ]);
    command.args(["-c", "x.y=https://hunter2@example.com", "-c", "core.fsync=all"]);
    command.args([
        "-c",
        "alias.v=!true ftp://u:hunter2@example.com; true mysql -phunter2; true curl -u u:hunter2",
        "v",
        "--to=https://u:hunter2@example.com",
    ]);
    command.env("GIT_TRACE2_CONFIG_PARAMS", "*").env("GIT_TRACE2_REDACT", "0").succeeds();
    let file = String::from_utf8_lossy(&fs::read(sandbox.path("r")).unwrap()).into_owned();
    assert!(!file.contains("hunter2"));
    assert!(
        file.contains(r#""core.fsync=all""#) && file.contains("https://<REDACTED>@example.com")
    );
    assert_eq!(fs::metadata(sandbox.path("r")).unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn listening_takes_the_events_of_other_commands() {
    let Some(sandbox) = sandbox() else { return };
    for place in ["", "logs", "af_unix:socket"] {
        let arguments = format!("record -o r -e dummy --trace2-listen {place} -- sleep 600");
        let recorder = isolated(&sandbox, sandbox.ringscope(&arguments)).start();
        let advice = recorder.stderr_line("git config --global trace2.eventTarget");
        let configure = &advice[advice.find("git config").unwrap()..];
        let script = format!("{configure}; git version; git version");
        isolated(&sandbox, sandbox.command("sh")).args(["-ec", &script]).succeeds();
        fs::write(sandbox.path("config"), CONFIG).unwrap();
        recorder.signal(Signal::TERM);
        let warns = recorder.wait().stderr.contains("can block Git");
        assert_eq!(warns, place.starts_with("af_unix"));
        assert_eq!(reported_kinds(&sandbox, "r")["atexit"], 2, "{place}");
    }
    assert!(!sandbox.path("socket").exists());
}

#[test]
fn events_come_while_the_command_runs() {
    let Some(sandbox) = sandbox() else { return };
    let mut command = isolated(&sandbox, sandbox.ringscope("stream -e dummy --json -- sh -c"));
    let stream = command.arg("git version; exec sleep 600").start();
    stream.stdout_line("trace2:atexit");
    stream.signal(Signal::TERM);
    stream.wait();
}
