//! The workspace, and builds of it.

use crate::process::{Run, command, on_path};
use anyhow::{Context, Result};
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const WASM_TARGET: &str = "wasm32-unknown-unknown";

pub fn workspace_dir() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

pub fn target_dir() -> Result<PathBuf> {
    let metadata = cargo("metadata --format-version 1 --no-deps").read()?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    Ok(metadata["target_directory"].as_str().context("cargo named no target directory")?.into())
}

pub fn cargo(arguments: &str) -> Command {
    let mut cargo = command(env::var_os("CARGO").unwrap_or("cargo".into()), arguments);
    cargo.current_dir(workspace_dir());
    // These describe xtask. Some build scripts watch them, and would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    cargo
}

/// Adds a target if it is missing. Without rustup, the build says what to do.
pub fn add_target(target: &str) -> Result<()> {
    if on_path("rustup") && !command("rustup", "target list --installed").read()?.contains(target) {
        command("rustup", "target add").arg(target).run()?;
    }
    Ok(())
}

/// Builds the optimised binary, and returns its path.
pub fn build_release() -> Result<PathBuf> {
    add_target(WASM_TARGET)?;
    cargo("build --locked --release --package ringscope").run()?;
    Ok(target_dir()?.join("release/ringscope"))
}

/// Builds the tests and the debug binary, and returns its path. A build of the binary alone would
/// choose other features, and so compile many dependencies a second time.
pub fn build_tests() -> Result<PathBuf> {
    add_target(WASM_TARGET)?;
    cargo("test --locked --workspace --no-run").run()?;
    Ok(target_dir()?.join("debug/ringscope"))
}
