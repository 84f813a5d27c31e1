//! Runs the built binary as a user would, each test in a directory of its own.

mod process;
mod sdk;
mod servers;
mod viewer;

pub use process::{Finished, Run, Running, wait_until};
pub use ringscope_harness::{has_privilege, has_program, reader, unmet};
pub use viewer::{Received, Viewer, split_url};

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use tempfile::TempDir;

pub const RINGSCOPE: &str = env!("CARGO_BIN_EXE_ringscope");

/// The user and group id of `nobody`.
pub const NOBODY: u32 = 65534;

/// An event that is easy to make a known number of.
pub const EXEC: &str = "sched:sched_process_exec";

/// The arguments from `--` on, for a command that causes `count` of [`EXEC`].
pub fn exec_command(count: u32) -> [String; 4] {
    let script = format!("n=1; while [ $n -lt {count} ]; do env > /dev/null; n=$((n + 1)); done");
    ["--".into(), "sh".into(), "-c".into(), script]
}

/// A temporary directory that any user may write to, and in which commands run.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        let dir = tempfile::Builder::new().prefix("ringscope-test-").tempdir().unwrap();
        fs::set_permissions(dir.path(), Permissions::from_mode(0o777)).unwrap();
        Self(dir)
    }

    pub fn dir(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir().join(name)
    }

    /// Any program, with nothing in its environment that would open a browser or change its user.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.dir()).stdin(Stdio::null());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        for name in [
            "SUDO_UID",
            "SUDO_GID",
            "SUDO_USER",
            "BROWSER",
            "DISPLAY",
            "WAYLAND_DISPLAY",
            "DEBUGINFOD_URLS",
        ] {
            command.env_remove(name);
        }
        command
    }

    /// `ringscope` with `arguments`, which are split at white space. Add others with `.arg()`.
    pub fn ringscope(&self, arguments: &str) -> Command {
        let mut command = self.command(RINGSCOPE);
        command.args(arguments.split_whitespace());
        command
    }

    /// The same without privilege: as `nobody` if the tests run as root.
    pub fn unprivileged(&self, arguments: &str) -> Command {
        if !rustix::process::geteuid().is_root() {
            return self.ringscope(arguments);
        }
        // The build directory may be closed to other users.
        let copy = self.path(".ringscope");
        if !copy.exists() && fs::hard_link(RINGSCOPE, &copy).is_err() {
            // Had we written the file, a fork in another test could hold it open, and exec fail.
            self.command("cp").arg(RINGSCOPE).arg(&copy).succeeds();
        }
        let mut command = self.command(copy);
        command.args(arguments.split_whitespace()).uid(NOBODY).gid(NOBODY).env("HOME", self.dir());
        command
    }

    /// `ringscope report ARGUMENTS --json`, parsed.
    #[track_caller]
    pub fn report(&self, arguments: &str) -> serde_json::Value {
        self.ringscope(&format!("report {arguments} --json")).succeeds().json()
    }

    /// How many events of this name `recording.rscope` holds.
    #[track_caller]
    pub fn kept(&self, event: &str) -> u64 {
        self.report("summary")["events"][event].as_u64().unwrap()
    }

    /// Records into `file` exactly `count` events, `sched:sched_process_exec`, by `sh` and then
    /// `env`. It needs privilege.
    #[track_caller]
    pub fn record_execs(&self, file: &str, count: u32) {
        self.ringscope(&format!("record -e {EXEC} -o {file}")).args(exec_command(count)).succeeds();
    }

    /// Compiles `tests/workloads/NAME.c` into the sandbox, where it runs as `./NAME`.
    #[track_caller]
    pub fn compile(&self, name: &str, flags: &[&str]) -> PathBuf {
        let source = format!("{}/tests/workloads/{name}.c", env!("CARGO_MANIFEST_DIR"));
        let mut cc = self.command("cc");
        cc.args(["-O1", "-g", "-Wall", "-pthread", "-o", name, &source]).args(flags).succeeds();
        self.path(name)
    }
}
