//! Builds the probe library for C. It is always optimised, since it runs in the traced program.

use crate::nested::{self, Library};
use anyhow::{Context, Result, ensure};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// Writes `$OUT_DIR/libringscope.so` and `$OUT_DIR/libringscope.a`.
pub fn embed() -> Result<()> {
    let target = env::var("TARGET")?;
    let shared = Library {
        package: "ringscope-probe",
        crate_types: "cdylib",
        features: "preload",
        // By its name, the preloaded copy also serves a program that was linked with another.
        rustc_flags: &["-Clink-arg=-Wl,-soname,libringscope.so,-z,nodelete"],
        target: &target,
        profile: "sdk",
        artifact: "libringscope_probe.so",
    };
    fs::copy(shared.build()?, nested::out_dir().join("libringscope.so"))?;

    let archive = Library {
        crate_types: "staticlib",
        features: "sdk",
        rustc_flags: &[],
        artifact: "libringscope_probe.a",
        ..shared
    };
    let copy = nested::out_dir().join("libringscope.a");
    fs::copy(archive.build()?, &copy)?;
    keep_only_the_probe(&copy)
}

/// Rust adds megabytes of built-in functions, whose `fmod` and `cbrt` would replace the program's.
fn keep_only_the_probe(archive: &Path) -> Result<()> {
    let ar = |operation: &str, members: &[&str]| {
        let program = env::var_os("AR").unwrap_or_else(|| "ar".into());
        let output = Command::new(program).arg(operation).arg(archive).args(members).output();
        let output = output.context("cannot run ar; install binutils, or set AR")?;
        ensure!(output.status.success(), "ar failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    };
    let members = ar("t", &[])?;
    let others: Vec<_> = members.lines().filter(|it| !it.starts_with("ringscope_probe")).collect();
    ar("ds", &others).map(drop)
}
