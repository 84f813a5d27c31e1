//! `cargo xtask bench`: ringscope beside its peers, in one run on one machine.
//!
//! A benchmark is a function that does one round: it runs both tools on the same work and records
//! figures in a [`Table`]. Times drift from run to run, so targets are ratios of medians.

mod cost;
mod probe;
mod profile;
mod scheduler;
mod start_stop;
mod storm;
mod table;
mod viewer;

use crate::process::{Run, command, is_root};
use crate::{cargo, programs};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};
use table::Table;

const DEFAULT_ROUNDS: usize = 3;

type Benchmark = fn(&Round, &mut Table) -> Result<()>;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("switch", scheduler::switch_load),
    ("many-tasks", scheduler::many_tasks),
    ("storm", storm::system_calls),
    ("probe", probe::operations),
    ("functions", probe::function_calls),
    ("start-stop", start_stop::empty_command),
    ("profile", profile::python),
    ("viewer-switch", viewer::switch_load),
    ("viewer-many-tasks", viewer::many_tasks),
    ("viewer-json", viewer::chrome_json),
    ("viewer-live", viewer::live),
    ("scaling", viewer::scaling),
    ("huge", viewer::huge),
];

pub fn run(names: &[&str]) -> Result<()> {
    let benchmarks = crate::chosen(BENCHMARKS, names)?;
    ensure!(is_root(), "the benchmarks record the whole machine, so run them as root");
    programs::install(&[programs::PERF, programs::CHROMIUM, programs::CHROMEDRIVER])?;
    let rounds = match env::var("RINGSCOPE_BENCH_ROUNDS") {
        Ok(text) => text.parse().context("RINGSCOPE_BENCH_ROUNDS is not a number")?,
        Err(_) => DEFAULT_ROUNDS,
    };
    let binary = match env::var_os("RINGSCOPE_BENCH_BINARY") {
        Some(path) => fs::canonicalize(path).context("cannot find RINGSCOPE_BENCH_BINARY")?,
        None => cargo::build_release()?,
    };
    // As root, this mounts tracefs if need be, which perf needs too.
    command(&binary, "list").read()?;

    for (name, benchmark) in benchmarks {
        let mut table = Table::default();
        for number in 1..=rounds {
            eprintln!("xtask: {name}, round {number} of {rounds}");
            let dir = tempfile::tempdir()?;
            benchmark(&Round { binary: binary.clone(), dir: dir.path() }, &mut table)?;
        }
        println!("\n{name}: medians of {rounds} rounds\n\n{table}");
    }
    Ok(())
}

/// Where one round runs: an empty directory that is removed afterwards.
pub struct Round<'a> {
    binary: PathBuf,
    pub dir: &'a Path,
}

impl Round<'_> {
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
fn number_after(label: &str, output: &str) -> Result<f64> {
    let word = output.split_once(label).and_then(|(_, rest)| rest.split_whitespace().next());
    word.and_then(|word| word.parse().ok()).with_context(|| format!("no {label:?} in:\n{output}"))
}
