//! Interrupts and system calls as spans, and every other event as an instant.

use ringscope_model::store::{BlobId, Class, Row};
use ringscope_model::time::TimeNs;
use ringscope_model::{CpuId, LabelId, LabelKind, Model, Owner, ThreadId, TrackId, TrackKind};
use rustc_hash::FxHashMap;

use super::blind::BlindTimes;

/// A soft interrupt, a hard one, and on some machines a chained handler or two inside that.
const MAX_INTERRUPT_DEPTH: usize = 4;

#[derive(Default)]
pub(super) struct Spans {
    syscalls: FxHashMap<ThreadId, TrackId>,
    instants: FxHashMap<Owner, TrackId>,
}

impl Spans {
    pub fn instant(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        owner: Owner,
        label: LabelId,
        details: Option<BlobId>,
    ) {
        let track = *self
            .instants
            .entry(owner)
            .or_insert_with(|| model.add_track(TrackKind::Instants, owner, "Events"));
        model.tracks[track].lane_mut().push(Row::instant(
            time,
            label.0.into(),
            BlobId::code(details),
        ));
    }

    pub fn enter_syscall(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        thread: ThreadId,
        label: LabelId,
        details: Option<BlobId>,
        blind: &BlindTimes,
    ) {
        let add_track = || model.add_track(TrackKind::Spans, Owner::Thread(thread), "System calls");
        let track = *self.syscalls.entry(thread).or_insert_with(add_track);
        let track = &mut model.tracks[track];
        if let Some(&open) = track.innermost_open_span() {
            // With both `raw_syscalls` and `syscalls`, each call is entered twice.
            let blind_from = blind.first_between(open.start, time);
            if open.label() == Some(label) && blind_from.is_none() {
                return;
            }
            track.abandon_open_spans(blind_from.unwrap_or(time));
        }
        track.enter(time, label, details);
    }

    /// After a gap, this may be the end of some later call.
    pub fn leave_syscall(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        thread: ThreadId,
        blind: &BlindTimes,
    ) {
        let Some(&track) = self.syscalls.get(&thread) else { return };
        model.tracks[track].leave_with(|row| match blind.first_between(row.start, time) {
            Some(blind_from) => (row.end, row.class) = (blind_from, Class::Unclosed),
            None => row.end = time,
        });
    }

    pub fn abandon_syscalls(&mut self, model: &mut Model, time: TimeNs) {
        for &track in self.syscalls.values() {
            model.tracks[track].abandon_open_spans(time);
        }
    }
}

pub(super) fn enter_interrupt(
    model: &mut Model,
    time: TimeNs,
    cpu: CpuId,
    label: LabelId,
    details: Option<BlobId>,
) {
    let track = model.cpus[cpu]
        .interrupts
        .unwrap_or_else(|| model.add_track(TrackKind::Spans, Owner::Cpu(cpu), "Interrupts"));
    model.cpus[cpu].interrupts = Some(track);
    let is_soft = model.labels[label].kind == LabelKind::SoftIrq;
    let track = &mut model.tracks[track];
    if is_soft || track.depth() >= MAX_INTERRUPT_DEPTH {
        track.abandon_open_spans(time);
    }
    track.enter(time, label, details);
}

/// An exit whose entry came before the recording closes nothing.
pub(super) fn leave_interrupt(model: &mut Model, time: TimeNs, cpu: CpuId, kind: LabelKind) {
    if let Some(track) = model.cpus[cpu].interrupts
        && current_interrupt(model, cpu).is_some_and(|label| model.labels[label].kind == kind)
    {
        model.tracks[track].leave(time);
    }
}

#[inline]
pub(super) fn abandon_interrupts(model: &mut Model, time: TimeNs, cpu: CpuId) {
    if let Some(track) = model.cpus[cpu].interrupts {
        model.tracks[track].abandon_open_spans(time);
    }
}

pub(super) fn current_interrupt(model: &Model, cpu: CpuId) -> Option<LabelId> {
    model.tracks[model.cpus[cpu].interrupts?].innermost_open_span()?.label()
}
