//! Builds programs that use the probe library.

use super::{Run, Sandbox};
use std::path::PathBuf;

impl Sandbox {
    /// As [`compile`](Self::compile), with the header and the static library of `ringscope sdk`.
    #[track_caller]
    pub fn compile_with_sdk(&self, name: &str, flags: &[&str]) -> PathBuf {
        self.ringscope("sdk sdk").succeeds();
        self.compile(name, &[flags, &["-Isdk", "sdk/libringscope.a"]].concat())
    }

    /// Builds one of the examples of `ringscope-probe`, with only the features that a user has.
    #[track_caller]
    pub fn probe_example(&self, name: &str) -> PathBuf {
        let target_dir = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("probe");
        let mut cargo = self.command(env!("CARGO"));
        cargo.current_dir(env!("CARGO_MANIFEST_DIR")).env("CARGO_BUILD_BUILD_DIR", &target_dir);
        cargo.args(
            "build --locked --package ringscope-probe --features tracing --examples".split(' '),
        );
        cargo.arg("--target-dir").arg(&target_dir).succeeds();
        target_dir.join("debug/examples").join(name)
    }
}
