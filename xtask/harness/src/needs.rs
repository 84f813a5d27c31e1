//! What a test needs from the machine. A test that lacks it returns, and counts as skipped:
//!
//!     if !has_privilege() { return }
//!
//! With `CI=true` it fails instead, so that nothing goes untested there.

use std::cell::OnceCell;
use std::env;
use std::path::PathBuf;

thread_local! {
    static UNMET: OnceCell<String> = const { OnceCell::new() };
}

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
    // A test's program is target/PROFILE/deps/NAME.
    let fetched = || env::current_exe().unwrap().ancestors().nth(3).unwrap().join("readers");
    let path = env::var_os("RINGSCOPE_READERS").map_or_else(fetched, PathBuf::from).join(name);
    (path.exists() || unmet(&format!("{name}, from `cargo xtask test readers`"))).then_some(path)
}

/// Marks the test on this thread as skipped for lack of `need`, and returns false.
#[track_caller]
pub fn unmet(need: &str) -> bool {
    assert!(env::var("CI").as_deref() != Ok("true"), "this test needs {need}");
    UNMET.with(|first| _ = first.set(need.to_owned()));
    false
}

pub(crate) fn first_unmet() -> Option<String> {
    UNMET.with(|first| first.get().cloned())
}
