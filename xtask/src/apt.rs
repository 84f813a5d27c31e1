//! Debian's package manager.

use crate::process::{Run, command, is_root, on_path};
use anyhow::{Result, ensure};
use std::fs;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::Command;

/// Installs `packages`, through sudo if need be. It never removes another to make room.
pub fn install(packages: &[&str]) -> Result<()> {
    update()?;
    as_root("install --yes --no-install-recommends --no-remove").args(packages).run()
}

/// Fetches the lists of packages.
pub fn update() -> Result<()> {
    ensure!(on_path("apt-get"), "this machine has no apt-get");
    if let Err(error) = as_root("update -qq").run() {
        // One unreachable source is enough for that, and the others may well do.
        eprintln!("xtask: {error}");
    }
    Ok(())
}

/// Unpacks `packages`, and whatever they need that is not installed, under `dir`.
pub fn unpack_with_dependencies(packages: &[&str], dir: &Path) -> Result<()> {
    let mut simulation = command("apt-get", "install --simulate --no-install-recommends");
    let plan = simulation.args(packages).env("LC_ALL", "C").read()?;
    let needed = plan.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
    let mut all: Vec<&str> = needed.chain(packages.iter().copied()).collect();
    all.sort_unstable();
    all.dedup();
    unpack(&all, dir)
}

/// Unpacks `packages` under `dir`, which installs nothing and needs no privilege.
pub fn unpack(packages: &[&str], dir: &Path) -> Result<()> {
    fs::create_dir_all(dir)?;
    let downloads = tempfile::tempdir_in(dir)?;
    command("apt-get", "download").args(packages).current_dir(&downloads).read()?;
    for archive in fs::read_dir(&downloads)? {
        command("dpkg-deb", "--extract").arg(archive?.path()).arg(dir).run()?;
    }
    Ok(())
}

fn as_root(arguments: &str) -> Command {
    let launcher = match (is_root(), io::stdin().is_terminal()) {
        (true, _) => "",
        (false, true) => "sudo env",
        (false, false) => "sudo --non-interactive env",
    };
    command("env", &format!("{launcher} DEBIAN_FRONTEND=noninteractive apt-get {arguments}"))
}
