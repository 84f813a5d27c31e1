//! flock, and the record locks of fcntl.

use crate::evidence::Mechanism;

pub(super) const ALL: &[&Mechanism] = &[&FILE_LOCK];

static FILE_LOCK: Mechanism = Mechanism {
    reason: "file lock",
    explains: |sleep| sleep.syscall() == "flock" || sleep.operation().ends_with("SETLKW"),
    follows_waker: true,
    describe: |it| {
        let (call, on) = (it.in_syscall(), it.resource_after("on"));
        format!("waiting{call} for a file lock{on}{}", it.holder_after("held by"))
    },
    ..Mechanism::DEFAULT
};
