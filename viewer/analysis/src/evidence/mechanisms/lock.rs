//! A program's own locks, whatever call they sleep in: a mutex's futex, or a database's latch.

use ringscope_model::ResourceKind;

use crate::evidence::frames::has_word;
use crate::evidence::{Mechanism, Phrase, Purpose, Sleep, WakerRole};

pub(super) const ALL: &[&Mechanism] = &[&LOCK_OR_QUEUE, &LOCK];

/// A function this far from the system call may merely hold a lock while it waits for more.
const NEAR_FRAMES: usize = 7;

/// Runtimes build both their locks and their queues of work from these.
const SIGNALLING: [&str; 4] = ["sem", "cond", "park", "notesleep"];

static LOCK_OR_QUEUE: Mechanism = Mechanism {
    reason: "lock or queue",
    purpose: Purpose::Unclear,
    explains: |sleep| {
        let mut near = sleep.user_functions().take(NEAR_FRAMES);
        sleep.resource_kind() == ResourceKind::Futex
            && is_taking_a_lock(sleep)
            && near.any(|name| has_word(name, &SIGNALLING))
    },
    waker: WakerRole::Followed,
    describe,
    ..Mechanism::DEFAULT
};

static LOCK: Mechanism = Mechanism {
    reason: "lock",
    explains: is_taking_a_lock,
    is_repeated: true,
    is_transitive: true,
    waker: WakerRole::Followed,
    describe,
    ..Mechanism::DEFAULT
};

fn is_taking_a_lock(sleep: &Sleep<'_>) -> bool {
    let is_locking = |name| has_word(name, &["lock", "mutex", "rwlock"]);
    let has_given_up = sleep.has_timed_out() && sleep.resource_kind() == ResourceKind::Futex;
    sleep.operation().starts_with("FUTEX_LOCK_PI")
        || (!sleep.is_on_socket()
            && !has_given_up
            && sleep.user_functions().take(NEAR_FRAMES).any(is_locking))
}

fn describe(it: &Phrase<'_>) -> String {
    let futex = if it.cause.syscall_name(it.model) == Some("futex") { " (futex)" } else { "" };
    format!("waiting{} for a lock{futex}{}", it.in_function(), it.holder_after("held by"))
}
