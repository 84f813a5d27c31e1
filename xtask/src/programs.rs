//! The programs that tests and benchmarks run.

use crate::apt;
use crate::process::on_path;
use anyhow::{Result, bail};

/// A program, and the Debian package that has it.
pub type Program = (&'static str, &'static str);

pub const CHROMEDRIVER: Program = ("chromedriver", "chromium-driver");
pub const CHROMIUM: Program = ("chromium", "chromium");
pub const PERF: Program = ("perf", "linux-perf");
pub const UFTRACE: Program = ("uftrace", "uftrace");

pub const FOR_TESTS: &[Program] = &[
    ("c++", "g++"),
    ("cc", "gcc"),
    CHROMEDRIVER,
    CHROMIUM,
    ("cyclictest", "rt-tests"),
    ("firefox-esr", "firefox-esr"),
    ("git", "git"),
    ("ip", "iproute2"),
    ("ld.lld", "lld"),
    ("npx", "npm"),
    ("openssl", "openssl"),
    PERF,
    ("python3", "python3"),
    ("pip3", "python3-pip"),
    ("script", "bsdutils"),
    ("sudo", "sudo"),
    ("taskset", "util-linux"),
    UFTRACE,
    ("zstd", "zstd"),
];

pub const FOR_CORPUS: &[Program] = &[CHROMEDRIVER, CHROMIUM, ("xz", "xz-utils")];

/// Installs those of `programs` that are missing, or else fails with the command that does.
pub fn install(programs: &[Program]) -> Result<()> {
    let (names, mut packages): (Vec<&str>, Vec<&str>) =
        programs.iter().copied().filter(|(name, _)| !on_path(name)).unzip();
    packages.sort_unstable();
    packages.dedup();
    if packages.is_empty() {
        return Ok(());
    }
    eprintln!("xtask: installing {}", packages.join(", "));
    if let Err(error) = apt::install(&packages) {
        bail!(
            "cannot install {} ({error:#}). On Debian, run\n    sudo apt-get install {}",
            names.join(", "),
            packages.join(" ")
        );
    }
    Ok(())
}
