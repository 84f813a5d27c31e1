//! The recorder inside a program, and the example.

#[macro_use(test)]
extern crate ringscope_harness;
use ringscope_harness::main;

#[path = "../examples/switches.rs"]
#[allow(dead_code)]
mod switches;

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use ringscope_protocol::perf::{RecordKind, Records};
use ringscope_record::{Options, Output, Recording, SchedulerSource};

#[test]
fn a_program_gets_the_batches_of_its_command() {
    let mut options = Options::default();
    options.command = ["sh", "-c", "exit 3"].map(Into::into).to_vec();
    options.events = vec!["page-faults".into()];
    let (sender, names) = mpsc::channel();
    let output = Output::Batches(Box::new(move |batch| {
        for record in Records::new(batch.bytes()).filter(|r| r.kind() == RecordKind::SAMPLE) {
            sender.send(batch.schema_of(record).unwrap().name.clone()).unwrap();
        }
    }));
    let summary = Recording::start(options, output).unwrap().wait().unwrap();

    assert_eq!(summary.exit_status.unwrap().code(), Some(3));
    assert!(summary.events > 0);
    assert_eq!(Vec::from_iter(names.try_iter()), vec!["page-faults"; summary.events as usize]);
}

#[test]
fn batches_from_bpf_are_perf_records_with_schemas() {
    if !ringscope_harness::has_privilege() {
        return;
    }
    let mut options = Options::default();
    options.command = ["sleep", "0.01"].map(Into::into).to_vec();
    options.scheduler_source = SchedulerSource::Bpf;
    let (sender, names) = mpsc::channel();
    let output = Output::Batches(Box::new(move |batch| {
        for record in Records::new(batch.bytes()).filter(|r| r.kind() == RecordKind::SAMPLE) {
            sender.send(batch.schema_of(record).unwrap().name.clone()).unwrap();
        }
    }));
    let summary = Recording::start(options, output).unwrap().wait().unwrap();

    let names = Vec::from_iter(names.try_iter());
    assert_eq!(names.len() as u64, summary.events);
    assert!(names.iter().any(|name| name == "sched:sched_switch"), "{names:?}");
}

#[test]
fn the_example_prints_the_same_switches_from_the_kernel_and_from_a_file() {
    if !ringscope_harness::has_privilege() {
        return;
    }
    let (keep_napping, napping) = mpsc::channel::<()>();
    let nap = move || {
        while napping.recv_timeout(Duration::from_millis(1))
            != Err(mpsc::RecvTimeoutError::Disconnected)
        {}
    };
    thread::Builder::new().name("napper".into()).spawn(nap).unwrap();

    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("out.rscope");
    let mut options = Options::default();
    options.events = vec!["sched:sched_switch".into()];
    options.ring_bytes = Some(32 << 20);
    let recording = Recording::start(options, Output::File(path.clone())).unwrap();
    let (mut live, mut stored) = (Vec::new(), Vec::new());
    switches::from_kernel(Duration::from_millis(500), &mut live).unwrap();
    recording.stop().unwrap();
    drop(keep_napping);
    switches::from_file(std::fs::File::open(path).unwrap(), &mut stored).unwrap();

    // Each event reads the clock for itself, so the times differ.
    let naps = |lines: Vec<u8>| {
        let lines = String::from_utf8(lines).unwrap();
        let switches = lines.lines().map(|line| line.split_once(": ").unwrap().1.to_owned());
        switches.filter(|switch| switch.starts_with("napper -> ")).collect::<Vec<_>>()
    };
    let (live, mut stored) = (naps(live), naps(stored));
    assert!(!live.is_empty());
    for switch in live {
        stored.swap_remove(stored.iter().position(|other| *other == switch).expect(&switch));
    }
}
