//! `cargo xtask bench`: ringscope beside its peers, in one run on one machine.
//!
//! A benchmark is a function that does one round: it runs both tools on the same work and records
//! figures in a [`Table`]. Times drift from run to run, so targets are ratios of medians.

mod cost;
mod gates;
mod probe;
mod profile;
mod py_spy;
mod round;
mod scheduler;
mod slowdown;
mod start_stop;
mod storm;
mod table;
mod unmodified;
mod viewer;

use crate::process::{Run, command, is_root};
use crate::{cargo, programs};
use anyhow::{Context, Result, ensure};
use round::Round;
use std::os::unix::fs::PermissionsExt;
use std::{env, fs};
use table::Table;

const DEFAULT_ROUNDS: usize = 3;

type Benchmark = fn(&Round, &mut Table) -> Result<()>;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("redis", slowdown::redis),
    ("redis-off-cpu", slowdown::redis_off_cpu),
    ("redis-unprivileged", slowdown::redis_unprivileged),
    ("redis-50", slowdown::redis_50_clients),
    ("switch-default", slowdown::switches),
    ("pgbench", slowdown::pgbench),
    ("nginx", slowdown::nginx),
    ("c-build", slowdown::c_build),
    ("python", slowdown::python),
    ("java", slowdown::java),
    ("idle", slowdown::idle::server),
    ("switch", scheduler::switch_load),
    ("many-tasks", scheduler::many_tasks),
    ("storm", storm::system_calls),
    ("probe", probe::operations),
    ("functions", probe::function_calls),
    ("span", unmodified::span),
    ("syscalls", unmodified::system_calls),
    ("processes", unmodified::processes),
    ("gates", gates::growth),
    ("start-stop", start_stop::empty_command),
    ("profile", profile::python),
    ("py-spy", py_spy::shares),
    ("viewer-switch", viewer::switch_load),
    ("viewer-many-tasks", viewer::many_tasks),
    ("viewer-json", viewer::chrome_json),
    ("viewer-live", viewer::live),
    ("scaling", viewer::scaling),
    ("huge", viewer::huge),
];

pub fn run(names: &[&str]) -> Result<()> {
    let benchmarks = crate::choice::chosen(BENCHMARKS, names)?;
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
            // Some servers refuse to run as root.
            fs::set_permissions(dir.path(), fs::Permissions::from_mode(0o1777))?;
            benchmark(&Round::new(&binary, dir.path()), &mut table)?;
        }
        println!("\n{name}: medians of {rounds} rounds\n\n{table}");
    }
    Ok(())
}
