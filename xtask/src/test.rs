//! `cargo xtask test`: every check that needs no virtual machine, the quickest first.

use crate::cargo::{self, WASM_TARGET, cargo};
use crate::process::{Run, command, on_path};
use crate::{bpf_object, codegen, imports, programs, readers, ship, stalls};
use anyhow::{Result, ensure};
use std::env;
use std::time::Instant;

const TYPESCRIPT: &str = "typescript@5.9.3";
const AXE: &str = "axe-core@4.14.1";
const AARCH64: &str = "aarch64-unknown-linux-gnu";

type Step = fn() -> Result<()>;

const STEPS: &[(&str, Step)] = &[
    ("programs", || programs::install(programs::FOR_TESTS).or_else(tolerate_outside_ci)),
    ("axe", || install_axe().or_else(tolerate_outside_ci)),
    ("readers", || readers::install().or_else(tolerate_outside_ci)),
    ("geckodriver", || install_geckodriver().or_else(tolerate_outside_ci)),
    ("format", check_format),
    ("imports", imports::check),
    ("codegen", check_generated_code),
    ("scripts", check_scripts),
    ("python", stalls::lint),
    ("lints", lint),
    ("aarch64", check_aarch64),
    ("tests", test),
    ("ship", check_shipping),
];

pub fn run(names: &[&str]) -> Result<()> {
    let mut failed = Vec::new();
    for (name, step) in crate::choice::chosen(STEPS, names)? {
        eprintln!("xtask: {name}");
        let start = Instant::now();
        match step() {
            Ok(()) => eprintln!("xtask: {name} took {} s", start.elapsed().as_secs()),
            Err(error) => {
                eprintln!("xtask: {name} FAILED: {error:#}");
                failed.push(name);
            }
        }
    }
    ensure!(failed.is_empty(), "to repeat what failed: cargo xtask test {}", failed.join(" "));
    Ok(())
}

/// A missing tool leaves the other checks worth running, but CI must run them all.
fn tolerate_outside_ci(error: anyhow::Error) -> Result<()> {
    ensure!(env::var("CI").as_deref() != Ok("true"), error);
    eprintln!("xtask: skipped: {error:#}");
    Ok(())
}

fn check_format() -> Result<()> {
    cargo("fmt --all --check").run()?;
    programs::install(&[programs::CLANG_FORMAT])
        .map_or_else(tolerate_outside_ci, |()| bpf_object::check_format())?;
    cargo("fmt --check --manifest-path xtask/fuzz/Cargo.toml").run()
}

fn check_generated_code() -> Result<()> {
    programs::install(programs::FOR_BPF)
        .map_or_else(tolerate_outside_ci, |()| bpf_object::check())?;
    codegen::find_flatc().map_or_else(tolerate_outside_ci, |_| codegen::check())
}

fn check_scripts() -> Result<()> {
    if !on_path("npx") {
        return tolerate_outside_ci(anyhow::anyhow!("checking the types in web/ needs npm"));
    }
    let tsc = format!("--yes --package {TYPESCRIPT} -- tsc --project web");
    command("npx", &tsc).current_dir(cargo::workspace_dir()).run()
}

/// The browser tests look for it in the target directory.
fn install_axe() -> Result<()> {
    let install =
        format!("install --silent --no-save --prefer-offline --ignore-scripts {AXE} --prefix");
    command("npm", &install).arg(cargo::target_dir()?.join("npm")).run()
}

/// Debian has no package of Firefox's driver. The browser tests look for it in the target directory.
fn install_geckodriver() -> Result<()> {
    let prefix = cargo::target_dir()?.join("geckodriver");
    if on_path("geckodriver") || prefix.join("bin/geckodriver").exists() {
        return Ok(());
    }
    ensure!(on_path("micromamba"), "put geckodriver on the PATH, or install micromamba");
    let create = "create --yes --channel conda-forge geckodriver --prefix";
    command("micromamba", create).arg(prefix).read().map(drop)
}

fn lint() -> Result<()> {
    cargo::add_target(WASM_TARGET)?;
    cargo("clippy --locked --workspace --all-targets -- -D warnings").run()?;
    cargo("clippy --locked --package ringscope-probe --all-features --all-targets -- -D warnings")
        .run()?;
    // With the profile and the folder of the binary's own viewer, whose macros are built already.
    let wasm = format!("--package ringscope-viewer --target {WASM_TARGET} --profile viewer-dev");
    let mut clippy = cargo(&format!("clippy --locked {wasm} --target-dir"));
    clippy.arg(cargo::target_dir()?.join("embedded")).args(["--", "-D", "warnings"]).run()
}

/// The crates that have code for each architecture, or call the kernel.
fn check_aarch64() -> Result<()> {
    cargo::add_target(AARCH64)?;
    let packages =
        "--package ringscope-record --package ringscope-probe --features ringscope-probe/preload";
    // This stands in for zstd's build script, so that no C compiler for that target is needed.
    let without_c = format!("--config target.{AARCH64}.zstd.rustc-link-lib=[]");
    cargo(&format!("check --locked --target {AARCH64} {packages} {without_c}")).run()
}

fn check_shipping() -> Result<()> {
    match ["cc", "chromedriver", "git"].into_iter().find(|name| !on_path(name)) {
        Some(name) => tolerate_outside_ci(anyhow::anyhow!("trying the archive needs {name}")),
        None => ship::check(),
    }
}

fn test() -> Result<()> {
    cargo::build_tests()?;
    cargo("test --locked --workspace --no-fail-fast").run()
}
