//! The programs that tests and benchmarks run.

use crate::apt;
use crate::process::on_path;
use anyhow::{Result, bail};

/// A program or the absolute path of a file, and the Debian package that has it.
pub type Program = (&'static str, &'static str);

pub const CHROMEDRIVER: Program = ("chromedriver", "chromium-driver");
pub const CHROMIUM: Program = ("chromium", "chromium");
/// Each version of these gives other bytes.
pub const CLANG: Program = ("clang-14", "clang-14");
pub const CLANG_FORMAT: Program = ("clang-format-14", "clang-format-14");
pub const LLVM_STRIP: Program = ("llvm-strip-14", "llvm-14");
const BPF_HEADERS: Program = ("/usr/include/bpf/bpf_helpers.h", "libbpf-dev");
pub const CURL: Program = ("curl", "curl");
pub const NGINX: Program = ("nginx", "nginx-light");
pub const POSTGRES: Program = ("pg_ctlcluster", "postgresql");
pub const REDIS: Program = ("redis-server", "redis-server");
pub const PERF: Program = ("perf", "linux-perf");
pub const STRACE: Program = ("strace", "strace");
pub const UFTRACE: Program = ("uftrace", "uftrace");

pub const FOR_TESTS: &[Program] = &[
    BPF_HEADERS,
    ("bpftool", "bpftool"),
    ("c++", "g++"),
    ("cc", "gcc"),
    CHROMEDRIVER,
    CHROMIUM,
    CLANG,
    CLANG_FORMAT,
    CURL,
    ("cyclictest", "rt-tests"),
    ("firefox-esr", "firefox-esr"),
    ("git", "git"),
    ("go", "golang-go"),
    ("ip", "iproute2"),
    ("javac", "default-jdk-headless"),
    ("ld.lld", "lld"),
    LLVM_STRIP,
    NGINX,
    ("make", "make"),
    ("npx", "npm"),
    ("openssl", "openssl"),
    PERF,
    POSTGRES,
    ("python3", "python3"),
    ("pip3", "python3-pip"),
    REDIS,
    ("script", "bsdutils"),
    ("setpriv", "util-linux"),
    STRACE,
    ("sudo", "sudo"),
    ("taskset", "util-linux"),
    UFTRACE,
    ("xz", "xz-utils"),
    ("zstd", "zstd"),
];

pub const FOR_BPF: &[Program] = &[BPF_HEADERS, CLANG, LLVM_STRIP];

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
