//! Pipes, directories, parts, snapshots and the control socket.

use super::*;
use crate::harness::{has_privilege, wait_until};
use ringscope_protocol::payload::NoteKind;
use rustix::process::Signal;
use std::path::Path;

/// The serial numbers of each part, which must be whole and open alone.
fn serials_by_part(sandbox: &Sandbox, parts: &[PathBuf]) -> Vec<Vec<i64>> {
    let serials_of = |part: &PathBuf| {
        let serials = Stored::read(part).values(SEEK, "offset");
        let summary = sandbox.report(&format!("summary {}", part.display()));
        assert_eq!(summary["complete"], true);
        assert_eq!(summary["events"][SEEK].as_u64().unwrap_or(0), serials.len() as u64);
        serials
    };
    parts.iter().map(serials_of).collect()
}

fn total(sandbox: &Sandbox, paths: &[PathBuf]) -> u64 {
    let summary = sandbox.ringscope("report summary --json").args(paths).succeeds().json();
    assert_eq!(summary["complete"], true, "{summary:#}");
    summary["events"][SEEK].as_u64().unwrap()
}

#[test]
fn a_pipe_gets_the_recording_and_nothing_else() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let run = record_seeks(&sandbox, "-o - -- ./seeks 1000").succeeds().says("done 1000.");
    let stored = Stored::parse(&run.stdout_bytes);
    assert!(stored.is_complete);
    assert_eq!(stored.values(SEEK, "offset"), numbers(0..1000));
}

#[test]
fn a_directory_has_a_file_for_each_reader_and_opens_as_one() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let cpus = ringscope_record::CpuSet::present().unwrap().len();
    for (threads, readers) in [("cpu", cpus), ("1", 1)] {
        record_seeks(&sandbox, &format!("--threads={threads} -o out/ -- ./seeks 500 new:500"))
            .succeeds();
        let names = sandbox.path("out").read_dir().unwrap().map(|entry| entry.unwrap().path());
        assert_eq!(names.filter(|name| name.extension().unwrap() == "rscope").count(), readers);
        assert_eq!(total(&sandbox, &[sandbox.path("out")]), 1000);
    }
}

#[test]
fn every_compression_level_holds_the_same_events() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let size_at = |level| {
        record_seeks(&sandbox, &format!("-z {level} -- ./seeks 5000")).succeeds();
        assert_eq!(serials(&sandbox, FILE), numbers(0..5000));
        sandbox.path(FILE).metadata().unwrap().len()
    };
    assert!(size_at(9) * 4 < size_at(0));
}

#[test]
fn parts_cut_by_size_hold_each_event_once() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    record_seeks(&sandbox, "-m 16M --switch-output 30K -- ./seeks 20000 child:20000").succeeds();
    let parts = files(&sandbox, "recording.2");
    assert!(parts.len() > 2, "{parts:?}");
    let mut all = serials_by_part(&sandbox, &parts).concat();
    all.sort_unstable();
    assert_eq!(all, numbers(0..40000));
    assert_eq!(total(&sandbox, &parts), 40000);
}

#[test]
fn a_requested_part_ends_with_all_that_came_before_and_knows_its_tasks() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let mut record =
        record_seeks(&sandbox, "--switch-output signal --control-socket socket -- sh -c");
    let mut seeker = Seeker::start(record.arg("./seeks; true"));
    seeker.order("10");
    seeker.process.signal(Signal::USR2);
    seeker.process.stderr_line("wrote ");
    seeker.order("old:10");
    let second = ctl(&sandbox, "rotate");
    seeker.order("10");
    seeker.dismiss().wait().exited(0);

    let parts = files(&sandbox, "recording");
    assert_eq!(serials_by_part(&sandbox, &parts), [0..10, 10..20, 20..30].map(numbers));
    assert_eq!(parts[1].file_name(), Path::new(&second).file_name());
    let tasks = Stored::read(&parts[2]).tasks;
    assert_eq!(tasks.iter().filter(|task| task.name == "seeks" && task.target).count(), 2);
}

#[test]
fn an_event_starts_a_part_and_only_the_newest_parts_stay() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let arguments =
        "--switch-output-event sched:sched_process_wait --switch-max-files 2 -- ./seeks";
    let mut seeker = Seeker::start(&mut record_seeks(&sandbox, arguments));
    for _ in 0..3 {
        let newest = files(&sandbox, "recording").pop();
        seeker.order("10");
        seeker.order("child:0");
        wait_until("a part begins", || files(&sandbox, "recording").pop() > newest);
    }
    seeker.order("10");
    seeker.dismiss().wait().exited(0);
    assert_eq!(
        serials_by_part(&sandbox, &files(&sandbox, "recording")),
        [20..30, 30..40].map(numbers)
    );
}

#[test]
fn a_directory_rotates_by_time() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let mut seeker =
        Seeker::start(&mut record_seeks(&sandbox, "-o out/ --switch-output 100ms -- ./seeks"));
    let parts =
        || Vec::from_iter(sandbox.path("out").read_dir().unwrap().map(|e| e.unwrap().path()));
    wait_until("there are three parts", || {
        seeker.order("10");
        parts().len() >= 3
    });
    let made = seeker.total;
    seeker.dismiss().wait().exited(0);
    assert_eq!(total(&sandbox, &parts()), made);
    assert_eq!(total(&sandbox, &[sandbox.path("out")]), made);
}

#[test]
fn a_flight_recorder_keeps_the_newest_events_and_counts_the_rest() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let mut record = record_seeks(&sandbox, "--overwrite -m 16K --control-socket socket -- sh -c");
    let mut seeker = Seeker::start(record.arg("./seeks; true"));
    seeker.order("20000");
    assert_eq!(sandbox.path(FILE).metadata().unwrap().len(), 0);
    ctl(&sandbox, "snapshot");
    seeker.order("20000");
    seeker.process.signal(Signal::USR2);
    wait_until("a second snapshot begins", || files(&sandbox, "recording").len() == 3);
    seeker.order("20000");
    seeker.dismiss().wait().exited(0).says(" overwritten, ");

    let snapshots = files(&sandbox, "recording");
    serials_by_part(&sandbox, &snapshots);
    for (snapshot, made) in snapshots.iter().zip([20000, 40000, 60000]) {
        let stored = Stored::read(snapshot);
        let kept = stored.values(SEEK, "offset");
        assert_eq!(kept.len() as u64 + stored.overwritten() + stored.lost(SEEK), made);
        assert!(!kept.is_empty() && stored.overwritten() > 0);
        assert!(kept.iter().all(|&serial| serial as u64 >= made - 20000));
        assert!(stored.tasks.iter().any(|task| task.name == "seeks" && task.target));
    }
}

#[test]
fn snapshots_that_overlap_show_each_event_once() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let mut seeker = Seeker::start(&mut record_seeks(
        &sandbox,
        "--overwrite --control-socket socket -- ./seeks",
    ));
    seeker.order("10");
    ctl(&sandbox, "snapshot");
    seeker.order("10");
    seeker.dismiss().wait().exited(0);
    let snapshots = files(&sandbox, "recording");
    assert_eq!(serials_by_part(&sandbox, &snapshots), [0..10, 0..20].map(numbers));
    assert_eq!(total(&sandbox, &snapshots), 20);
}

#[test]
fn ctl_enables_marks_and_stops() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    sandbox.ringscope("ctl socket status").exits(1).says("cannot reach a recorder at socket");
    let mut seeker = Seeker::start(&mut record_seeks(
        &sandbox,
        "--control-socket socket --start-disabled -- ./seeks",
    ));
    sandbox
        .ringscope("record -e cpu-clock --control-socket socket -o other -- true")
        .exits(1)
        .says("in use");
    assert!(ctl(&sandbox, "status").contains("state: disabled"));
    for command in ["enable", "mark half way", "disable", "enable", "stop"] {
        seeker.order("child:10");
        if command == "stop" {
            sandbox.ringscope("ctl socket snapshot").exits(1).says("--overwrite");
        }
        ctl(&sandbox, command);
    }
    let stored = Stored::read(&sandbox.path(FILE));
    assert!(stored.is_complete && !sandbox.path("socket").exists());
    assert_eq!(stored.values(SEEK, "offset"), [numbers(10..30), numbers(40..50)].concat());
    let notes: Vec<_> = stored.notes.iter().map(|note| (note.kind, note.text.as_str())).collect();
    let (enabled, disabled) = ((NoteKind::Enabled, ""), (NoteKind::Disabled, ""));
    assert_eq!(notes, [enabled, (NoteKind::Mark, "half way"), disabled, enabled]);
    seeker.order("1");
    seeker.dismiss().wait().exited(0);
}
