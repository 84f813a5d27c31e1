//! flock, and the record locks of fcntl.

use ringscope_model::WaitCondition;

use crate::evidence::{Mechanism, WakerRole};

pub(super) const ALL: &[&Mechanism] = &[&RETRY, &FILE_LOCK];

/// As SQLite does while a database is busy.
static RETRY: Mechanism = Mechanism {
    reason: "file lock retry",
    explains: |sleep| sleep.condition() == WaitCondition::LockRetry,
    waker: WakerRole::Followed,
    describe: |it| {
        let (on, holder) = (it.resource_after("on"), it.holder_after("held by"));
        format!("waiting to retry a file lock{on}{holder}")
    },
    ..Mechanism::DEFAULT
};

static FILE_LOCK: Mechanism = Mechanism {
    reason: "file lock",
    explains: |sleep| sleep.syscall() == "flock" || sleep.operation().ends_with("SETLKW"),
    waker: WakerRole::Followed,
    describe: |it| {
        let (call, on) = (it.in_syscall(), it.resource_after("on"));
        format!("waiting{call} for a file lock{on}{}", it.holder_after("held by"))
    },
    ..Mechanism::DEFAULT
};
