//! The recorder keeps no file of the program's open.

use crate::harness::{Run, Sandbox, has_privilege, has_program};
use std::fs;

/// Runs `script` under the recorder, with a tmpfs of 20 MB at `disk`, which it then unmounts.
#[track_caller]
fn record_on_small_disk(sandbox: &Sandbox, options: &str, script: &str) {
    fs::create_dir(sandbox.path("disk")).unwrap();
    // The recorder has a file open for the moment in which it copies it.
    let script = format!(
        "mount -t tmpfs -o size=20M none disk; {script}; \
         tries=0; until umount disk; do tries=$((tries + 1)); [ $tries -lt 20 ]; sleep 0.05; done"
    );
    let mut record = sandbox.ringscope(&format!("record {options} -- unshare --mount sh -ec"));
    record.arg(script).succeeds();
}

fn names(sandbox: &Sandbox, report: &str) -> Vec<String> {
    let report = sandbox.report(report);
    let functions = report["functions"].as_array().unwrap().iter();
    functions.map(|function| function["name"].as_str().unwrap().to_owned()).collect()
}

/// `shares`, with 4 MB of data.
fn build_large(sandbox: &Sandbox, flags: &[&str]) {
    fs::write(sandbox.path("data.c"), "char data[4000000] = {1};").unwrap();
    sandbox.compile("shares", &[&["data.c"], flags].concat());
}

const COPY_RUN_DELETE: &str =
    "for i in $(seq 30); do cp shares disk/$i; disk/$i 20; rm disk/$i; done";

#[test]
fn sampled_binaries_that_are_deleted_free_their_disk_and_keep_their_names() {
    if !has_privilege() || !has_program("unshare") {
        return;
    }
    let sandbox = Sandbox::new();
    build_large(&sandbox, &[]);
    record_on_small_disk(&sandbox, "-e cpu-clock -F 999", COPY_RUN_DELETE);
    let names = names(&sandbox, "profile --tree");
    assert!(
        ["spin", "seventy", "main"].iter().all(|name| names.contains(&name.to_string())),
        "{names:?}"
    );
}

#[test]
fn traced_binaries_do_too() {
    if !has_privilege() || !has_program("unshare") {
        return;
    }
    let sandbox = Sandbox::new();
    build_large(&sandbox, &["-finstrument-functions"]);
    // With a glob, each program waits until its symbols are read.
    record_on_small_disk(&sandbox, "-e alignment-faults --functions=seventy", COPY_RUN_DELETE);
    assert!(names(&sandbox, "calls").contains(&"seventy".to_owned()));
}

#[test]
fn a_debug_file_and_a_map_of_generated_code_are_let_go() {
    if !has_privilege() || !has_program("unshare") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.compile("places", &[]);
    let script = "objcopy --only-keep-debug places disk/places.debug; \
        objcopy --strip-all --add-gnu-debuglink=disk/places.debug places disk/places; \
        unshare --mount sh -ec 'mount --bind disk /tmp; /tmp/places jit; /tmp/places deep'; \
        rm disk/places*";
    record_on_small_disk(&sandbox, "-e cpu-clock -F 999", script);
    let names = names(&sandbox, "profile");
    assert!(
        ["JS:count down", "descend"].iter().all(|name| names.contains(&name.to_string())),
        "{names:?}"
    );
}

#[test]
fn the_recorder_has_copies_open_and_no_file_of_the_program() {
    let sandbox = Sandbox::new();
    sandbox.compile("shares", &[]);
    // A descriptor may close while they are listed.
    let script = "./shares 600; sleep 0.5; ls -l /proc/$PPID/fd || true; cat /proc/$PPID/maps";
    let held = sandbox.ringscope("record -e cpu-clock -- sh -ec").arg(script).succeeds().stdout;
    assert!(held.contains("memfd:ringscope-binary") && !held.contains("/shares"), "{held}");
}
