//! The viewer in a real Chromium, served by the debug binary and fed real recordings.
//!
//! `cargo test --workspace` builds that binary first. To run these alone, `cargo build` before.

#[macro_use(test)]
extern crate ringscope_harness;
use ringscope_harness::main;

mod browser;
mod collector;
#[allow(dead_code)]
#[path = "../../collector/cli/tests/cli/harness/process.rs"]
mod process;
#[path = "../../xtask/src/static_files.rs"]
mod static_files;

mod accessibility;
mod calls;
mod export;
mod files;
mod findings;
mod git;
mod handover;
mod keeping;
mod live;
mod panels;
mod perfetto;
mod profile;
mod remote;
mod source;
mod timeline;
mod walk;
