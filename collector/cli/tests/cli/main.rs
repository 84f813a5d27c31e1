//! End-to-end tests: the built binary against the real kernel. One module for each topic.

mod harness;

mod machine;
mod recorder;
mod serving;
