//! What a test needs from the machine. A test that lacks it says so and returns:
//!
//!     if !has_privilege() { return }
//!
//! With `CI=true` it fails instead, so that nothing goes untested there.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, thread};

/// Whether the tests run as root.
#[must_use]
#[track_caller]
pub fn has_privilege() -> bool {
    rustix::process::geteuid().is_root() || unmet("root")
}

/// Whether `name` is on the `PATH`.
#[must_use]
#[track_caller]
pub fn has_program(name: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).any(|dir| dir.join(name).is_file())
        || unmet(&format!("the program {name}"))
}

/// One of the programs that `cargo xtask test readers` fetches, or that are in `$RINGSCOPE_READERS`.
#[track_caller]
pub fn reader(name: &str) -> Option<PathBuf> {
    let fetched = || Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("readers");
    let path = env::var_os("RINGSCOPE_READERS").map_or_else(fetched, PathBuf::from).join(name);
    (path.exists() || unmet(&format!("{name}, from `cargo xtask test readers`"))).then_some(path)
}

/// Says that the running test lacks `need`, and returns false.
#[track_caller]
pub fn unmet(need: &str) -> bool {
    let test = thread::current().name().unwrap_or("a test").to_owned();
    assert!(env::var("CI").as_deref() != Ok("true"), "{test} needs {need}");
    // `eprintln!` would be captured, and never shown for a test that passes.
    let _ = writeln!(io::stderr(), "NOT RUN: {test} needs {need}");
    false
}
