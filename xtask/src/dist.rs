//! `cargo xtask dist`: the release archive, and the viewer as static files.

use crate::cargo;
use crate::process::{Run, command};
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::{env, fs};

const DOCUMENTS: &str = "README.md LICENSE-APACHE LICENSE-MIT docs";

pub fn run() -> Result<()> {
    let binary = given_binary().map_or_else(cargo::build_release, Ok)?;
    let dist = cargo::target_dir()?.join("dist");
    println!("{}\n{}/viewer/", write(&binary, &dist)?.display(), dist.display());
    Ok(())
}

/// The one that is to be packed, if it is built already.
pub fn given_binary() -> Option<PathBuf> {
    std::path::absolute(env::var_os("RINGSCOPE_DIST_BINARY")?).ok()
}

/// Replaces the directory `dist`, and returns the path of the archive in it.
pub fn write(binary: &Path, dist: &Path) -> Result<PathBuf> {
    if dist.exists() {
        fs::remove_dir_all(dist)?;
    }
    let name = format!("ringscope-{}-{}-linux", env!("CARGO_PKG_VERSION"), env::consts::ARCH);
    let root = dist.join(&name);
    fs::create_dir_all(root.join("bin"))?;
    fs::copy(binary, root.join("bin/ringscope"))?;
    command(binary, "extras").arg(&root).read()?;
    command(binary, "sdk").arg(root.join("sdk")).read()?;
    command("cp", &format!("-R {DOCUMENTS}"))
        .arg(&root)
        .current_dir(cargo::workspace_dir())
        .run()?;
    command("cp", &format!("-R {name}/viewer viewer")).current_dir(dist).run()?;
    let pack =
        format!("--create --gzip --sort=name --owner=0 --group=0 --file {name}.tar.gz {name}");
    command("tar", &pack).current_dir(dist).run()?;
    Ok(dist.join(format!("{name}.tar.gz")))
}
