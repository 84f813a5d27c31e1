//! Adds up the pieces of a walk by cause.

use std::cmp::Reverse;

use ringscope_model::{Model, StackId, ThreadId};
use rustc_hash::FxHashMap;

use super::walk::Piece;
use crate::evidence::{Cause, Chain, Share};

/// Of one share's stretches, these many are kept, to look for samples and idle CPUs in.
const MAX_RANGES: usize = 4096;

#[derive(Default)]
pub(in crate::late) struct Tally {
    shares: Vec<Share>,
    indices: FxHashMap<(Cause, ThreadId), usize>,
}

impl Tally {
    pub fn add(&mut self, model: &Model, piece: &Piece, chain: &Chain) {
        let key = (Cause { stack: StackId::EMPTY, ..piece.cause }, chain.last());
        let index = *self.indices.entry(key).or_insert(self.shares.len());
        self.shares.resize_with(self.shares.len().max(index + 1), || Share {
            cause: piece.cause,
            ns: 0,
            queued_ns: 0,
            cpus: Vec::new(),
            ranges: Vec::new(),
            longest: piece.range,
            chain: chain.clone(),
            cpu: piece.cpu,
            priority: piece.priority,
            samples: Vec::new(),
        });
        let (share, ns) = (&mut self.shares[index], piece.range.len_ns());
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
        if ns > share.longest.len_ns() {
            (share.cause, share.longest) = (piece.cause, piece.range);
            (share.cpu, share.priority) = (piece.cpu, piece.priority);
            share.chain.links.clone_from(&chain.links);
        }
    }

    /// Largest first.
    pub fn into_shares(mut self) -> Vec<Share> {
        self.shares.sort_by_cached_key(|share| (Reverse(share.ns), share.longest.start));
        self.shares
    }
}
