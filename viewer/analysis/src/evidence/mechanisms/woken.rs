//! Sleeps of which only the end is known.

use crate::evidence::{Mechanism, Purpose, WakerRole};

pub(super) const ALL: &[&Mechanism] = &[&BY_THREAD, &BY_INTERRUPT];

pub(crate) static BY_THREAD: Mechanism = Mechanism {
    reason: "another thread",
    purpose: Purpose::Unclear,
    explains: |sleep| sleep.waker.is_some(),
    waker: WakerRole::Followed,
    is_transitive: true,
    describe: |it| match it.shares {
        [] => format!("waiting{}", it.holder_after("for")),
        _ => format!("blocked{} woke it", it.holder_after("until")),
    },
    ..Mechanism::DEFAULT
};

pub(crate) static BY_INTERRUPT: Mechanism = Mechanism {
    reason: "a device",
    purpose: Purpose::Unclear,
    explains: |sleep| sleep.interrupt.is_some(),
    describe: |it| format!("blocked{} woke it", it.resource_after("until")),
    ..Mechanism::DEFAULT
};
