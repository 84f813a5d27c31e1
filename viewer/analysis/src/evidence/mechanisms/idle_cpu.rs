//! Runnable on the queue of a CPU that runs nothing.

use crate::evidence::{CauseKind, Mechanism};
use crate::words;

const QUOTAS_UNKNOWN: &str = " This file does not tell of CPU quotas, which look the same.";

pub(crate) static IDLE_CPU: Mechanism = Mechanism {
    reason: "idle",
    kind: CauseKind::CpuIdle,
    describe: |it| match it.cpus()[..] {
        [only] => format!("runnable while CPU {only} was idle"),
        _ => "runnable while its CPU was idle".to_owned(),
    },
    remark: |shares, remarks| {
        remarks.notes.extend(shares.largest_if_notable().map(|share| {
            format!(
                "Nothing else ran{}. A CPU is that slow to start a task when it leaves a deep idle \
                 state, or when a hypervisor holds it back.{}",
                words::on_cpus(&share.cpus),
                if shares.model.waits.is_empty() { QUOTAS_UNKNOWN } else { "" }
            )
        }));
    },
    ..Mechanism::DEFAULT
};
