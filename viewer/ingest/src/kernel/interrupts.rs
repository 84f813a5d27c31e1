//! Hard and soft interrupts as spans of their CPU, and which of them an event happened in.

use ringscope_model::store::{BlobId, Row};
use ringscope_model::time::TimeNs;
use ringscope_model::{CpuId, LabelId, LabelKind, Model, Owner, ThreadId, TrackKind, Waker};

use super::event::{EventOrigin, IrqContext};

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

/// Who is behind an event: an interrupt, or else `thread`, which was on the CPU.
#[inline]
pub(super) fn waker(
    model: &mut Model,
    cpu: CpuId,
    thread: Option<ThreadId>,
    origin: &EventOrigin,
) -> Option<Waker> {
    let label = match (current(model, cpu, origin.context).and_then(Row::label), origin.context) {
        (Some(label), _) => label,
        (None, IrqContext::Task) => return thread.map(Waker::Thread),
        // The idle task wakes nobody by itself.
        (None, IrqContext::Unknown) if origin.kernel_tid != Some(0) => {
            return thread.map(Waker::Thread);
        }
        // Timers that wake programs expire in a hard interrupt, or on PREEMPT_RT in these threads.
        (None, IrqContext::SoftIrq) if thread.is_some_and(|it| !runs_timers(model, it)) => {
            model.label(LabelKind::SoftIrq, "softirq", "a soft interrupt")
        }
        (None, _) => model.label(LabelKind::HardIrq, "irq", "an interrupt"),
    };
    Some(Waker::Interrupt { label, cpu })
}

fn runs_timers(model: &Model, thread: ThreadId) -> bool {
    ["ktimer", "ksoftirqd/"].iter().any(|name| model.thread_name(thread).starts_with(name))
}
