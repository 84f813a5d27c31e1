//! Whether a thread was held up in an unusually long wait, or only had nothing to do.

use ringscope_model::store::{Class, Row};
use ringscope_model::time::TimeRange;
use ringscope_model::{Model, ThreadId, ThreadState, WaitReason, Waker};

use super::history::RoleHistory;
use crate::evidence::interrupts::{self, Role};
use crate::evidence::{CauseKind, MAX_BURST_ROWS, Purpose, Share};
use crate::late::explain::Explanation;

/// A request may still be on its way this long after its sender has gone to sleep.
const DELIVERY_NS: i64 = 500_000;

/// A process closes its files about this close to its exit.
const EXIT_NS: i64 = 20_000_000;

pub(super) fn was_held_up<'a>(
    model: &Model,
    explanation: &Explanation,
    history: impl Fn(ThreadId) -> Option<&'a RoleHistory>,
) -> bool {
    let Explanation { about, shares, .. } = explanation;
    let first = shares[0].own_wait();
    let has_asked =
        first.holder.is_some_and(|peer| has_woken(model, about.thread, about.range, peer));
    // The exit of a peer outside the target closes a pipe, and answers nothing.
    let has_hung_up = |peer: ThreadId| {
        let process = model.tasks.process_of(peer);
        !process.is_target
            && model.tasks[peer].died.is_some_and(|died| died <= about.range.end + EXIT_NS)
    };
    let waits_for_reply = match first.mechanism.purpose {
        Purpose::HeldUp => return true,
        Purpose::Reply => true,
        _ if history(about.thread).is_some_and(|own| own.takes_work_at(first.stack)) => false,
        Purpose::Unclear if first.holder.is_some_and(has_hung_up) => false,
        // A server that is stopped or busy is not woken by a request.
        _ => {
            let is_server = |thread| history(thread).is_some_and(RoleHistory::is_server);
            let is_client = |thread| history(thread).is_some_and(RoleHistory::is_client);
            let is_outsider = !model.tasks.process_of(about.thread).is_target;
            let program = |thread| model.tasks.process_of(thread).name;
            let is_sibling = |peer| program(peer) == program(about.thread);
            first.holder.is_some_and(|peer| match is_server(peer) {
                // A server's workers wake it with their results, and then wait for more to do.
                true if is_sibling(peer) && !is_outsider => false,
                true => has_asked || is_outsider,
                false => has_asked && !is_client(peer),
            })
        }
    };
    let holds_up = |share: &&Share| {
        let mut owes_reply = false;
        for cause in share.chain.links.iter().chain([&share.cause]) {
            let purpose = cause.mechanism.purpose;
            let is_on_one_client = || {
                let call = cause.syscall_name(model).unwrap_or_default();
                call == "poll" || call.starts_with("read") || call.starts_with("recv")
            };
            match purpose {
                // It cannot answer anybody while it reads from a slow client.
                Purpose::Work if owes_reply && is_on_one_client() => return true,
                Purpose::Work => return false,
                Purpose::HeldUp => return true,
                Purpose::Child if !std::ptr::eq(cause, share.own_wait()) => return true,
                // A peer that often sleeps there keeps its own pace, unless its replies are quick.
                Purpose::Timer => {
                    let is_unusual = share.chain.links.len() > 1 || about.expected_ns().is_some();
                    return (is_unusual && first.mechanism.purpose == Purpose::Reply)
                        || history(share.subject()).is_some_and(|peer| peer.is_rare(cause));
                }
                Purpose::Reply | Purpose::Child | Purpose::Spare | Purpose::Unclear => {}
            }
            owes_reply = purpose == Purpose::Reply;
        }
        first.mechanism.purpose == Purpose::Reply || share.kind() != CauseKind::Blocked
    };
    waits_for_reply
        && shares.iter().filter(holds_up).map(|it| it.ns).sum::<i64>() > about.len_ns() / 2
}

/// Whether `thread`, or a packet, woke `peer` in the burst of work before its `sleep`.
fn has_woken(model: &Model, thread: ThreadId, sleep: TimeRange, peer: ThreadId) -> bool {
    let Some((own, peers)) = model.states(thread).zip(model.states(peer)) else { return false };
    let index = own.index_at(sleep.start);
    let before = own.rows_by_index(index.saturating_sub(MAX_BURST_ROWS)..index).rev();
    let burst = before.take_while(|row| row.class != Class::Sleeping).last();
    let since =
        TimeRange::new(burst.map_or(sleep.start, |row| row.start), sleep.start + DELIVERY_NS);
    let is_its_doing = |row: &Row| match ThreadState::from_row(row) {
        ThreadState::Waiting { reason: WaitReason::Woken(waker), .. } => match waker {
            Some(Waker::Thread(waker)) => waker == thread,
            Some(Waker::Interrupt { label, .. }) => interrupts::role(model, label) == Role::Other,
            None => true,
        },
        _ => false,
    };
    peers.rows(since).any(|row| row.start > since.start && is_its_doing(&row))
}
