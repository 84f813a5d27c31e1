//! What `--kernel-functions` refuses. `cargo xtask guest` tests what it records.

use crate::harness::{Run, Sandbox, has_privilege};

#[test]
fn text_that_the_kernel_would_take_for_a_command_is_refused() {
    let sandbox = Sandbox::new();
    for glob in ["", "vfs_read:traceoff", "!vfs_read", "12", "vfs_read *"] {
        let mut record = sandbox.ringscope("record -e cpu-clock:u --kernel-functions");
        record.args([glob, "true"]).exits(1).says("is no pattern for kernel functions");
    }
}

#[test]
fn a_kernel_that_refuses_the_tracer_is_reported_and_the_command_does_not_run() {
    if !has_privilege() {
        return;
    }
    let sandbox = Sandbox::new();
    let list = ringscope_perf::tracefs::root().unwrap().join("available_filter_functions");
    let reason = match std::fs::File::open(list) {
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
            "this kernel refuses its function tracer even to root"
        }
        // It may still be switched off, and no function has this name.
        _ => "kernel function",
    };
    sandbox.ringscope("record --kernel-functions no_such_function touch ran").exits(1).says(reason);
    assert!(!sandbox.path("ran").exists() && !sandbox.path("recording.rscope").exists());
    sandbox.unprivileged("record --kernel-functions vfs_read true").exits(1).says("sudo");
}
