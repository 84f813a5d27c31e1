//! Hard and soft interrupts as spans of their CPU, and which of them an event happened in.

use ringscope_model::store::{BlobId, Row};
use ringscope_model::time::TimeNs;
use ringscope_model::{CpuId, LabelId, LabelKind, Model, Owner, TrackKind};

use super::event::IrqContext;

/// A soft interrupt, a hard one, and on some machines a chained handler or two inside that.
const MAX_DEPTH: usize = 4;

pub(super) fn enter(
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
    if is_soft || track.depth() >= MAX_DEPTH {
        track.abandon_open_spans(time);
    }
    track.enter(time, label, details);
}

/// An exit whose entry came before the recording closes nothing.
pub(super) fn leave(model: &mut Model, time: TimeNs, cpu: CpuId, kind: LabelKind) {
    let context =
        if kind == LabelKind::SoftIrq { IrqContext::SoftIrq } else { IrqContext::HardIrq };
    if let Some(track) = model.cpus[cpu].interrupts
        && current(model, cpu, context).is_some()
    {
        model.tracks[track].leave(time);
    }
}

#[inline]
pub(super) fn abandon(model: &mut Model, time: TimeNs, cpu: CpuId) {
    if let Some(track) = model.cpus[cpu].interrupts {
        model.tracks[track].abandon_open_spans(time);
    }
}

/// The span in which an event of this context happens. A hard interrupt that was not recorded is
/// no part of the soft one that it lands in.
#[inline]
pub(super) fn current(model: &Model, cpu: CpuId, context: IrqContext) -> Option<&Row> {
    if context == IrqContext::Task {
        return None;
    }
    let row = model.tracks[model.cpus[cpu].interrupts?].innermost_open_span()?;
    let is_soft = model.labels[row.label()?].kind == LabelKind::SoftIrq;
    (context == IrqContext::Unknown || is_soft == (context == IrqContext::SoftIrq)).then_some(row)
}
