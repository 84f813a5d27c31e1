//! A time namespace, around the command or the recorder, moves nothing in a recording.

use crate::harness::{RINGSCOPE, Run, Sandbox, has_privilege, has_program};

/// Longer than any of these recordings, and shorter than the offsets.
const MINUTE_NS: i64 = 60_000_000_000;

#[test]
fn all_sources_keep_one_clock() {
    if !has_privilege() || !has_program("unshare") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.compile_with_sdk("probed", &[]);
    sandbox.compile("shares", &[]);
    let work = "./shares 50; ./probed slow; ./probed threads 3";
    let enter = |seconds| format!("unshare --time --fork --monotonic={seconds}");
    for (outer, inner) in [(0, 100_000), (0, -100), (100_000, 0), (-100, 100_000)] {
        let (outer, inner) = (enter(outer), enter(inner));
        let script = format!("{outer} '{RINGSCOPE}' record -m 32M -- {inner} sh -ec '{work}'");
        sandbox.command("sh").args(["-c", &script]).succeeds();

        let summary = sandbox.report("summary");
        assert!(summary["duration_ns"].as_i64().unwrap() < MINUTE_NS, "{script}: {summary:#}");
        let regions = sandbox.report("regions");
        let region =
            |name| regions["regions"].as_array().unwrap().iter().find(|it| it["name"] == name);
        let slow_ns = region("slow").unwrap()["total_ns"].as_i64().unwrap();
        assert!((20_000_000..MINUTE_NS).contains(&slow_ns), "{script}: {regions:#}");
        assert_eq!(region("thread").unwrap()["count"], 3, "{script}");
        let profile = sandbox.report("profile");
        let mut functions = profile["functions"].as_array().unwrap().iter();
        assert!(functions.any(|function| function["name"] == "spin"), "{script}");
        let sched = sandbox.report("sched");
        let mut threads = sched["threads"].as_array().unwrap().iter();
        assert!(threads.any(|thread| thread["name"] == "shares"), "{script}");
    }
}
