//! `cargo xtask stalls`: plants stalls in real programs, and scores what `report late` says.
//!
//! The clients and the stalls are in `xtask/stalls`.

use crate::cargo::{self, workspace_dir};
use crate::process::{Run, command, is_root};
use crate::programs::{self, Program};
use anyhow::{Context, Result, ensure};
use std::{env, fs};

const QUICK: &[Program] =
    &[programs::CURL, programs::NGINX, ("node", "nodejs"), programs::POSTGRES, programs::REDIS];
const OTHERS: &[Program] = &[
    ("gdb", "gdb"),
    ("go", "golang-go"),
    ("javac", "default-jdk-headless"),
    ("make", "make"),
    ("sqlite3", "sqlite3"),
    ("xz", "xz-utils"),
];

const LINTERS: &str = "ruff==0.14.0 mypy==1.18.2";

pub fn run(names: &[&str]) -> Result<()> {
    ensure!(is_root(), "the stalls are recorded with wakeups and stacks, so run this as root");
    programs::install(&[QUICK, if names == ["quick"] { &[] } else { OTHERS }].concat())?;
    let ringscope = match env::var_os("RINGSCOPE_STALLS_BINARY") {
        Some(path) => fs::canonicalize(path).context("cannot find RINGSCOPE_STALLS_BINARY")?,
        None if names == ["quick"] => cargo::build_tests()?,
        None => cargo::build_release()?,
    };
    let script = workspace_dir().join("xtask/stalls/run.py");
    command("python3", "-B").arg(script).arg(ringscope).args(names).env_remove("SUDO_UID").run()
}

/// Checks the format, lints and types of the Python files.
pub fn lint() -> Result<()> {
    let tools = cargo::target_dir()?.join("python");
    if !tools.join("mypy").exists() {
        command("pip3", &format!("install --quiet {LINTERS} --target")).arg(&tools).read()?;
    }
    for dir in ["xtask/stalls", "collector/cli/tests/workloads/languages"] {
        let dir = workspace_dir().join(dir);
        for check in ["format --check --no-cache", "check --no-cache"] {
            command(tools.join("bin/ruff"), check).current_dir(&dir).run()?;
        }
        let mut mypy = command("python3", "-m mypy --strict . --cache-dir");
        mypy.arg(tools.join("cache")).env("PYTHONPATH", &tools).current_dir(&dir).run()?;
    }
    Ok(())
}
