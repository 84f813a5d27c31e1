//! `cargo xtask fuzz`: runs the targets of `xtask/fuzz` under libFuzzer, one after the other.

use crate::cargo::{self, cargo};
use crate::process::{Run, on_path};
use anyhow::{Context, Result, ensure};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

const CARGO_FUZZ: &str = "cargo-fuzz@0.13.2";
const USUAL_SECONDS: u32 = 300;
const LIMITS: &str = "-max_len=32768 -timeout=20 -rss_limit_mb=2048 -malloc_limit_mb=512";

pub fn run(names: &[&str]) -> Result<()> {
    let seconds = match env::var("RINGSCOPE_FUZZ_SECONDS") {
        Ok(text) => text.parse().context("RINGSCOPE_FUZZ_SECONDS must be a whole number")?,
        Err(_) => USUAL_SECONDS,
    };
    if !on_path("cargo-fuzz") {
        cargo(&format!("install --locked --debug {CARGO_FUZZ}")).run()?;
    }
    let all = cargo("fuzz list --fuzz-dir xtask/fuzz").read()?;
    let all: Vec<_> = all.lines().map(|name| (name, ())).collect();
    let root = cargo::target_dir()?.join("fuzz");
    let mut failed = Vec::new();
    for (name, ()) in crate::choice::chosen(&all, names)? {
        let dir = root.join(name);
        fuzzer("build", name, &root).run()?;
        if !fuzz(fuzzer("run", name, &root), &dir, seconds)? {
            failed.push(dir.join("faults").display().to_string());
        }
    }
    ensure!(failed.is_empty(), "the inputs that did harm are in {}", failed.join(", "));
    Ok(())
}

/// Without a sanitizer, stable Rust builds it. Overflow and debug assertions are checked.
fn fuzzer(action: &str, name: &str, root: &Path) -> Command {
    let options = "--fuzz-dir xtask/fuzz --sanitizer none --codegen-units 256 --target-dir";
    let mut command = cargo(&format!("fuzz {action} {options}"));
    command.arg(root).arg(name);
    command
}

/// Goes on from the corpus of the last run. Returns whether it found no fault.
fn fuzz(mut fuzzer: Command, dir: &Path, seconds: u32) -> Result<bool> {
    let (corpus, faults) = (dir.join("corpus"), dir.join("faults"));
    if faults.exists() {
        // They are tried again, and come back unless they are mended.
        for entry in fs::read_dir(&faults)? {
            let entry = entry?;
            fs::rename(entry.path(), corpus.join(entry.file_name()))?;
        }
    }
    [&corpus, &faults].into_iter().try_for_each(fs::create_dir_all)?;
    fuzzer.env("RINGSCOPE_FUZZ_DIR", dir).arg(&corpus).arg("--").args(LIMITS.split(' '));
    // With this many edges, weighing inputs by their entropy would take half of the time.
    fuzzer.arg("-entropic=0");
    fuzzer.arg(format!("-max_total_time={seconds}"));
    fuzzer.arg(format!("-artifact_prefix={}/", faults.display()));
    Ok(fuzzer.run().is_ok() && fs::read_dir(&faults)?.next().is_none())
}
