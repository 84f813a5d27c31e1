//! A pipe that is full or empty.

use ringscope_model::ResourceKind;

use crate::evidence::{Mechanism, Phrase, Purpose, WakerRole};

pub(super) const ALL: &[&Mechanism] = &[&FULL, &EMPTY];

static FULL: Mechanism = Mechanism {
    reason: "full pipe",
    explains: |sleep| sleep.resource_kind() == ResourceKind::Pipe && sleep.is_writing(),
    waker: WakerRole::Followed,
    describe: |it| {
        format!("blocked writing to a full pipe{}{}", name(it), it.holder_after("read by"))
    },
    remark: |shares, remarks| {
        let advice = "The pipe's reader does not keep up. Write from another thread, or enlarge \
                      the pipe (F_SETPIPE_SZ).";
        remarks.advise(shares, advice);
    },
    ..Mechanism::DEFAULT
};

static EMPTY: Mechanism = Mechanism {
    reason: "empty pipe",
    purpose: Purpose::Unclear,
    explains: |sleep| sleep.resource_kind() == ResourceKind::Pipe && !sleep.has_timed_out(),
    waker: WakerRole::Followed,
    describe: |it| format!("waiting on an empty pipe{}{}", name(it), it.holder_after("for")),
    ..Mechanism::DEFAULT
};

fn name(it: &Phrase<'_>) -> String {
    it.cause.resource_name(it.model).map_or_else(String::new, |name| format!(" ({name})"))
}
