//! What the shares of an incident support beyond their sum: notes, and advice.

use ringscope_model::Model;

use crate::evidence::mechanisms::timer::TIMER;
use crate::evidence::{CauseKind, Mechanism, Remarks, Share, Shares};
use crate::late::IncidentKind;
use crate::words;

/// `shares` are largest first, and add up to the incident.
pub(super) fn remarks(model: &Model, kind: IncidentKind, shares: &[Share]) -> Remarks {
    let incident_ns: i64 = shares.iter().map(|share| share.ns).sum();
    let those = |is_meant: &dyn Fn(&Share) -> bool| -> Vec<&Share> {
        shares.iter().filter(|share| is_meant(share)).collect()
    };
    let mut remarks = Remarks::default();
    let mut asked: Vec<&Mechanism> = Vec::new();
    for mechanism in shares.iter().map(|share| share.cause.mechanism) {
        if !asked.contains(&mechanism) {
            asked.push(mechanism);
            let shares = &those(&|share| share.cause.mechanism == mechanism);
            (mechanism.remark)(&Shares { model, incident_ns, shares }, &mut remarks);
        }
    }
    remarks.notes.dedup();
    remarks.advice.dedup();

    let is_own_work =
        |share: &Share| share.chain.links.is_empty() && share.kind() == CauseKind::Running;
    let ours = &those(&|share| is_recorder(model, share) && !is_own_work(share));
    let ours = Shares { model, incident_ns, shares: ours };
    if ours.ns() >= (ours.large_ns() / 4).max(1) {
        let time = words::duration(ours.ns());
        remarks.notes.push(format!("ringscope itself caused {time} of this."));
        remarks.advise(&ours, "Record fewer events, or keep ringscope on other CPUs.");
    }
    let own_timer = those(&|share| *share.cause.mechanism == TIMER && share.chain.links.is_empty());
    let own_timer_ns: i64 = own_timer.iter().map(|share| share.ns).sum();
    if kind == IncidentKind::MissedPeriod && own_timer_ns > incident_ns / 2 {
        remarks.notes.push(
            "The timer itself fired late, as when interrupts are off, or firmware or a hypervisor has the CPU."
                .to_owned(),
        );
    }
    remarks
}

pub(super) fn is_recorder(model: &Model, share: &Share) -> bool {
    share.culprit().is_some_and(|thread| model.tasks.process_of(thread).is_recorder)
}
