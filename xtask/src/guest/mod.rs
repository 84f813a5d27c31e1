//! `cargo xtask guest`: tests in a throw-away virtual machine, for what the host may lack or must
//! not be put through: NUMA nodes, CPU hotplug, kprobes, the function tracer and schedstats.
//!
//! A case is a shell script that runs as root in the guest, and a function that then checks, on
//! the host, the files that the script left. One boot serves all cases.

mod case;
mod cases;
mod initramfs;
mod machine;

use crate::cargo;
use anyhow::{Context, Result, ensure};
use case::Outcome;
use machine::Machine;
use std::fs;

pub fn run(names: &[&str]) -> Result<()> {
    let cases = crate::choice::chosen(cases::ALL, names)?;
    let dir = cargo::target_dir()?.join("guest");
    let machine = Machine::fetch(&dir.join("packages"))?;
    let ringscope = match std::env::var_os("RINGSCOPE_GUEST_BINARY") {
        Some(path) => fs::canonicalize(path).context("cannot find RINGSCOPE_GUEST_BINARY")?,
        None => cargo::build_tests()?,
    };

    let results = dir.join("results");
    if results.exists() {
        fs::remove_dir_all(&results)?;
    }
    fs::create_dir_all(&results)?;
    let scripts: Vec<_> = cases.iter().map(|(name, case)| (*name, case.script)).collect();
    let initramfs = initramfs::build(&machine, &ringscope, &scripts)?;
    eprintln!("xtask: booting the guest");
    machine.boot(initramfs.path(), &results)?;

    let mut failed = Vec::new();
    for (name, case) in cases {
        let outcome = Outcome { dir: results.join(name), ringscope: &ringscope };
        match outcome.script_succeeded().and_then(|()| (case.check)(&outcome)) {
            Ok(()) => eprintln!("xtask: {name} ... ok"),
            Err(error) => {
                let log = outcome.text("log").unwrap_or_default();
                eprintln!("xtask: {name} ... FAILED: {error:#}\n{log}");
                failed.push(name);
            }
        }
    }
    ensure!(failed.is_empty(), "{} failed; see {}", failed.join(", "), results.display());
    Ok(())
}
