//! Snapshots that stalls and deadlines take.

use std::fs;
use std::time::{Duration, Instant};

use crate::harness::{Run, Running, Sandbox, has_privilege, has_program};

/// With the scheduler, a crowded machine would overwrite a region during its aftermath.
const QUIET: &str = "-e alignment-faults";

fn snapshots(sandbox: &Sandbox) -> Vec<String> {
    let names = fs::read_dir(sandbox.dir())
        .unwrap()
        .map(|it| it.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.starts_with("recording.2")).collect()
}

fn written(recorder: &Running) -> String {
    recorder.stderr_line("wrote ").split_whitespace().last().unwrap().to_owned()
}

#[test]
fn a_stalled_redis_leaves_a_snapshot_and_its_explanation() {
    if !has_privilege() || !has_program("redis-server") {
        return;
    }
    let sandbox = Sandbox::new();
    let redis = sandbox.start_redis();
    let arguments = format!("-p {} --overwrite -m 8M --snapshot-on-stall 500ms", redis.pid());
    sandbox.record_during(&arguments, |recorder| {
        sandbox.redis("-r 100 -i 0.002 ping").succeeds();
        sandbox.redis("debug sleep 0.6").succeeds();
        let late = sandbox.report(&format!("late {}", written(recorder)));
        recorder.stderr_line(late["incidents"][0]["text"].as_str().unwrap());
        assert!(late["incidents"][0]["duration_ns"].as_u64() >= Some(500_000_000));
    });
    assert_eq!(snapshots(&sandbox).len(), 1);
}

#[test]
fn a_server_that_hangs_leaves_a_snapshot_while_it_does() {
    if !has_privilege() || !has_program("redis-server") {
        return;
    }
    for (hang, cause) in
        [(["debug", "sleep", "600"], "sleep"), (["eval", "while true do end", "0"], "lua")]
    {
        let sandbox = Sandbox::new();
        let (redis, mut clients) = (sandbox.start_redis(), Vec::new());
        sandbox.redis("config set busy-reply-threshold 600000").succeeds();
        let arguments = format!("-p {} --overwrite --snapshot-on-stall 500ms", redis.pid());
        sandbox.record_during(&arguments, |recorder| {
            sandbox.redis("-r 100 -i 0.002 ping").succeeds();
            clients.push(sandbox.redis("").args(hang).start());
            let late = sandbox.report(&format!("late {}", written(recorder)));
            let incident = &late["incidents"][0];
            assert!(incident["duration_ns"].as_u64() >= Some(500_000_000));
            assert!(incident.to_string().to_lowercase().contains(cause), "{incident}");
            // Clients that pile up behind it are no news.
            clients.extend((0..2).map(|_| sandbox.redis("ping").start()));
            std::thread::sleep(Duration::from_millis(2500));
        });
        assert_eq!(snapshots(&sandbox).len(), 1);
    }
}

#[test]
fn idleness_leaves_none() {
    if !has_privilege() || !has_program("nginx") {
        return;
    }
    let sandbox = Sandbox::new();
    let nginx = sandbox.start_nginx();
    sandbox.record_during(
        &format!("-p {} --overwrite -m 2M --snapshot-on-stall 500ms", nginx.pid()),
        |_| {
            for _ in 0..3 {
                sandbox.fetch("page.html").succeeds();
                std::thread::sleep(Duration::from_millis(700));
            }
        },
    );
    assert_eq!(snapshots(&sandbox), [""; 0]);
}

#[test]
fn deadlines_on_spans_and_threads_take_snapshots_with_their_aftermath() {
    if !has_privilege() || !has_program("redis-server") {
        return;
    }
    let sandbox = Sandbox::new();
    let redis = sandbox.start_redis();
    let flight = format!("-p {} --overwrite -m 8M", redis.pid());
    let spans = "--span redis-server:debugCommand --span redis-server:echoCommand --deadline debugCommand=50ms";
    sandbox.record_during(&format!("{flight} {spans} {QUIET} --snapshot-after 2s"), |recorder| {
        let start = Instant::now();
        sandbox.redis("debug sleep 0.1").succeeds();
        sandbox.redis("echo aftermath").succeeds();
        let is_in_time = start.elapsed() < Duration::from_secs(2);
        recorder.stderr_line("over its deadline of 50ms");
        let regions = sandbox.ringscope("report regions").arg(written(recorder)).succeeds().stdout;
        assert!(
            regions.contains("debugCommand") && (regions.contains("echoCommand") || !is_in_time),
            "{regions}"
        );
    });
    sandbox.record_during(&format!("{flight} --deadline redis-server=100ms"), |recorder| {
        let busy =
            "local stop = redis.call('time')[1] + 2; while redis.call('time')[1] + 0 < stop do end";
        sandbox.redis("eval").args([busy, "0"]).succeeds();
        written(recorder);
        recorder.stderr_line("deadline");
    });
}

#[test]
fn a_stall_needs_a_flight_recorder_with_the_default_events() {
    let sandbox = Sandbox::new();
    sandbox.ringscope("record --snapshot-on-stall 1s true").exits(2).says("--overwrite");
    sandbox
        .ringscope("record --overwrite --snapshot-on-stall 1s -e cpu-clock true")
        .exits(2)
        .says("-e +EVENT");
    sandbox
        .unprivileged("record --overwrite --snapshot-on-stall 1s true")
        .exits(1)
        .says("needs BPF");
}
