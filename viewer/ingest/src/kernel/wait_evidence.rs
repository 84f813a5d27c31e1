//! Gathers the [`WaitEvidence`] that says more about a wait than a thread's state does.

use ringscope_model::store::Row;
use ringscope_model::time::TimeNs;
use ringscope_model::{CpuId, Id, Model, ThreadId, WaitEvidence};
use rustc_hash::FxHashMap;

use super::event::IrqContext;
use super::interrupts;

/// A wakeup that crosses to another CPU faster than this is not worth a row.
const SLOW_WAKEUP_NS: i64 = 100_000;

#[derive(Default)]
pub(super) struct WaitEvidenceTracker {
    /// For each CPU, the start of the last interrupt that completed a block request, and the device.
    completions: FxHashMap<CpuId, (TimeNs, u32)>,
    /// When each thread's last wakeup began.
    waking_times: Vec<TimeNs>,
}

impl WaitEvidenceTracker {
    pub fn complete_request(
        &mut self,
        model: &Model,
        (cpu, context): (CpuId, IrqContext),
        device: u32,
    ) {
        if let Some(interrupt) = interrupts::current(model, cpu, context) {
            self.completions.insert(cpu, (interrupt.start, device));
        }
    }

    /// What an interrupt wakes after it has completed a block request was waiting for that.
    #[inline]
    pub fn begin_wakeup(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        (cpu, context): (CpuId, IrqContext),
        thread: ThreadId,
    ) {
        if self.waking_times.len() <= thread.index() {
            self.waking_times.resize(thread.index() + 1, TimeNs::MIN);
        }
        self.waking_times[thread.index()] = time;
        if let Some(interrupt) = interrupts::current(model, cpu, context)
            && let Some(&(start, device)) = self.completions.get(&cpu)
            && start == interrupt.start
        {
            note_io(model, thread, Some(device));
        }
    }

    #[inline]
    pub fn end_wakeup(&mut self, model: &mut Model, time: TimeNs, thread: ThreadId) {
        if let Some(&sent) = self.waking_times.get(thread.index())
            && time.saturating_sub(sent) >= SLOW_WAKEUP_NS
            && state(model, thread).is_some_and(|row| row.class.is_blocked() && row.start < sent)
        {
            model.wait_evidence.add(thread, sent, WaitEvidence::WakeupSent);
        }
    }
}

/// Marks the sleep that `thread` is in, or has just been woken from.
pub(super) fn note_io(model: &mut Model, thread: ThreadId, device: Option<u32>) {
    let time = match state(model, thread) {
        Some(row) if row.class.is_blocked() => row.start,
        Some(row) if row.class.is_waiting_for_cpu() => row.start - 1,
        _ => return,
    };
    model.wait_evidence.add(thread, time, WaitEvidence::Io { device });
}

/// A sleeping thread's move shows in its wakeup.
pub(super) fn migrate(model: &mut Model, time: TimeNs, thread: ThreadId, from: CpuId, to: CpuId) {
    if state(model, thread).is_some_and(|row| row.class.is_waiting_for_cpu()) {
        model.wait_evidence.add(thread, time, WaitEvidence::Migrated { from, to });
    }
}

fn state(model: &Model, thread: ThreadId) -> Option<Row> {
    model.states(thread)?.open_row().copied()
}
