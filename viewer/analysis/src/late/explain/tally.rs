//! Adds up the pieces of a walk by cause.

use std::cmp::Reverse;

use ringscope_model::time::TimeRange;
use ringscope_model::{Model, ThreadId};
use rustc_hash::FxHashMap;

use super::stacks::Hot;
use super::walk::{Culprit, Piece};
use crate::late::CauseKind;

/// Of one share's stretches, these many are kept, to look for samples and idle CPUs in.
const MAX_RANGES: usize = 4096;

/// All the time that one thread of the chain lost to one culprit.
pub(in crate::late) struct Share {
    pub ns: i64,
    /// The part of `ns` that followed a wakeup, not a preemption.
    pub queued_ns: i64,
    /// Sorted CPU numbers.
    pub cpus: Vec<u32>,
    pub ranges: Vec<TimeRange>,
    pub longest: Piece,
    /// The chain of the longest piece, from the victim on.
    pub chain: Vec<ThreadId>,
    pub hot: Hot,
}

impl Share {
    pub fn kind(&self) -> CauseKind {
        self.longest.kind
    }

    pub fn culprit(&self) -> Culprit {
        self.longest.culprit
    }

    /// The thread that it befell.
    pub fn subject(&self) -> ThreadId {
        self.chain[self.chain.len() - 1]
    }

    pub fn wakers(&self) -> &[ThreadId] {
        &self.chain[1..]
    }

    /// The task that is to blame, if a task is.
    pub fn task(&self) -> Option<ThreadId> {
        match (self.kind(), self.culprit()) {
            (CauseKind::Preempted, Culprit::Thread(thread)) => Some(thread),
            (CauseKind::Running, _) => Some(self.subject()),
            (CauseKind::Blocked, Culprit::Thread(waker)) if self.wakers().is_empty() => Some(waker),
            (CauseKind::Blocked | CauseKind::Unknown, _) => self.wakers().last().copied(),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(in crate::late) struct Tally(FxHashMap<(CauseKind, Culprit, ThreadId), Share>);

impl Tally {
    pub fn add(&mut self, model: &Model, piece: &Piece, chain: &[ThreadId]) {
        let key = (piece.kind, piece.culprit, chain[chain.len() - 1]);
        let share = self.0.entry(key).or_insert_with(|| Share {
            ns: 0,
            queued_ns: 0,
            cpus: Vec::new(),
            ranges: Vec::new(),
            longest: *piece,
            chain: chain.to_vec(),
            hot: Hot::default(),
        });
        let ns = piece.range.len_ns();
        share.ns += ns;
        share.queued_ns += if piece.is_queued { ns } else { 0 };
        if let Some(number) = piece.cpu.map(|cpu| model.cpus[cpu].number)
            && let Err(index) = share.cpus.binary_search(&number)
        {
            share.cpus.insert(index, number);
        }
        if share.ranges.len() < MAX_RANGES {
            share.ranges.push(piece.range);
        }
        if ns > share.longest.range.len_ns() {
            share.longest = *piece;
            chain.clone_into(&mut share.chain);
        }
    }

    /// Largest first.
    pub fn into_shares(self) -> Vec<Share> {
        let mut shares: Vec<Share> = self.0.into_values().collect();
        shares.sort_by_key(|share| (Reverse(share.ns), share.longest.range.start));
        shares
    }
}
