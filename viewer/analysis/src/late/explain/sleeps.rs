//! Gathers what the model holds about a sleep.

use ringscope_model::store::{Class, Row};
use ringscope_model::time::TimeNs;
use ringscope_model::{Clue, CpuId, Model, ThreadId, ThreadState, WaitReason, Waker};

use super::rows::RowCache;
use crate::evidence::Sleep;

/// Shorter sleeps have no system call or stack, so none is looked for.
const MIN_WAIT_NS: i64 = 500_000;

/// What looking a wait up and recognising it costs, counted in lookups of rows.
const WAIT_WORK: u64 = 64;

pub(super) struct Wakeup {
    /// When the waker was done. The rest of the sleep is the wakeup's way to the thread's CPU.
    pub sent: TimeNs,
    pub cpu: Option<CpuId>,
}

pub(super) fn read<'a>(
    model: &'a Model,
    rows: &mut RowCache,
    thread: ThreadId,
    row: &Row,
) -> (Sleep<'a>, Wakeup) {
    let next = model.states(thread).and_then(|it| rows.starting_from(it, row.end).first().copied());
    let (cpu, waker) = match next.as_ref().map(ThreadState::from_row) {
        Some(ThreadState::Waiting { cpu, reason: WaitReason::Woken(waker), .. }) => (cpu, waker),
        _ => (None, None),
    };
    let is_long = row.len_ns() >= MIN_WAIT_NS;
    let wait = is_long.then(|| model.waits.during(thread, row.range())).flatten();
    rows.work += wait.map_or(0, |_| WAIT_WORK);
    let (waker, interrupt) = match (waker, wait.and_then(|wait| wait.waker)) {
        (Some(Waker::Thread(waker)), _) | (_, Some(waker)) => (Some(waker), None),
        (Some(Waker::Interrupt { label, .. }), None) => (None, Some(label)),
        (None, None) => (None, None),
    };
    let is_uninterruptible = row.class == Class::Uninterruptible;
    let mut sleep =
        Sleep { model, wait, is_uninterruptible, waker, interrupt, is_io: false, device: None };
    let mut wakeup = Wakeup { sent: row.end, cpu };
    for (time, clue) in clues(model, rows, thread, row) {
        match clue {
            Clue::Io { device } => (sleep.is_io, sleep.device) = (true, sleep.device.or(device)),
            Clue::WakeupSent => wakeup.sent = time,
            Clue::Migrated { .. } => {}
        }
    }
    (sleep, wakeup)
}

pub(super) fn clues(
    model: &Model,
    rows: &mut RowCache,
    thread: ThreadId,
    wait: &Row,
) -> impl Iterator<Item = (TimeNs, Clue)> {
    let lane = model.clues(thread);
    let rows = lane.map_or(&[][..], |lane| rows.starting_from(lane, wait.start));
    let end = wait.end;
    rows.iter().take_while(move |row| row.start < end).map(|row| (row.start, Clue::from_row(row)))
}
