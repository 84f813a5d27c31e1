//! Waiting for a child to end, and making one.

use ringscope_model::ResourceKind;

use crate::evidence::{CauseKind, Mechanism, Purpose, WakerRole};

pub(super) const ALL: &[&Mechanism] = &[&CHILD, &FORK];

static CHILD: Mechanism = Mechanism {
    reason: "child",
    purpose: Purpose::Child,
    explains: |sleep| {
        sleep.resource_kind() == ResourceKind::Child
            || ["wait4", "waitid", "vfork"].contains(&sleep.syscall())
            || sleep.is_in(&["wait_for_vfork_done"])
    },
    waker: WakerRole::Followed,
    is_transitive: true,
    describe: |it| format!("waiting for its child {}", it.holder.as_deref().unwrap_or("process")),
    ..Mechanism::DEFAULT
};

static FORK: Mechanism = Mechanism {
    reason: "fork",
    kind: CauseKind::Running,
    runs_in: &["copy_process", "dup_mm", "copy_page_range"],
    describe: |_| "running fork, which copies its page tables".to_owned(),
    remark: |shares, remarks| {
        let advice = "fork takes longer the more memory a process has. posix_spawn copies \
                      nothing, and huge pages make the tables smaller.";
        remarks.advise(shares, advice);
    },
    ..Mechanism::DEFAULT
};
