//! Profiles stay right however the target's time is cut up.

use std::collections::BTreeSet;

use super::{OPTIMISED, Profile};
use crate::harness::{RINGSCOPE, Run, Sandbox, has_privilege};

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("waits", &OPTIMISED);
    sandbox
}

#[test]
fn brief_processes_get_their_share() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let profile = Profile::record(&sandbox, "-- ./waits brief");
    let ratio = profile.total("brief") / profile.total("lasting");
    assert!((0.75..1.5).contains(&ratio), "{ratio}");
}

#[test]
fn no_sample_is_lost_with_fifty_runnable_tasks_on_each_cpu() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    let script = "for i in $(seq 100); do timeout 3 sh -c 'while :; do :; done' & done; wait";
    let arguments = ["-c", "0,1", RINGSCOPE, "record", "--", "sh", "-c", script];
    sandbox.command("taskset").args(arguments).succeeds();
    let summary = sandbox.report("summary");
    let settings = summary["sources"][0]["settings"].as_array().unwrap();
    let sampled = settings.iter().find(|event| event["frequency_hz"] == 999).unwrap();
    assert_eq!(sampled["lost"], 0);
    let samples = Profile::read(&sandbox, "").number("samples");
    assert!(samples > 1500.0, "{samples}");
}

#[test]
fn time_off_the_cpu_adds_up_where_only_some_stacks_are_taken() {
    if !has_privilege() {
        return;
    }
    let sandbox = sandbox();
    let profile = Profile::record(&sandbox, "--off-cpu -- ./waits turns 10000");
    assert!(profile.number("samples") > 0.0);
    let profile = Profile::read(&sandbox, "--weight off-cpu");
    let sched = sandbox.report("sched --thread waits");
    let threads = sched["threads"].as_array().unwrap();
    // Other tests run the same program.
    let pid = &sandbox.report("processes")["processes"][0]["pid"];
    let sum = |key: &str| -> f64 {
        threads.iter().filter(|it| it["pid"] == *pid).map(|it| it[key].as_f64().unwrap()).sum()
    };
    let off_ns = sum("blocked_ns") + sum("runnable_ns");
    let ratio = profile.number("weight") / off_ns;
    assert!((0.97..1.001).contains(&ratio), "{ratio} of {off_ns} ns");
    assert!((sandbox.kept("off-cpu") as f64) < sum("switches") / 2.0);
    profile.has(0.0, &["answer", "main"]);
}

#[test]
fn a_busy_cpu_is_sampled_less_often_and_the_profile_keeps_its_weight() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    let periods = |flags: &str| {
        let mut record =
            sandbox.ringscope(&format!("record {flags} -- timeout 3 taskset -c 0 sh -c"));
        record.arg("while :; do :; done").run();
        let lines = sandbox.ringscope("stream --json -l recording.rscope").succeeds().json_lines();
        let clock = lines.iter().filter(|line| line["event"] == "cpu-clock");
        BTreeSet::from_iter(
            clock.map(|line| line["fields"]["period"].as_u64().unwrap() / 1_000_000),
        )
    };
    let paced = periods("");
    // A processor with counters needs no clock.
    if !paced.is_empty() {
        assert!(paced.contains(&5), "{paced:?}");
        let profile = Profile::read(&sandbox, "");
        let processes = sandbox.report("processes");
        let all = processes["processes"].as_array().unwrap().iter();
        let ratio =
            profile.number("weight") / all.map(|it| it["cpu_ns"].as_f64().unwrap()).sum::<f64>();
        assert!(profile.0["unit"] == "nanoseconds" && (0.7..1.3).contains(&ratio), "{ratio}");
        assert_eq!(periods("-F 999"), BTreeSet::from([1]));
    }
}

#[test]
fn without_privilege_the_clock_slows_down_while_threads_switch_fast() {
    let sandbox = sandbox();
    sandbox.unprivileged("record -- ./waits phases 20000").succeeds();
    let lines = sandbox.ringscope("stream --json -l recording.rscope").succeeds().json_lines();
    let clock = lines.iter().filter(|line| line["event"] == "cpu-clock");
    let is_slow: Vec<bool> =
        clock.map(|line| line["fields"]["period"].as_u64().unwrap() > 10_000_000).collect();
    // A processor with counters needs no clock.
    if !is_slow.is_empty() {
        assert!(is_slow.contains(&true) && is_slow.last() == Some(&false), "{is_slow:?}");
    }
    let profile = Profile::read(&sandbox, "");
    assert_eq!(profile.0["unit"], "nanoseconds");
    let alone_ns = profile.total("alone") * profile.number("weight");
    assert!((1300e6..1800e6).contains(&alone_ns), "{alone_ns}");
}
