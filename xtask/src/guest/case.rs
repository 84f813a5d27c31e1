//! A test in the guest, and what it leaves behind.

use crate::process::{Run, command};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};

pub struct Case {
    /// Runs under `sh -ex` in an empty directory, after `prelude.sh`.
    pub script: &'static str,
    pub check: fn(&Outcome) -> Result<()>,
}

/// The files that a case's script left.
pub struct Outcome<'a> {
    pub dir: PathBuf,
    pub ringscope: &'a Path,
}

impl Outcome<'_> {
    pub fn script_succeeded(&self) -> Result<()> {
        let status = self.text("status")?;
        ensure!(status.trim() == "0", "the script exited with {}", status.trim());
        Ok(())
    }

    pub fn text(&self, file: &str) -> Result<String> {
        fs::read_to_string(self.dir.join(file)).with_context(|| format!("cannot read {file}"))
    }

    /// `ringscope report ARGUMENTS --json`.
    pub fn report(&self, arguments: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.ringscope(&format!("report {arguments} --json"))?)?)
    }

    /// Every event in `file`, as `ringscope stream --json` prints it.
    pub fn events(&self, file: &str) -> Result<Vec<Value>> {
        let lines = self.ringscope(&format!("stream --json -l {file}"))?;
        Ok(lines.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
    }

    fn ringscope(&self, arguments: &str) -> Result<String> {
        command(self.ringscope, arguments).current_dir(&self.dir).read()
    }
}
