//! `cargo xtask run`: from a fresh checkout to a live timeline.

use crate::cargo;
use anyhow::{Context, Result};
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Pipelines, short processes and sleeps, for long enough to watch the timeline grow. `$1` is the
/// checkout.
const WORKLOAD: &str = r#"cd "$1"
for round in $(seq 40); do
    tar -cf - collector protocol viewer | gzip -9 | sha256sum
    git grep -c fn 2>&1 | sort
    sleep 0.2
done > /dev/null"#;

pub fn run(arguments: &[&str]) -> Result<()> {
    let mut ringscope = Command::new(cargo::build_release()?);
    ringscope.args(ringscope_arguments(arguments));
    // Becoming ringscope leaves Ctrl-C and the exit status to it.
    Err(ringscope.exec()).context("cannot run ringscope")
}

fn ringscope_arguments<'a>(given: &[&'a str]) -> Vec<&'a str> {
    if given.first().is_some_and(|first| !first.starts_with('-')) {
        return given.to_vec();
    }
    let mut arguments = [&["live"], given].concat();
    if !given.iter().any(|argument| ["--", "-p", "--pid", "-t", "--tid"].contains(argument)) {
        let checkout = cargo::workspace_dir().to_str().expect("it comes from a string");
        arguments.extend(["--", "sh", "-c", WORKLOAD, "workload", checkout]);
    }
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_workload_runs_unless_something_else_is_named() {
        assert_eq!(ringscope_arguments(&["--no-open"])[..4], ["live", "--no-open", "--", "sh"]);
        assert_eq!(ringscope_arguments(&["--", "make"]), ["live", "--", "make"]);
        assert_eq!(ringscope_arguments(&["view", "a"]), ["view", "a"]);
    }
}
