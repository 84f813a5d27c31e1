//! The names in a profile, for every way in which code gets into a process.

use super::{OPTIMISED, Profile};
use crate::harness::{Run, Sandbox, has_privilege, has_program};
use std::fs;

const SAMPLE: &str = "-e cpu-clock -F 999";

/// Builds `shares.c` as `file`, with its hot function called `name`.
fn build_as(sandbox: &Sandbox, file: &str, name: &str, flags: &[&str]) {
    let define = format!("-DSPIN={name}");
    let built = sandbox.compile("shares", &[&OPTIMISED[..], &[&define], flags].concat());
    fs::rename(built, sandbox.path(file)).unwrap();
}

fn record_script(sandbox: &Sandbox, script: &str) -> Profile {
    sandbox.ringscope(&format!("record {SAMPLE} -- sh -ec")).arg(script).succeeds();
    Profile::read(sandbox, "")
}

#[test]
fn every_kind_of_linking_gets_its_names() {
    if !has_program("ld.lld") {
        return;
    }
    let sandbox = Sandbox::new();
    let kinds: [(&str, &[&str]); 6] = [
        ("bfd_pie", &["-fuse-ld=bfd", "-fPIE", "-pie"]),
        ("bfd_fixed", &["-fuse-ld=bfd", "-no-pie"]),
        ("lld_pie", &["-fuse-ld=lld", "-fPIE", "-pie"]),
        ("lld_fixed", &["-fuse-ld=lld", "-no-pie"]),
        ("all_static", &["-static"]),
        ("debug_frame", &["-fno-asynchronous-unwind-tables"]),
    ];
    kinds.iter().for_each(|(name, flags)| build_as(&sandbox, name, name, flags));
    let profile = record_script(&sandbox, &kinds.map(|(name, _)| format!("./{name}")).join(";"));
    profile.has(0.08, &kinds.map(|(name, _)| name)).has(0.9, &["main"]);
}

#[test]
fn inlined_functions_have_frames_and_lines() {
    let sandbox = Sandbox::new();
    sandbox.compile("shares", &OPTIMISED);
    let profile = Profile::record(&sandbox, &format!("{SAMPLE} -- ./shares 200"));
    let tree = profile.0["tree"].as_array().unwrap();
    let at = tree.iter().position(|node| node["name"] == "step").unwrap();
    assert_eq!((&tree[at - 1]["name"], &tree[at]["inlined"]), (&"spin".into(), &true.into()));

    let lines = sandbox.report("profile --lines");
    let step =
        lines["lines"].as_array().unwrap().iter().find(|line| line["name"] == "step").unwrap();
    let source = fs::read_to_string(step["file"].as_str().unwrap()).unwrap();
    let line = source.lines().nth(step["line"].as_u64().unwrap() as usize - 1).unwrap();
    assert!(line.contains("void step("), "{line}");
}

#[test]
fn rust_and_cpp_names_are_demangled() {
    let sandbox = Sandbox::new();
    build_as(&sandbox, "cpp", "_ZN5audio5Mixer4spinEm", &[]);
    build_as(&sandbox, "rust", "_ZN5audio5mixer4spin17h0123456789abcdefE", &[]);
    build_as(&sandbox, "rust-v0", "_RNvNtCs1234_5video5codec4spin", &["-g0"]);
    let expected =
        ["audio::Mixer::spin(unsigned long)", "audio::mixer::spin", "video::codec::spin"];
    record_script(&sandbox, "./cpp; ./rust; ./rust-v0").has(0.2, &expected);
}

#[test]
fn a_stripped_function_is_an_offset_until_its_debug_file_is_there() {
    let sandbox = Sandbox::new();
    for build_id in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        // With `run` exported, a careless lookup would take it for its nameless neighbours.
        build_as(&sandbox, "program", "spin", &[build_id, "-Wl,--export-dynamic-symbol=run"]);
        let split = "objcopy --only-keep-debug program program.debug; \
                     objcopy --strip-all --add-gnu-debuglink=program.debug program; ./program";
        record_script(&sandbox, split).has(0.5, &["spin", "seventy"]);
        let symbols = sandbox.command("nm").arg("program.debug").succeeds().stdout;
        let address = symbols.lines().find_map(|line| line.strip_suffix(" T spin")).unwrap();

        build_as(&sandbox, "program.debug", "of_another_build", &[build_id]);
        let profile = record_script(&sandbox, "./program");
        profile.has(0.8, &[&format!("program+0x{}", address.trim_start_matches('0')), "run"]);
        assert!(profile.share_where("self", |name, _| name == "run") < 0.1);
    }
}

#[test]
fn a_library_that_was_unloaded_keeps_its_names() {
    let sandbox = Sandbox::new();
    sandbox.compile("places", &OPTIMISED);
    for name in ["first", "other"] {
        build_as(&sandbox, &format!("{name}.so"), name, &["-shared", "-fPIC"]);
    }
    let profile = record_script(&sandbox, "./places libraries ./first.so ./other.so");
    profile.has(0.3, &["first", "other"]).has(0.8, &["load_in_turn"]);
}

#[test]
fn short_lived_processes_have_names() {
    let sandbox = Sandbox::new();
    sandbox.compile("shares", &OPTIMISED);
    let profile = record_script(&sandbox, "for i in $(seq 40); do ./shares 3; done");
    profile.has(0.3, &["spin", "main"]);
    assert!(profile.total("[unknown]") < 0.02);
}

#[test]
fn a_binary_that_is_replaced_has_the_names_of_each_version() {
    let sandbox = Sandbox::new();
    for name in ["first", "written_over", "renamed_over"] {
        build_as(&sandbox, name, name, &[]);
    }
    let script = "cp first program; ./program 200; cp written_over program; ./program 200; \
                  mv renamed_over program; ./program 200; rm program";
    record_script(&sandbox, script).has(0.2, &["first", "written_over", "renamed_over"]);
}

#[test]
fn another_mount_namespace_has_its_own_binaries_and_debug_files() {
    if !has_privilege() || !has_program("unshare") {
        return;
    }
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("bin")).unwrap();
    build_as(&sandbox, "bin/program", "outside", &[]);
    build_as(&sandbox, "inside", "inside", &["-Wl,--build-id=0xabcdef01"]);
    // The debug file can be found only by its build id, and only in there.
    let script = "mkdir -p debug/.build-id/ab; \
        objcopy --only-keep-debug inside debug/.build-id/ab/cdef01.debug; strip inside; \
        unshare --mount sh -ec 'mount -t tmpfs none bin; cp inside bin/program; \
            mkdir -p /usr/lib/debug; mount --bind debug /usr/lib/debug; bin/program 300'";
    let profile = record_script(&sandbox, script);
    profile.has(0.5, &["inside", "main"]);
    assert_eq!(profile.total("outside"), 0.0);
}

#[test]
fn generated_code_is_named_from_a_map_that_comes_late() {
    let sandbox = Sandbox::new();
    sandbox.compile("places", &OPTIMISED);
    let map = sandbox.ringscope(&format!("record {SAMPLE} -- ./places jit")).succeeds().stdout;
    fs::remove_file(map.trim()).unwrap();
    Profile::read(&sandbox, "").has(0.8, &["JS:count down"]);
}

#[test]
fn the_vdso_is_unwound() {
    let sandbox = Sandbox::new();
    sandbox.compile("places", &OPTIMISED);
    let profile = record_script(&sandbox, "./places vdso");
    assert!(profile.share_where("self", |_, module| module == "[vdso]") > 0.1);
    profile.has(0.8, &["read_clock"]);
}

#[test]
fn kernel_frames_stand_on_the_user_s() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.compile("places", &OPTIMISED);
    record_script(&sandbox, "./places kernel").has(0.6, &["vfs_read", "read_zeros", "main"]);
}
