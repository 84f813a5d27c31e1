//! Waits that any thread may end, for work or for a result: futexes, event loops and other calls.

use ringscope_model::ResourceKind;

use crate::evidence::{Mechanism, Phrase, Purpose, WakerRole, frames};

pub(super) const ALL: &[&Mechanism] = &[&FUTEX, &EVENT_LOOP, &IN_KERNEL, &SYSCALL];

static FUTEX: Mechanism = Mechanism {
    reason: "futex",
    purpose: Purpose::Unclear,
    explains: |sleep| sleep.resource_kind() == ResourceKind::Futex,
    waker: WakerRole::Followed,
    describe: |it| format!("waiting on a futex{}{}", it.in_function(), it.holder_after("for")),
    ..Mechanism::DEFAULT
};

static EVENT_LOOP: Mechanism = Mechanism {
    reason: "event loop",
    purpose: Purpose::Unclear,
    explains: |sleep| sleep.is_polling(),
    waker: WakerRole::Followed,
    describe: |it| format!("waiting{}{}", it.in_syscall(), it.holder_after("for")),
    ..Mechanism::DEFAULT
};

/// No thread chooses an uninterruptible sleep in order to be idle.
static IN_KERNEL: Mechanism = Mechanism {
    reason: "in the kernel",
    purpose: Purpose::HeldUp,
    explains: |sleep| sleep.wait.is_some() && sleep.is_uninterruptible,
    ..ANY_CALL
};

static SYSCALL: Mechanism = Mechanism { reason: "system call", ..ANY_CALL };

const ANY_CALL: Mechanism = Mechanism {
    purpose: Purpose::Unclear,
    explains: |sleep| sleep.wait.is_some(),
    waker: WakerRole::Followed,
    describe,
    ..Mechanism::DEFAULT
};

fn describe(it: &Phrase<'_>) -> String {
    let function = frames::kernel_functions(it.model, it.cause.stack).next();
    let function = function.map_or_else(String::new, |name| format!(" (kernel function {name})"));
    let (call, on, holder) = (it.in_syscall(), it.resource_after("on"), it.holder_after("for"));
    format!("waiting{call}{on}{function}{holder}")
}
