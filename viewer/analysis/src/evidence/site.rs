//! Which waits are alike, so that one can be held against the others.

use ringscope_model::{Model, ResourceKind, StackId, StrId, ThreadId};

use super::cause::{Cause, Mechanism};
use super::sleep::Sleep;

/// What a thread is for: its program and its name, less numbers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ThreadRole {
    is_target: bool,
    program: String,
    name: String,
}

impl ThreadRole {
    pub fn of(model: &Model, thread: ThreadId) -> Self {
        let without_numbers = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
        let process = model.tasks.process_of(thread);
        Self {
            is_target: process.is_target,
            program: without_numbers(&model.strings[process.name]),
            name: without_numbers(model.thread_name(thread)),
        }
    }
}

/// A place at which the threads of one role wait.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub mechanism: &'static Mechanism,
    pub syscall: StrId,
    pub resource_kind: ResourceKind,
    pub stack: StackId,
}

impl Site {
    pub fn of(sleep: &Sleep<'_>, cause: &Cause) -> Self {
        let Cause { mechanism, syscall, stack, .. } = *cause;
        Self { mechanism, syscall, resource_kind: sleep.resource_kind(), stack }
    }
}
