//! The two ways in which users get ringscope, each tried outside the checkout.
//!
//! Both reuse the debug build, since a release build would take many minutes.

use crate::browser::{self, Browser};
use crate::cargo::{self, cargo};
use crate::dist;
use crate::process::{Run, command};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const PROGRAM: &str = "#include <ringscope.h>
int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
int main(void) { rs_region_enter(\"demo\", \"all\"); fib(10); rs_region_leave(); }
";
const FIB_CALLS: u64 = 177;

const IN_ARCHIVE: [&str; 6] = [
    "README.md",
    "completions/ringscope.bash",
    "completions/_ringscope",
    "man/man1/ringscope.1",
    "man/man1/ringscope-record.1",
    "viewer/viewer_bg.wasm",
];

pub fn check() -> Result<()> {
    let (scratch, target) = (tempfile::tempdir()?, cargo::target_dir()?);
    let scratch = scratch.path();

    let binary = dist::given_binary().map_or_else(cargo::build_tests, Ok)?;
    let archive = dist::write(&binary, &scratch.join("dist"))?;
    let unpacked = scratch.join("unpacked");
    fs::create_dir(&unpacked)?;
    let mut tar = command("tar", "--extract --strip-components=1 --file");
    tar.arg(archive).current_dir(&unpacked).run()?;
    for name in IN_ARCHIVE {
        ensure!(unpacked.join(name).is_file(), "the archive has no {name}");
    }
    try_out(&unpacked).context("the archive does not work")?;

    // Compiling the viewer a second time would take minutes too. Its place must not change, or
    // cargo would build the binary anew in every run.
    let (viewer, installed) = (target.join("ship/viewer"), scratch.join("installed"));
    fs::create_dir_all(&viewer)?;
    command("cp", "-RT").arg(unpacked.join("viewer")).arg(&viewer).run()?;
    let url = format!("file://{}", snapshot(&target.join("ship/repositories"))?.display());
    let mut install = cargo("install --locked --debug ringscope --git");
    install.arg(url).arg("--root").arg(&installed).arg("--target-dir").arg(&target);
    // These are compiled anew from the snapshot, and have few events to keep up with.
    for name in ["ringscope-protocol", "ringscope-stacks"] {
        install.arg("--config").arg(format!("profile.dev.package.{name}.opt-level=0"));
    }
    install.env("RINGSCOPE_VIEWER_DIR", viewer).current_dir(scratch).run()?;
    command(installed.join("bin/ringscope"), "sdk").arg(installed.join("sdk")).read()?;
    try_out(&installed).context("what cargo installed does not work")
}

/// Makes a repository of the working tree as it is now. The same files give the same commit, after
/// which it is named: cargo would reuse the libraries of another commit from the same URL.
fn snapshot(dir: &Path) -> Result<PathBuf> {
    if dir.exists() {
        fs::remove_dir_all(dir)?;
    }
    let repository = &dir.join("new.git");
    command("git", "init --quiet --bare").arg(repository).read()?;
    for arguments in ["add --all", "commit --quiet --message snapshot"] {
        let mut git = command("git", arguments);
        for role in ["AUTHOR", "COMMITTER"] {
            git.env(format!("GIT_{role}_NAME"), "xtask");
            git.env(format!("GIT_{role}_EMAIL"), "xtask@example.com");
            git.env(format!("GIT_{role}_DATE"), "2020-01-01T00:00:00Z");
        }
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_DIR", repository);
        git.env("GIT_WORK_TREE", ".").current_dir(cargo::workspace_dir()).read()?;
    }
    let commit = command("git", "rev-parse HEAD").env("GIT_DIR", repository).read()?;
    let named = dir.join(format!("{}.git", commit.trim()));
    fs::rename(repository, &named)?;
    Ok(named)
}

/// Records and traces a program with `bin/ringscope` and `sdk/` of `root`, and views the result.
fn try_out(root: &Path) -> Result<()> {
    let binary = root.join("bin/ringscope");
    let run = |mut command: Command| command.current_dir(root).read();
    let report = |kind: &str| -> Result<Value> {
        Ok(serde_json::from_str(&run(command(&binary, &format!("report {kind} --json")))?)?)
    };
    fs::write(root.join("fib.c"), PROGRAM)?;
    run(command("cc", "-finstrument-functions -Isdk fib.c sdk/libringscope.a -pthread -o fib"))?;
    run(command(&binary, "record --functions -- ./fib"))?;

    let calls = report("calls")?;
    let fib = calls["functions"].as_array().into_iter().flatten().find(|it| it["name"] == "fib");
    ensure!(fib.is_some_and(|fib| fib["calls"] == FIB_CALLS), "wrong calls: {calls}");
    let regions = report("regions")?;
    ensure!(regions["regions"][0]["count"] == 1, "wrong regions: {regions}");

    let (_server, url) = browser::serve(&binary, &[&root.join("recording.rscope")])?;
    let browser = Browser::start()?;
    browser.open(&url)?;
    let (shown, total) = (browser.wait_until_ready()?, report("summary")?["total"].take());
    ensure!(total == shown, "the viewer shows {shown} of {total} events");
    Ok(())
}
