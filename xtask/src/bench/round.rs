//! One round of a benchmark: its directory, and the two tools.

use crate::cargo;
use crate::process::{Run, command};
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Where one round runs: an empty directory that is removed afterwards.
pub struct Round<'a> {
    binary: PathBuf,
    pub dir: &'a Path,
}

impl<'a> Round<'a> {
    pub fn new(binary: &Path, dir: &'a Path) -> Self {
        Self { binary: binary.to_owned(), dir }
    }

    pub fn binary(&self) -> &Path {
        &self.binary
    }

    pub fn command(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        let mut command = command(program.as_ref(), arguments);
        // Under sudo, ringscope would run the load as another user than its peer does.
        command.current_dir(self.dir).env_remove("SUDO_UID").env("LC_ALL", "C");
        command
    }

    pub fn ringscope(&self, arguments: &str) -> Command {
        self.command(&self.binary, arguments)
    }

    pub fn perf(&self, arguments: &str) -> Command {
        self.command("perf", arguments)
    }

    /// A file that takes long to make, and so stays in `target/bench` for later rounds and runs.
    pub fn kept(&self, name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let dir = cargo::target_dir()?.join("bench");
        let path = dir.join(name);
        if !path.exists() {
            eprintln!("xtask: making {}", path.display());
            fs::create_dir_all(&dir)?;
            let unfinished = tempfile::tempdir_in(&dir)?;
            make(&unfinished.path().join(name))?;
            fs::rename(unfinished.path().join(name), &path)?;
        }
        Ok(path)
    }

    /// The number under `key` in `report summary`.
    pub fn summary(&self, file: &str, key: &str) -> Result<f64> {
        let json = self.ringscope("report summary --json").arg(file).read()?;
        let summary: serde_json::Value = serde_json::from_str(&json)?;
        summary[key].as_f64().with_context(|| format!("the summary has no {key}"))
    }

    /// How many samples a file of perf's holds.
    pub fn perf_samples(&self, file: &str) -> Result<f64> {
        number_after("SAMPLE events:", &self.perf("report --stats -i").arg(file).read()?)
    }

    /// The size of a file, or of the files in a directory.
    pub fn size_bytes(&self, name: &str) -> Result<u64> {
        let path = self.dir.join(name);
        match path.is_dir() {
            true => fs::read_dir(path)?.map(|entry| Ok(entry?.metadata()?.len())).sum(),
            false => Ok(path.metadata()?.len()),
        }
    }
}

/// The number that follows the first `label` in a program's output.
pub fn number_after(label: &str, output: &str) -> Result<f64> {
    let word = output.split_once(label).and_then(|(_, rest)| rest.split_whitespace().next());
    word.and_then(|word| word.parse().ok()).with_context(|| format!("no {label:?} in:\n{output}"))
}
