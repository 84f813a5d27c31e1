//! A program's own locks, whatever call they sleep in: a mutex's futex, or a database's latch.

use ringscope_model::ResourceKind;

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
    waker: WakerRole::Followed,
    describe,
    ..Mechanism::DEFAULT
};

fn is_taking_a_lock(sleep: &Sleep<'_>) -> bool {
    let is_locking = |name| has_word(name, &["lock", "mutex", "rwlock"]);
    sleep.operation().starts_with("FUTEX_LOCK_PI")
        || (!sleep.is_on_socket()
            && !sleep.has_timed_out()
            && sleep.user_functions().take(NEAR_FRAMES).any(is_locking))
}

/// Whether `name`, in snake or camel case, has one of `words`. "clock" and "block" are no "lock".
fn has_word(name: &str, words: &[&str]) -> bool {
    let name = name.split(['(', '<']).next().unwrap_or(name).as_bytes();
    let is_one_word = |a: &u8, b: &u8| a.is_ascii_alphabetic() && b.is_ascii_lowercase();
    name.chunk_by(is_one_word)
        .any(|it| words.iter().any(|word| it.eq_ignore_ascii_case(word.as_bytes())))
}

fn describe(it: &Phrase<'_>) -> String {
    let futex = if it.cause.syscall_name(it.model) == Some("futex") { " (futex)" } else { "" };
    format!("waiting{} for a lock{futex}{}", it.in_function(), it.holder_after("held by"))
}

#[cfg(test)]
mod tests {
    use super::has_word;

    #[test]
    fn a_lock_is_a_whole_word() {
        for name in ["__lll_lock_wait", "LWLockAcquire", "XactLockTableWait", "Mutex::lock()"] {
            assert!(has_word(name, &["lock"]), "{name}");
        }
        for name in ["clock_nanosleep", "BlockingQueue", "unlock", "wait(std::unique_lock&)"] {
            assert!(!has_word(name, &["lock"]), "{name}");
        }
    }
}
