//! `report`: its tables, its filters, and files that are not what they should be.

use crate::harness::{EXEC, Run, Sandbox, has_privilege};
use serde_json::Value;
use std::fs::{self, File};

/// A thread whose name would clear the screen, and that sleeps a few times.
const HOSTILE: &str = r"printf '\033[2J<b>' > /proc/$$/comm; sleep 0.05; sleep 0.05";

fn times_ns(thread: &Value) -> [i64; 4] {
    ["running_ns", "runnable_ns", "blocked_ns", "unknown_ns"]
        .map(|key| thread[key].as_i64().unwrap())
}

#[test]
fn the_summary_describes_the_machine_the_command_and_the_events() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.record_execs("recording.rscope", 12);
    let summary = sandbox.report("summary recording.rscope");
    assert_eq!((&summary["events"][EXEC], &summary["total"]), (&12.into(), &12.into()));
    assert_eq!((&summary["complete"], &summary["lost"]), (&true.into(), &0.into()));

    let text = sandbox.ringscope("report summary").succeeds().stdout;
    let kernel = rustix::system::uname().release().to_string_lossy().into_owned();
    let wanted = [&kernel, "12 events in", "-- sh -c 'n=1;", "NUMA", "compression ratio", "SAMPLE"];
    for part in wanted {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
    let row = text.lines().find(|line| line.starts_with(EXEC)).unwrap();
    assert_eq!(row.split_whitespace().collect::<Vec<_>>()[1..5], ["12", "0", "every", "hit,"]);
}

#[test]
fn filters_narrow_by_time_process_and_thread() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.record_execs("r", 12);
    let events = sandbox.ringscope("stream --json -l r").succeeds().json_lines();
    let total = |filter: &str| sandbox.report(&format!("summary r {filter}"))["total"].clone();
    let at = |index: usize| format!("{}ns", events[index]["time_ns"]);
    assert_eq!(total(&format!("--from {} --to {}", at(3), at(8))), 5);
    assert_eq!(total(&format!("--from 0 --to {}", at(3))), 3);
    assert_eq!(total(&format!("--pid {},{}", events[0]["pid"], events[5]["pid"])), 2);
    assert_eq!(total("--thread env"), 11);
    assert_eq!(total(&format!("--thread {}", events[5]["tid"])), 1);
    sandbox.ringscope("report sched r --from 1h").succeeds().says("past the end");
    sandbox.ringscope("report sched r --from 2s --to 1s").exits(2).says("before --to");
}

#[test]
fn the_halves_of_a_recording_add_up_and_names_stay_text() {
    let sandbox = Sandbox::new();
    sandbox.unprivileged("record -o r -- sh -c").arg(HOSTILE).succeeds();
    let name = "\x1b[2J<b>";
    let times_in = |window: &str| {
        let mut report = sandbox.ringscope(&format!("report sched r --json {window} --thread"));
        report.arg(name).succeeds().json()["threads"].get(0).map_or([0; 4], times_ns)
    };
    let middle_ns = sandbox.report("summary r")["duration_ns"].as_i64().unwrap() / 2;
    let [first, second] = ["--to", "--from"].map(|edge| times_in(&format!("{edge} {middle_ns}ns")));
    let whole @ [running_ns, _, blocked_ns, _] = times_in("");
    assert!(running_ns > 0 && blocked_ns > 0, "{whole:?}");
    assert_eq!(std::array::from_fn(|i| first[i] + second[i]), whole);

    for command in ["report sched r", "stream -l r"] {
        let text = sandbox.ringscope(command).succeeds().stdout;
        assert!(text.contains(r"\u{1b}[2J<b>") && !text.contains('\x1b'), "{text}");
    }
}

#[test]
fn several_files_and_standard_input_form_one_timeline() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.record_execs("a", 3);
    sandbox.record_execs("b", 4);
    let mut report = sandbox.ringscope("report summary --json a -");
    assert_eq!(report.stdin(File::open(sandbox.path("b")).unwrap()).succeeds().json()["total"], 7);
}

#[test]
fn a_file_that_is_no_recording_says_so() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("empty"), "").unwrap();
    fs::write(sandbox.path("noise"), (0..=255).cycle().take(200_000).collect::<Vec<u8>>()).unwrap();
    for command in ["report summary", "report sched --json", "stream -l", "view --no-open"] {
        for file in ["empty", "noise"] {
            let refused = sandbox.ringscope(command).arg(file).exits(1);
            assert_eq!(refused.says(file).says("not a recording").stdout, "");
        }
        sandbox.ringscope(command).arg("missing").exits(1).says("cannot open missing");
    }
    sandbox.ringscope("stream --raw -l noise").exits(1).says("not a ringscope recording");
    sandbox.ringscope("report weather noise").exits(2).says("summary");
}

#[test]
fn a_file_cut_anywhere_opens_up_to_the_cut() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.record_execs("whole", 5);
    let bytes = fs::read(sandbox.path("whole")).unwrap();
    let lines = sandbox.ringscope("stream --raw --json -l whole").succeeds().json_lines();
    let offset = |line: &Value| line["offset"].as_u64().unwrap() as usize;
    let frames = lines.iter().filter(|line| line["type"] == "frame");
    let ends: Vec<_> = frames.map(offset).skip(1).chain([bytes.len()]).collect();

    let around_ends = ends.iter().flat_map(|&end| [end - 1, end, end + 30]);
    for cut in [1, 8, 55].into_iter().chain(around_ends).filter(|&cut| cut < bytes.len()) {
        fs::write(sandbox.path("cut"), &bytes[..cut]).unwrap();
        let whole_frames_end = ends.iter().copied().rfind(|&end| end <= cut).unwrap_or(0);
        let kept =
            lines.iter().filter(|line| line["kind"] == "SAMPLE" && offset(line) < whole_frames_end);
        let summary = sandbox.report("summary cut");
        assert_eq!(summary["total"], kept.count(), "cut at {cut}");
        assert_eq!(summary["complete"], false, "cut at {cut}");
    }
    assert!(sandbox.ringscope("report summary cut").succeeds().stdout.contains("INCOMPLETE"));
    assert_ne!(sandbox.ringscope("report sched cut").succeeds().stderr, "");
}
