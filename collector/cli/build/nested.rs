//! Runs cargo on another crate of the workspace, from within this crate's build.

use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// A library to build.
pub struct Library<'a> {
    pub package: &'a str,
    /// As for `cargo rustc --crate-type`, such as `cdylib,staticlib`.
    pub crate_types: &'a str,
    /// Separated by commas.
    pub features: &'a str,
    /// For the compilation of this library alone.
    pub rustc_flags: &'a [&'a str],
    pub target: &'a str,
    /// A custom profile, or `release`.
    pub profile: &'a str,
    /// One of the files that the build makes. Cargo lists its sources beside it.
    pub artifact: &'a str,
}

impl Library<'_> {
    /// Returns the path of the artifact, and has the build script run again if its sources change.
    pub fn build(&self) -> Result<PathBuf> {
        let target_dir = target_dir();
        let status = Command::new(env::var_os("CARGO").context("CARGO is not set")?)
            .current_dir(workspace_dir())
            .args(["rustc", "--lib", "--locked", "--package", self.package])
            .args(["--crate-type", self.crate_types])
            .args(["--target", self.target, "--profile", self.profile])
            .arg("--target-dir")
            .arg(&target_dir)
            .args(["--features", self.features, "--"])
            .args(self.rustc_flags)
            // Sharing the outer build's directory would mean waiting for its lock.
            .env("CARGO_BUILD_BUILD_DIR", &target_dir)
            // Empty, not removed: otherwise flags from cargo's configuration files would apply.
            .env("CARGO_ENCODED_RUSTFLAGS", "")
            .env_remove("RUSTC_WORKSPACE_WRAPPER")
            .env_remove("CLIPPY_ARGS")
            // Cargo would take whatever appears on stdout as instructions.
            .stdout(io::stderr())
            .status()
            .context("cannot run cargo")?;
        ensure!(status.success(), "building {} for {} failed", self.package, self.target);

        let artifact = target_dir.join(self.target).join(self.profile).join(self.artifact);
        watch_sources(&artifact.with_extension("d"))?;
        Ok(artifact)
    }
}

pub fn workspace_dir() -> PathBuf {
    let manifest_dir = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("set by cargo"));
    manifest_dir.ancestors().nth(2).expect("this crate is collector/cli").to_owned()
}

pub fn out_dir() -> PathBuf {
    env::var_os("OUT_DIR").expect("set by cargo").into()
}

/// Has the build script run again when `path`, or anything under it, changes.
pub fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

/// One directory for build, test and clippy alike, although each has an `OUT_DIR` of its own.
fn target_dir() -> PathBuf {
    let out_dir = out_dir();
    let build_dir = out_dir.ancestors().find(|dir| dir.ends_with("build"));
    build_dir.and_then(|dir| dir.ancestors().nth(2)).unwrap_or(&out_dir).join("embedded")
}

fn watch_sources(dep_info: &Path) -> Result<()> {
    let text = fs::read_to_string(dep_info)
        .with_context(|| format!("cannot read {}", dep_info.display()))?;
    // Make's syntax: `artifact: source source`, with a backslash before a space in a name.
    let text = text.replace("\\ ", "\0");
    let workspace = workspace_dir();
    let mut paths = vec![workspace.join("Cargo.toml"), workspace.join("Cargo.lock")];
    for word in text.split_whitespace().filter(|word| !word.ends_with(':')) {
        let source = workspace.join(word.replace('\0', " "));
        let manifests = source.ancestors().map(|dir| dir.join("Cargo.toml"));
        paths.extend(manifests.into_iter().find(|manifest| manifest.exists()));
        paths.push(source);
    }
    paths.sort();
    paths.dedup();
    paths.iter().for_each(|path| watch(path));
    Ok(())
}
