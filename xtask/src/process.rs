//! Runs other programs, and turns their failures into errors that name them.

use anyhow::{Context, Result, ensure};
use std::env;
use std::ffi::OsStr;
use std::process::Command;

/// `program` with `arguments`, which are split at white space.
pub fn command(program: impl AsRef<OsStr>, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.args(arguments.split_whitespace());
    command
}

pub trait Run {
    /// Runs it with its output on ours.
    fn run(&mut self) -> Result<()>;
    /// Returns its stdout. Its stderr is shown only if it fails.
    fn read(&mut self) -> Result<String>;
    /// The command line, for messages.
    fn line(&self) -> String;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let status = self.status().with_context(|| format!("cannot run `{}`", self.line()))?;
        ensure!(status.success(), "`{}` failed: {status}", self.line());
        Ok(())
    }

    fn read(&mut self) -> Result<String> {
        let output = self.output().with_context(|| format!("cannot run `{}`", self.line()))?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "`{}` failed: {}\n{stderr}", self.line(), output.status);
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn line(&self) -> String {
        let words = [self.get_program()].into_iter().chain(self.get_args());
        words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ")
    }
}

pub fn on_path(program: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).any(|dir| dir.join(program).is_file())
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}
