//! The `ringscope` binary and the robot workload, in a directory of their own.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::process::{Run, Running};

pub struct Collector(TempDir);

/// Where cargo puts the binary, two levels above this test's own.
pub fn profile_dir() -> PathBuf {
    env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned()
}

impl Collector {
    pub fn new() -> Self {
        let collector = Self(TempDir::new().unwrap());
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/robot.c");
        collector.command("cc").args(["-O1", "-pthread", "-o", "robot", source]).succeeds();
        collector
    }

    /// The start page's example, which is the same on every machine and has a stall.
    pub fn example(&self) -> PathBuf {
        let example = concat!(env!("CARGO_MANIFEST_DIR"), "/static/example.rscope");
        self.write("example.rscope", std::fs::read(example).unwrap())
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `arguments` are split at white space.
    pub fn ringscope(&self, arguments: &str) -> Command {
        let mut command = self.command(profile_dir().join("ringscope"));
        command.args(arguments.split_whitespace());
        command
    }

    /// Starts `view` or `live`.
    pub fn serve(&self, command: &str, arguments: &str) -> Running {
        let mut command =
            self.ringscope(&format!("{command} --no-open --listen 127.0.0.1:0 {arguments}"));
        command.stdin(Stdio::piped()).start()
    }

    pub fn report(&self, arguments: &str) -> serde_json::Value {
        self.ringscope(&format!("report {arguments} --json")).succeeds().json()
    }

    /// The events in a recording, as the terminal counts them.
    pub fn events(&self, path: &str) -> u64 {
        self.report(&format!("summary {path}"))["total"].as_u64().unwrap()
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.0.path()).env_remove("SUDO_UID").env_remove("SUDO_USER");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}
