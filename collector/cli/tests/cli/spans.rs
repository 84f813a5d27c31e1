//! `--span`: regions from binaries that were not built for it.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use serde_json::Value;

use crate::harness::{Run, Sandbox, has_privilege, has_program, wait_until};

/// The scheduler is left out where a test does not need it, which saves loading its programs.
const RECORD: &str = "record -e alignment-faults";

/// Each region's name, count and how many of those never ended, by name.
fn counts(sandbox: &Sandbox) -> String {
    let report = sandbox.report("regions");
    let line =
        |it: &Value| format!("{} {} {}", it["name"].as_str().unwrap(), it["count"], it["unclosed"]);
    let mut lines: Vec<_> = report["regions"].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines.join(", ")
}

/// The spans of a file as Chrome's complete events.
fn spans(sandbox: &Sandbox, file: &str) -> Vec<Value> {
    sandbox.ringscope(&format!("export {file} --format chrome -o spans.json")).succeeds();
    let trace: Value =
        serde_json::from_slice(&fs::read(sandbox.path("spans.json")).unwrap()).unwrap();
    trace["traceEvents"].as_array().unwrap().iter().filter(|it| it["ph"] == "X").cloned().collect()
}

fn lies_within(inner: &Value, outer: &Value) -> bool {
    let [start, len, outer_start, outer_len] =
        [&inner["ts"], &inner["dur"], &outer["ts"], &outer["dur"]].map(|it| it.as_f64().unwrap());
    outer_start <= start && start + len <= outer_start + outer_len
}

#[test]
fn every_way_to_leave_a_function_ends_its_region() {
    if !has_privilege() {
        return;
    }
    // The second build refers to a coroutine's function, and so gets no return probes.
    for (flags, whole_tails) in [(&["-O2"][..], 3), (&["-O2", "-Wl,-u,swapcontext"], 1)] {
        let sandbox = Sandbox::new();
        sandbox.compile("calls", flags);
        let wanted = ["leaf", "descend", "jumper", "tail_*", "choose", "spin"]
            .map(|name| format!("--span ./calls:{name}"));
        let run = sandbox.ringscope(&format!("{RECORD} {} ./calls", wanted.join(" "))).succeeds();
        assert_eq!(run.stdout, "done\n");
        assert_eq!(run.stderr.contains("timed up to that jump"), whole_tails < 3, "{}", run.stderr);
        assert_eq!(
            counts(&sandbox),
            "choose 10 0, descend 1000 0, jumper 10 5, leaf 30 0, spin 10 0, \
             tail_direct 10 0, tail_library 10 0, tail_pointer 10 0"
        );
        // The time of a tail call belongs to the function that made it.
        let spans = spans(&sandbox, "recording.rscope");
        let named = |name: &'static str| spans.iter().filter(move |it| it["name"] == name);
        for name in &["tail_direct", "tail_pointer", "tail_library"][..whole_tails] {
            let leaves = |outer| named("leaf").filter(|it| lies_within(it, outer)).count();
            assert!(named(name).all(|outer| leaves(outer) == 1), "{name}");
        }
    }
}

#[test]
fn children_and_threads_keep_their_probes_when_a_sibling_ends() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.compile("calls", &["-O2"]);
    sandbox
        .ringscope(&format!("{RECORD} --span ./calls:leaf taskset -c 0 ./calls siblings"))
        .succeeds();
    assert_eq!(counts(&sandbox), "leaf 360 0");
}

#[test]
fn hits_that_find_the_ring_full_are_counted() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.compile("calls", &["-O2"]);
    let script = "kill -STOP $PPID; ./calls storm; kill -CONT $PPID";
    sandbox.ringscope(&format!("{RECORD} -m 64K --span ./calls:leaf sh -c")).arg(script).succeeds();
    let (summary, regions) = (sandbox.report("summary"), sandbox.report("regions"));
    let [lost, kept, unclosed] =
        [&summary["lost"], &regions["regions"][0]["count"], &regions["regions"][0]["unclosed"]]
            .map(|it| it.as_u64().unwrap());
    assert!(lost > 0 && kept > 0, "{lost} lost, {kept} kept");
    assert_eq!(2 * kept - unclosed + lost, 2 * 50_000);
}

#[test]
fn exceptions_pass_through_probed_functions() {
    if !has_privilege() || !has_program("c++") {
        return;
    }
    let sandbox = Sandbox::new();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/workloads/orders.cpp");
    sandbox.command("c++").args(["-O2", "-o", "orders", source]).succeeds();
    let run =
        sandbox.ringscope(&format!("{RECORD} --span ./orders:shop::Till::* ./orders")).succeeds();
    assert_eq!(run.stdout, "taken: 20\n");
    assert_eq!(counts(&sandbox), "shop::Till::check 30 10, shop::Till::take 30 0");
}

/// Builds the program with these flags, and records it as a command that survives its exceptions.
fn check_embedder(flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/workloads/interpreter.cpp");
    sandbox.command("c++").args(["-shared", "-fPIC", "-o", "libinterpreter.so", source]).succeeds();
    sandbox.compile("embedder", flags);
    let record = format!("{RECORD} --span ./embedder:callback ./embedder");
    let run = sandbox.ringscope(&record).succeeds();
    assert_eq!((&*run.stdout, &*counts(&sandbox)), ("errors: 10\n", "callback 30 10"));
    sandbox
}

#[test]
fn a_librarys_exceptions_pass_through_a_program_in_c() {
    if !has_privilege() || !has_program("c++") {
        return;
    }
    let sandbox = check_embedder(&["-L.", "-linterpreter", "-Wl,-rpath,$ORIGIN"]);
    let record = format!("{RECORD} --span ./embedder:callback");

    let running = sandbox.command("./embedder").arg("forever").start();
    let maps = format!("/proc/{}/maps", running.child.id());
    wait_until("it runs", || fs::read_to_string(&maps).unwrap().contains("libinterpreter"));
    sandbox.ringscope(&format!("{record} -p {} --duration 500ms", running.child.id())).succeeds();
    assert!(sandbox.report("regions")["regions"][0]["unclosed"].as_u64().unwrap() > 1);
    assert!(fs::read_to_string(&maps).unwrap().contains("libinterpreter"));
}

#[test]
fn a_plugins_exceptions_pass_through_a_program_in_c() {
    if !has_privilege() || !has_program("c++") {
        return;
    }
    check_embedder(&["-DAS_PLUGIN"]);
}

#[test]
fn a_goroutine_keeps_its_calls_across_threads_and_stacks() {
    if !has_privilege() || !has_program("go") {
        return;
    }
    let sandbox = Sandbox::new();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/workloads/goroutines.go");
    let mut go = sandbox.command("go");
    go.args(["build", "-ldflags=-s -w", "-o", "server", source])
        .env("GOCACHE", sandbox.path("cache"))
        .succeeds();
    let spans = "--span ./server:main.(*server).handle --span ./server:main.grow";
    assert_eq!(
        sandbox.ringscope(&format!("{RECORD} {spans} ./server")).succeeds().stdout,
        "done\n"
    );
    assert_eq!(counts(&sandbox), "main.(*server).handle 40 0, main.grow 400 0");
    let regions = &sandbox.report("regions")["regions"];
    assert!(
        regions[0]["total_ns"].as_u64().unwrap() >= 40 * 5_000_000,
        "each call includes its sleep: {regions}"
    );
}

#[test]
fn a_stripped_program_in_a_container_is_probed_by_its_own_path() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.compile("calls", &["-O2"]);
    fs::create_dir(sandbox.path("app")).unwrap();
    let script = "mount -t tmpfs none app; objcopy --only-keep-debug calls app/server.debug
        objcopy --strip-all --add-gnu-debuglink=app/server.debug calls app/server; exec app/server lines";
    let mut server =
        sandbox.command("unshare").args(["-m", "sh", "-ec", script]).stdin(Stdio::piped()).start();
    server.stdout_line("ready");
    let arguments = format!(
        "-e alignment-faults -p {} --span {}:hidden",
        server.child.id(),
        sandbox.path("app/server").display()
    );
    sandbox.record_during(&arguments, |_| {
        server.child.stdin.as_mut().unwrap().write_all(b"1\n2\n3\n").unwrap();
        server.stdout_line("did 3");
    });
    assert_eq!(counts(&sandbox), "hidden 3 0");
}

#[test]
fn what_is_not_there_gets_the_nearest_names() {
    let sandbox = Sandbox::new();
    sandbox.compile("calls", &["-O2"]);
    sandbox.ringscope("record --span ./calls:decend true").exits(1).says("did you mean descend");
    sandbox
        .ringscope("record --span ./calls:app:begin,end true")
        .exits(1)
        .says("built without any");
    sandbox
        .ringscope("record --span ./nothing:main true")
        .exits(1)
        .says("no program or library ./nothing");
    sandbox.ringscope("record --span /etc/passwd:main true").exits(1).says("no ELF program");
    sandbox
        .ringscope("record --span libc.so.6:strlen true")
        .exits(1)
        .says("picks an implementation");
    sandbox.ringscope("record --span main true").exits(2).says("FILE:FUNCTION");
    sandbox.unprivileged("record --span ./calls:leaf true").exits(1).says("sudo");
    assert!(!sandbox.path("recording.rscope").exists());
    let listed = sandbox.ringscope("list ./calls:tail").succeeds().stdout;
    let words: Vec<_> = listed.split_whitespace().filter(|&word| word != "function").collect();
    assert_eq!(words, ["tail_direct", "tail_library", "tail_pointer"]);
}

#[test]
fn redis_commands_become_regions_that_deadlines_and_excerpts_know() {
    if !has_privilege() || !has_program("redis-server") {
        return;
    }
    let sandbox = Sandbox::new();
    let redis = sandbox.start_redis();
    let spans = "--span redis-server:getCommand --span redis-server:debugCommand";
    sandbox.record_during(&format!("-p {} {spans}", redis.pid()), |_| {
        sandbox.redis("-r 100 get key").succeeds();
        sandbox.redis("debug sleep 0.1").succeeds();
    });
    assert_eq!(counts(&sandbox), "debugCommand 1 0, getCommand 100 0");
    let late = sandbox.report("late --deadline debugCommand=50ms");
    assert_eq!(
        (&late["deadlines"][0]["misses"], &late["incidents"][0]["span"]),
        (&1.into(), &"redis-server:debugCommand".into())
    );
    // The wait's stack passes the place whose return address a probe had replaced.
    let waits = sandbox.report("waits");
    let has = |wait: &Value, function: &str| {
        wait["frames"].as_array().unwrap().contains(&function.into())
    };
    assert!(
        waits["waits"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| has(it, "debugCommand") && has(it, "aeMain")),
        "{waits:#}"
    );
    sandbox.ringscope("export --format rscope -o excerpt").succeeds();
    assert_eq!(
        sandbox.report("regions excerpt")["regions"][1]["count"],
        sandbox.report("regions")["regions"][1]["count"]
    );
}

#[test]
fn postgres_gives_its_queries_and_the_titles_of_its_processes() {
    if !has_privilege() || !has_program("pg_ctlcluster") {
        return;
    }
    let sandbox = Sandbox::new();
    let postgres = sandbox.start_postgres();
    let queries = ["SELECT 6 * 7", "SELECT 1 / 0", "CREATE ROLE a PASSWORD 'hunter2'"];
    let arguments =
        format!("-p {} --span postgres:postgresql:query__start,query__done", postgres.pid());
    sandbox.record_during(&arguments, |_| _ = sandbox.psql(&queries).run());
    assert_eq!(counts(&sandbox), "query__start 3 1");
    let late = sandbox.report("late --deadline query__start=1ns");
    let text = late["incidents"][0]["text"].as_str().unwrap();
    assert!(text.starts_with("postgresql:query__start \""), "{text}");
    let spans = spans(&sandbox, "recording.rscope");
    let texts: Vec<_> = spans.iter().filter_map(|it| it["args"]["arg0"].as_str()).collect();
    assert_eq!(texts, [queries[0], queries[1], "CREATE ROLE a PASSWORD '<REDACTED>'"]);
    let processes = sandbox.ringscope("report processes").succeeds().stdout;
    assert!(
        processes.contains("postgres: checkpointer")
            && processes.contains("postgres: postgres postgres [local]"),
        "{processes}"
    );
}
