//! Hard and soft interrupts on the thread's CPU.

use ringscope_model::Model;

use crate::evidence::interrupts::{self, Role};
use crate::evidence::rivals::name_largest;
use crate::evidence::{CauseKind, Mechanism, Phrase, Resource, Share};

pub(crate) static HARD: Mechanism = Mechanism {
    reason: "interrupt",
    kind: CauseKind::Irq,
    describe: |it| format!("interrupted by {}{}", names(it, "interrupts"), it.on_cpus()),
    remark: |shares, remarks| {
        let share = shares.largest_if_notable();
        remarks.advice.extend(share.and_then(|share| affinity(shares.model, share)));
    },
    ..Mechanism::DEFAULT
};

pub(crate) static SOFT: Mechanism = Mechanism {
    reason: "soft interrupt",
    kind: CauseKind::Softirq,
    describe: |it| format!("interrupted by softirq {}{}", names(it, "softirqs"), it.on_cpus()),
    ..Mechanism::DEFAULT
};

fn names(it: &Phrase<'_>, plural: &str) -> String {
    name_largest(it, plural, |share| share.cause.resource_name(it.model).unwrap_or("").to_owned())
}

fn affinity(model: &Model, share: &Share) -> Option<String> {
    let Resource::Interrupt(label) = share.cause.resource else { return None };
    let is_movable = interrupts::role(model, label) != Role::Timer && model.cpus.len() > 1;
    let number = interrupts::number(model, label).filter(|_| is_movable)?;
    Some(format!(
        "Move {} away from CPU {}: write other CPUs to /proc/irq/{number}/smp_affinity_list.",
        model.label_name(label),
        model.cpus[share.cpu?].number
    ))
}
