//! Stopped from outside. The holder is who sent the signal, or else who let it go on.

use ringscope_model::{ResourceKind, WaitCondition};

use crate::evidence::{Mechanism, WakerRole};

pub(super) const ALL: &[&Mechanism] = &[&FROZEN, &TRACED, &SIGNALLED_BY, &SIGNALLED];

static FROZEN: Mechanism = Mechanism {
    reason: "frozen",
    explains: |sleep| {
        sleep.resource_kind() == ResourceKind::Cgroup
            || sleep.is_in(&["do_freezer_trap", "__refrigerator"])
    },
    waker: WakerRole::Named,
    describe: |it| {
        let (cgroup, holder) = (it.resource_after("of"), it.holder_after("until thawed by"));
        format!("frozen by the cgroup freezer{cgroup}{holder}")
    },
    ..Mechanism::DEFAULT
};

static TRACED: Mechanism = Mechanism {
    reason: "debugger",
    explains: |sleep| sleep.is_in(&["ptrace_stop"]),
    waker: WakerRole::Named,
    describe: |it| format!("stopped by a debugger (ptrace){}", it.holder_after("in")),
    ..Mechanism::DEFAULT
};

static SIGNALLED_BY: Mechanism = Mechanism {
    explains: |sleep| sleep.condition() == WaitCondition::StopSignal,
    describe: |it| {
        format!("stopped by {}{}", &it.model.strings[it.cause.operation], it.holder_after("from"))
    },
    ..SIGNALLED
};

static SIGNALLED: Mechanism = Mechanism {
    reason: "stopped",
    explains: |sleep| sleep.is_in(&["do_signal_stop"]),
    waker: WakerRole::Named,
    describe: |it| format!("stopped by SIGSTOP{}", it.holder_after("until SIGCONT from")),
    ..Mechanism::DEFAULT
};
