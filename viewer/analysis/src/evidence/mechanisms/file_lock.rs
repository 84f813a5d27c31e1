//! flock, and the record locks of fcntl.

use crate::evidence::{Mechanism, WakerRole};

pub(super) const ALL: &[&Mechanism] = &[&FILE_LOCK];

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
