//! Recordings survive other recorders, failed starts, failed snapshots and their own command.

use super::*;
use crate::harness::{RINGSCOPE, has_privilege, has_program};
use std::os::unix::fs::PermissionsExt;

/// Every file and directory, with what would show that it was replaced or written.
fn listing(sandbox: &Sandbox) -> String {
    let script = "find . -type d -print -o -printf '%p %i %s %T@\n' | sort";
    sandbox.command("sh").args(["-c", script]).succeeds().stdout
}

#[test]
fn a_second_recorder_leaves_the_running_ones_output_alone() {
    for (output, mode) in [("out", ""), ("out", "--overwrite"), ("out/", "")] {
        let sandbox = sandbox();
        let arguments = format!("record -e dummy -o {output} {mode} --");
        let first = Seeker::start(sandbox.ringscope(&arguments).arg("./seeks"));
        let second = format!("{arguments} touch ran");
        sandbox.ringscope(&second).exits(1).says("another recorder is writing it");
        sandbox.unprivileged(&second).exits(1).says("cannot create out");
        first.dismiss().wait().exited(0);
        assert_eq!(files(&sandbox, "out"), [sandbox.path("out")]);
        assert_eq!(sandbox.report("summary out")["complete"], true);
        assert!(!sandbox.path("ran").exists());
        sandbox.ringscope(&second).succeeds();
    }
}

#[test]
fn an_export_spares_a_running_recording_and_leaves_nothing_when_it_is_killed() {
    let sandbox = sandbox();
    let recorder = Seeker::start(&mut sandbox.ringscope("record -e dummy -o out -- ./seeks"));
    let export = |name: &str| sandbox.ringscope(&format!("export - --format chrome -o {name}"));
    fs::write(sandbox.path("stacks"), "main;work 1\n").unwrap();
    let mut refused = sandbox.ringscope("export stacks --format chrome -o out");
    refused.exits(1).says("a recorder is writing out");
    recorder.dismiss().wait().exited(0);

    let before = listing(&sandbox);
    let mut waiting = export("trace.json").stdin(Stdio::piped()).start();
    waiting
        .child
        .stdin
        .as_ref()
        .unwrap()
        .write_all("main;work 1\n".repeat(1 << 17).as_bytes())
        .unwrap();
    waiting.child.kill().unwrap();
    waiting.wait();
    assert_eq!(listing(&sandbox), before);
}

#[test]
fn a_start_that_fails_changes_no_file() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("broken"), "#!/no/such/interpreter\n").unwrap();
    fs::set_permissions(sandbox.path("broken"), fs::Permissions::from_mode(0o755)).unwrap();
    let record = |output: &str| sandbox.ringscope(&format!("record -e dummy -o {output}"));
    for output in ["file", "file", "dir/", "dir/", "part --switch-output 1M"] {
        record(output).args(["--", "true"]).succeeds();
    }
    let before = listing(&sandbox);
    for output in [
        "file",
        "file --overwrite",
        "dir/ --threads=1",
        "dir/ --switch-output 1M",
        "part --switch-output 1M --switch-max-files 1",
        "new/dir/",
    ] {
        record(output).args(["--", "./broken"]).exits(1).says("cannot run ./broken");
        assert_eq!(listing(&sandbox), before, "{output}");
    }
    let unwritable = format!("ulimit -f 0; exec '{RINGSCOPE}' record -e dummy -o file -- true");
    sandbox.command("sh").args(["-c", &unwritable]).exits(1).says("File too large");
    assert_eq!(listing(&sandbox), before);
}

#[test]
fn a_recording_that_its_command_deletes_is_written_anew() {
    let sandbox = Sandbox::new();
    for output in ["out", "out --overwrite", "out/"] {
        let record = format!("record -e dummy -o {output} -- rm -r out");
        sandbox.ringscope(&record).succeeds().says("was deleted meanwhile");
        assert_eq!(sandbox.report("summary out")["complete"], true);
        sandbox.command("rm").args(["-r", "out"]).succeeds();
    }
}

#[test]
fn a_flight_recorder_outlives_snapshots_that_cannot_be_written() {
    if !has_privilege() || !has_program("unshare") {
        return;
    }
    let sandbox = sandbox();
    let script = format!(
        "mkdir disk; mount -t tmpfs -o size=1m none disk
         exec '{RINGSCOPE}' record -e {SEEK} --filter fd==777 -o disk/out --overwrite \
             --switch-max-files 2 --control-socket socket -- ./seeks"
    );
    let mut seeker =
        Seeker::start(sandbox.command("unshare").args(["--mount", "sh", "-c", &script]));
    let disk = PathBuf::from(format!("/proc/{}/cwd/disk", seeker.pid));
    seeker.order("10");
    ctl(&sandbox, "snapshot");
    fs::write(disk.join("filler"), vec![1; 1 << 20]).unwrap_err();
    seeker.order("10");
    sandbox.ringscope("ctl socket snapshot").exits(1).says("No space left on device");
    seeker.process.signal(Signal::USR2);
    seeker.process.stderr_line("the recording goes on");

    fs::remove_file(disk.join("filler")).unwrap();
    seeker.order("10");
    ctl(&sandbox, "snapshot");
    let mut written: Vec<_> = disk.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    written.sort();
    let serials: Vec<_> =
        written[1..].iter().map(|file| Stored::read(file).values(SEEK, "offset")).collect();
    assert_eq!(serials, [0..10, 0..30].map(numbers));
    seeker.dismiss().wait().exited(0);
}
