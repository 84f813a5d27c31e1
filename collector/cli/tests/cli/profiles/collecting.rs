//! What is sampled, and how far the stacks reach.

use super::{OPTIMISED, Profile};
use crate::harness::{Run, Sandbox, has_privilege, wait_until};
use std::fs;

fn diagnostics(sandbox: &Sandbox) -> String {
    sandbox.report("summary")["diagnostics"].to_string()
}

#[test]
fn two_callers_get_their_shares_after_the_binary_is_gone() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    let binary = sandbox.compile("shares", &OPTIMISED);
    sandbox.ringscope("record -- ./shares 800").succeeds();
    fs::remove_file(binary).unwrap();
    let profile = Profile::read(&sandbox, "");
    profile.has_shares();
    assert!(profile.number("cut_short") < 0.05 * profile.number("samples"));

    let table = sandbox.ringscope("report profile").succeeds().stdout;
    assert!(table.contains("Children") && table.contains("Self") && table.contains("seventy"));
    let tree = sandbox.ringscope("report profile --tree").succeeds().stdout;
    let column = |name| tree.lines().find_map(|line| line.find(name)).unwrap();
    assert_eq!(column(" seventy"), column(" thirty"), "{tree}");
    assert_eq!(column(" spin"), column(" seventy") + 2, "{tree}");
}

#[test]
fn an_unprivileged_user_gets_the_same_shares() {
    let sandbox = Sandbox::new();
    let binary = sandbox.compile("shares", &OPTIMISED);
    sandbox.unprivileged("record -- ./shares 800").succeeds();
    fs::remove_file(binary).unwrap();
    Profile::read(&sandbox, "").has_shares();
}

#[test]
fn frame_pointers_give_stacks_and_their_lack_is_reported() {
    let sandbox = Sandbox::new();
    sandbox.compile("shares", &["-O0"]);
    Profile::record(&sandbox, "-e cpu-clock --call-graph fp -- ./shares 200").has_shares();
    sandbox.compile("shares", &OPTIMISED);
    let profile = Profile::record(&sandbox, "-e cpu-clock --call-graph fp -- ./shares");
    assert!(profile.number("cut_short") > 0.8 * profile.number("samples"));
    assert!(diagnostics(&sandbox).contains("record with --call-graph dwarf"));
}

#[test]
fn without_a_call_graph_only_the_function_that_ran_is_named() {
    let sandbox = Sandbox::new();
    sandbox.compile("shares", &OPTIMISED);
    let profile = Profile::record(&sandbox, "-e cpu-clock --call-graph none -- ./shares");
    profile.has(0.8, &["spin"]);
    assert_eq!(profile.total("seventy"), profile.share_where("self", |name, _| name == "seventy"));
    assert_eq!(profile.number("cut_short"), 0.0);
}

#[test]
fn a_stack_that_is_cut_short_names_the_flag_that_mends_it() {
    let sandbox = Sandbox::new();
    sandbox.compile("places", &OPTIMISED);
    let flag = "--call-graph dwarf,65528";
    sandbox.ringscope("record -e cpu-clock -F 999 -- ./places deep").succeeds().says(flag);
    assert!(diagnostics(&sandbox).contains(flag));
    let cut = Profile::read(&sandbox, "");
    assert!(cut.number("cut_short") > 0.8 * cut.number("samples"));
    assert_eq!(cut.0["tree"][0]["name"], "[stack cut short]");

    let whole = Profile::record(&sandbox, &format!("-e cpu-clock -F 999 {flag} -- ./places deep"));
    whole.has(0.8, &["main", "descend"]);
    assert!(whole.total("descend") <= 1.0, "recursion counts once");
}

#[test]
fn stacks_reach_the_root_of_a_thread_and_through_a_signal() {
    let sandbox = Sandbox::new();
    sandbox.compile("places", &OPTIMISED);
    Profile::record(&sandbox, "-e cpu-clock -F 999 -- ./places signal")
        .has(0.8, &["on_signal", "main"]);
    let threaded = Profile::record(&sandbox, "-e cpu-clock -F 999 -- ./places thread");
    threaded.has(0.8, &["worker"]);
    assert!(threaded.number("cut_short") < 0.1 * threaded.number("samples"));
}

#[test]
fn several_events_are_kept_apart_and_count_as_events() {
    let sandbox = Sandbox::new();
    sandbox.compile("shares", &OPTIMISED);
    sandbox.ringscope("record -e cpu-clock/freq=999/,page-faults -- ./shares").succeeds();
    let events = sandbox.report("summary")["events"].clone();
    let lines = sandbox.ringscope("stream --json -l recording.rscope").succeeds().json_lines();
    assert_eq!(events.as_object().unwrap().len(), 2);
    for (name, count) in events.as_object().unwrap() {
        let profile = Profile::read(&sandbox, &format!("--event {name}"));
        assert_eq!(profile.0["samples"], *count);
        assert_eq!(profile.total("spin") > 0.8, name != "page-faults");
        assert_eq!(lines.iter().filter(|line| line["event"] == **name).count(), *count);
    }
    sandbox.ringscope("report profile --event cycles").exits(1).says("page-faults");
}

#[test]
fn time_off_the_cpu_goes_to_the_stack_that_blocked() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.compile("places", &OPTIMISED);
    for events in ["", "-e cpu-clock"] {
        sandbox.ringscope(&format!("record {events} --off-cpu -- ./places naps")).succeeds();
        let ns = |weight: &str, function: &str| {
            let profile = Profile::read(&sandbox, &format!("--weight {weight}"));
            profile.total(function) * profile.number("weight")
        };
        assert!(ns("off-cpu", "long_nap") > 290e6, "{events}");
        assert!(ns("on-cpu", "burn") > ns("on-cpu", "long_nap"));
        let parts_ns = ns("on-cpu", "main") + ns("off-cpu", "main");
        assert!((ns("wall", "main") - parts_ns).abs() < 0.05 * parts_ns);
    }
    sandbox.unprivileged("record --off-cpu -- true").exits(1).says("sudo");
}

#[test]
fn a_tracepoint_gets_stacks_with_g() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.compile("places", &OPTIMISED);
    let profile = Profile::record(&sandbox, "-g -e sched:sched_switch -- ./places naps");
    let summary = sandbox.report("summary");
    assert_eq!(summary["events"], serde_json::json!({"sched:sched_switch": summary["total"]}));
    assert_eq!(profile.0["event"], "sched:sched_switch");
    profile.has(0.0, &["long_nap", "short_nap"]);
}

#[test]
fn a_running_process_is_unwound_from_its_first_sample() {
    let sandbox = Sandbox::new();
    let binary = sandbox.compile("shares", &OPTIMISED);
    let running = sandbox.command(&binary).arg("100000").start();
    let pid = running.child.id();
    let maps = || fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
    wait_until("it has started", || maps().contains("/shares") && maps().contains("libc"));
    fs::remove_file(binary).unwrap();
    let arguments = format!("-e cpu-clock -p {pid} --duration 1s");
    Profile::record(&sandbox, &arguments).has(0.8, &["main", "spin"]);
}

#[test]
fn each_part_has_its_own_names_and_the_parts_add_up() {
    let sandbox = Sandbox::new();
    sandbox.compile("shares", &OPTIMISED);
    sandbox
        .ringscope("record -e cpu-clock -F 999 --switch-output 200ms -o p -- ./shares 600")
        .succeeds();
    let names = fs::read_dir(sandbox.dir()).unwrap().map(|entry| entry.unwrap().file_name());
    let mut parts: Vec<_> = names
        .map(|name| name.into_string().unwrap())
        .filter(|name| name.starts_with('p'))
        .collect();
    parts.sort();
    let profiles: Vec<_> = parts.iter().map(|part| Profile::read(&sandbox, part)).collect();
    let has_names = |part: &&Profile| part.total("main") > 0.0 && part.total("spin") > 0.0;
    assert!(profiles.iter().filter(has_names).count() >= 2);
    let sum: f64 = profiles.iter().map(|part| part.number("samples")).sum();
    let together = Profile::read(&sandbox, &parts.join(" "));
    assert_eq!(together.number("samples"), sum);
    // A sample whose stack a part failed to define would be cut short there alone.
    let cut_short: f64 = profiles.iter().map(|part| part.number("cut_short")).sum();
    assert_eq!(together.number("cut_short"), cut_short);
}

#[test]
fn snapshots_hold_the_samples_up_to_their_moment_once() {
    let sandbox = Sandbox::new();
    sandbox.compile("shares", &OPTIMISED);
    let script = format!("./shares 200 && {} ctl socket snapshot", crate::harness::RINGSCOPE);
    let mut record =
        sandbox.ringscope("record -e cpu-clock -F 999 --overwrite --control-socket socket -o s");
    record.args(["--", "sh", "-c", &script]).succeeds();
    let names = fs::read_dir(sandbox.dir()).unwrap().map(|entry| entry.unwrap().file_name());
    let snapshot =
        names.map(|name| name.into_string().unwrap()).find(|name| name.starts_with("s.")).unwrap();
    let in_spin = |files: &str| {
        let profile = Profile::read(&sandbox, files);
        (profile.total("spin") * profile.number("weight")).round()
    };
    assert!(in_spin("s") > 50.0);
    assert_eq!(in_spin(&snapshot), in_spin("s"));
    assert_eq!(in_spin(&format!("{snapshot} s")), in_spin("s"));
}

#[test]
fn kept_and_lost_samples_add_up() {
    let sandbox = Sandbox::new();
    sandbox.compile("pages", &[]);
    let produced = |arguments: &str| {
        sandbox
            .ringscope(&format!("record -e page-faults:u {arguments} -- ./pages 20000"))
            .succeeds();
        let summary = sandbox.report("summary");
        ["total", "lost"].map(|key| summary[key].as_f64().unwrap())
    };
    let [all, none] = produced("-m 4M");
    let [kept, lost] = produced("--call-graph dwarf,8192 -m 16K");
    assert!(none == 0.0 && lost > 0.0);
    // The loader touches a page more or fewer, depending on where things are placed.
    assert!((kept + lost - all).abs() <= 10.0, "{kept} + {lost} of {all}");
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.ringscope("record --call-graph lbr -- true").exits(2).says("fp, dwarf");
    sandbox.ringscope("record --call-graph dwarf,1M -- true").exits(2).says("65528");
    sandbox.ringscope("record -m 4K --call-graph dwarf,8192 -- true").exits(1).says("-m");
    sandbox.ringscope("record -e cpu-clock -- true").succeeds();
    sandbox.ringscope("report profile --weight off-cpu").exits(1).says("--off-cpu");
    sandbox.ringscope("report sched --tree").exits(2).says("report profile");
}
