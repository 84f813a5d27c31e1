//! Programs in Python, Java, JavaScript and Go show their own functions, where they ran and waited.

use super::Profile;
use crate::harness::{Run, Sandbox, has_privilege, has_program, unmet};
use serde_json::Value;
use std::path::{Path, PathBuf};

/// Debian's, which is stripped.
const PYTHON: &str = "/usr/bin/python3";
const NODE_FLAGS: &str = "--perf-basic-prof --interpreted-frames-native-stack";

/// A sandbox with this file of `workloads/languages`.
pub(super) fn with_source(file: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/workloads/languages");
    std::fs::copy(dir.join(file), sandbox.path(file)).unwrap();
    sandbox
}

/// Debian's Python, and those that `$RINGSCOPE_PYTHONS` lists as a `PATH` would.
fn pythons() -> Vec<PathBuf> {
    let others = std::env::var_os("RINGSCOPE_PYTHONS");
    let debian = (Path::new(PYTHON).exists() || unmet(PYTHON)).then(|| PYTHON.into());
    debian.into_iter().chain(others.iter().flat_map(std::env::split_paths)).collect()
}

/// Before 3.11 a method has no class in its name.
fn count_function(profile: &Profile) -> &'static str {
    if profile.total("Läger.count") > 0.0 { "Läger.count" } else { "count" }
}

#[track_caller]
fn assert_seventy_to_thirty(profile: &Profile, seventy: &str, thirty: &str) {
    profile.has(0.25, &[seventy]).has(0.1, &[thirty]);
    let share = profile.total(seventy) / (profile.total(seventy) + profile.total(thirty));
    assert!((share - 0.7).abs() < 0.1, "{seventy} has {share} of both");
}

/// How many waits had `function` in their stack.
fn waits_in(sandbox: &Sandbox, function: &str) -> u64 {
    let report = sandbox.report("waits");
    let is_in = |site: &&Value| site["frames"].to_string().contains(function);
    let sites = report["waits"].as_array().unwrap().iter().filter(is_in);
    sites.map(|site| site["count"].as_u64().unwrap()).sum()
}

/// The text of the line of `file` that has the highest own weight.
fn hottest_line(sandbox: &Sandbox, file: &str) -> String {
    let report = sandbox.report("profile --lines");
    let lines = report["lines"].as_array().unwrap();
    let own: u64 = lines.iter().map(|line| line["self"].as_u64().unwrap()).sum();
    assert_eq!(own, report["weight"], "every sample is in some row");
    let is_in_file = |it: &&Value| it["file"].as_str().unwrap().ends_with(file) && it["line"] != 0;
    let number = lines.iter().find(is_in_file).unwrap()["line"].as_u64().unwrap();
    let source = std::fs::read_to_string(sandbox.path(file)).unwrap();
    source.lines().nth(number as usize - 1).unwrap().to_owned()
}

#[test]
fn python_s_functions_lie_among_the_native_ones() {
    for python in pythons().into_iter().filter(|_| has_privilege()) {
        println!("{}", python.display());
        let sandbox = with_source("shop.py");
        let profile = Profile::record(&sandbox, &format!("-- {} shop.py 6", python.display()));
        assert_seventy_to_thirty(&profile, "price", count_function(&profile));
        assert!(hottest_line(&sandbox, "shop.py").ends_with("# The hot line."));
        assert!(waits_in(&sandbox, "await_supplier") >= 5);

        let folded = sandbox.ringscope("export --format folded -o -").succeeds().stdout;
        let through_c = folded.lines().filter(|stack| stack.contains(";compare;"));
        let in_order = |stack: &str| {
            let places = [";main;", ";sort_in_c;", "qsort", ";compare;"].map(|it| stack.find(it));
            places[0].is_some() && places.is_sorted()
        };
        assert_eq!(through_c.clone().find(|stack| !in_order(stack)), None);
        assert!(through_c.count() > 0);

        let by_self = sandbox.report("profile --sort self");
        assert_eq!(by_self["functions"][0]["module"], "shop.py");
    }
}

#[test]
fn python_that_runs_already_and_its_children_are_read() {
    if !has_privilege() || pythons().is_empty() {
        return;
    }
    let sandbox = with_source("shop.py");
    let shop = sandbox.command(PYTHON).args(["shop.py", "1000"]).start();
    shop.stdout_line("open");
    let profile = Profile::record(&sandbox, &format!("-p {} --duration 1s", shop.child.id()));
    profile.has(0.3, &["price"]).has(0.9, &["main"]);

    // Each child is gone long before its samples are unwound.
    let script = "import os, time\n\
        def brief():\n  while time.thread_time() < 0.03: pass\n\
        for _ in range(10):\n  if os.fork() == 0: brief(); os._exit(0)\n  os.wait()";
    sandbox.ringscope(&format!("record -- {PYTHON} -c")).arg(script).succeeds();
    Profile::read(&sandbox, "").has(0.4, &["brief"]);
}

#[test]
fn python_s_long_calls_are_seen_without_privilege() {
    if pythons().is_empty() {
        return;
    }
    let sandbox = with_source("shop.py");
    sandbox.unprivileged(&format!("record -- {PYTHON} shop.py 6")).succeeds();
    Profile::read(&sandbox, "").has(0.3, &["price", "main"]).has(0.05, &["Läger.count"]);
    assert!(waits_in(&sandbox, "await_customers") >= 1);
}

#[test]
fn java_needs_no_flag() {
    if !has_privilege() || !has_program("javac") {
        return;
    }
    let sandbox = with_source("Shop.java");
    sandbox.command("javac").arg("Shop.java").succeeds();
    let profile = Profile::record(&sandbox, "-- java Shop 8");
    assert_seventy_to_thirty(&profile, "Shop.price", "Shop.count");
    assert!(profile.total("JavaMain") >= profile.total("Shop.main"), "its stacks are whole");
    assert!(hottest_line(&sandbox, "Shop.java").contains("value >>> 29"));
    assert!(waits_in(&sandbox, "Shop.awaitSupplier") >= 7);
}

#[test]
fn node_is_named_with_the_flags_that_are_advised() {
    if !has_privilege() || !has_program("node") {
        return;
    }
    let sandbox = with_source("shop.js");
    let advice = sandbox.ringscope("record -- node shop.js 3").succeeds().stderr;
    assert!(advice.contains(&format!("start Node with `{NODE_FLAGS}`")), "{advice}");

    let printed = sandbox.ringscope(&format!("record -- node {NODE_FLAGS} shop.js 8")).succeeds();
    std::fs::remove_file(format!("/tmp/perf-{}.map", printed.stdout.split(' ').next().unwrap()))
        .unwrap();
    assert_seventy_to_thirty(&Profile::read(&sandbox, ""), "price", "count");
    assert!(waits_in(&sandbox, "awaitSupplier") >= 7);

    // A jitdump has lines too.
    Profile::record(&sandbox, "-- node --perf-prof shop.js 6").has(0.25, &["price"]);
    assert!(hottest_line(&sandbox, "shop.js").contains("28e6"));
}

/// Builds `./shop`.
pub(super) fn build_go() -> Sandbox {
    let sandbox = with_source("shop.go");
    sandbox
        .command("go")
        .args(["build", "shop.go"])
        .env("GOCACHE", sandbox.path("cache"))
        .succeeds();
    sandbox
}

#[test]
fn go_has_its_names() {
    if !has_privilege() || !has_program("go") {
        return;
    }
    let sandbox = build_go();
    assert_seventy_to_thirty(&Profile::record(&sandbox, "-- ./shop"), "main.price", "main.count");
    assert!(waits_in(&sandbox, "main.awaitSupplier") >= 4);
}
