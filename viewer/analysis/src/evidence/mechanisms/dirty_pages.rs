//! The kernel slows a writer down until the disk has caught up.

use crate::evidence::{CauseKind, Mechanism};

pub(super) const ALL: &[&Mechanism] = &[&DIRTY_PAGES];

static DIRTY_PAGES: Mechanism = Mechanism {
    reason: "dirty pages",
    kind: CauseKind::Io,
    explains: |sleep| sleep.is_in(&["balance_dirty_pages"]) && sleep.is_uninterruptible,
    describe: |it| {
        let (call, on) = (it.in_syscall(), it.resource_after("on"));
        format!("throttled{call}{on} until dirty pages were written back to disk")
    },
    remark: |shares, remarks| {
        let advice = "More was written than the disk takes. A lower vm.dirty_background_bytes \
                      starts writeback sooner.";
        remarks.advise(shares, advice);
    },
    ..Mechanism::DEFAULT
};
