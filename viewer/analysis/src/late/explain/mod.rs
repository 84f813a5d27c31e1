//! Splits a stretch of a thread's time into typed causes, and last of all puts them in words.

mod children;
mod describe;
mod explanation;
mod headline;
mod path;
mod remarks;
mod sentence;
mod stacks;
mod tally;
mod walk;

pub(super) use children::is_hook;
pub(super) use describe::{describe, describe_share};
pub use describe::{explain, explain_as};
pub(super) use explanation::Explanation;
pub(super) use headline::{own_wait_text, pattern_text};
pub use path::{PathStep, critical_path};
pub(super) use tally::Tally;
pub(super) use walk::Walker;
