//! End-to-end tests: the built binary against the real kernel. One module for each topic.

#[macro_use(test)]
extern crate ringscope_harness;
use ringscope_harness::main;

mod harness;

mod counters;
mod diff;
mod export;
mod functions;
mod git;
mod kernel_functions;
mod late;
mod limits;
mod live;
mod machine;
mod perf_files;
mod probe;
mod processes;
mod profiles;
mod recorder;
mod remote;
mod reports;
mod serving;
mod snapshots;
mod spans;
mod streaming;
mod syscalls;
mod tables;
mod terminal;
mod waits;
