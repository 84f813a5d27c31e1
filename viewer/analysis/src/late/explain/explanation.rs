//! A stretch of a thread's time with its causes, before any of it is put in words.

use std::cmp::Reverse;

use ringscope_model::{Model, StackId};

use super::tally::Tally;
use super::walk::Walker;
use crate::evidence::mechanisms::{self, running::RUNNING};
use crate::evidence::{Cause, Share};
use crate::late::candidate::Candidate;

#[derive(Clone)]
pub(in crate::late) struct Explanation {
    pub about: Candidate,
    /// Largest first. They add up to the stretch.
    pub shares: Vec<Share>,
    /// The lookups that finding them took.
    pub work: u64,
    /// What the same cause did to other threads at that moment.
    pub others: Vec<Candidate>,
}

impl Explanation {
    pub fn new(walker: &mut Walker<'_>, about: Candidate) -> Self {
        let (model, work_before, mut tally) = (walker.model, walker.work(), Tally::default());
        walker.walk(about.thread, about.range, |piece, chain| tally.add(model, piece, chain));
        let (mut shares, mut parts) = (tally.into_shares(), Vec::new());
        for share in shares.iter_mut().filter(|share| *share.cause.mechanism == RUNNING) {
            let samples = walker.samples.during(share.subject(), &share.ranges);
            parts.extend(split_running(model, share, samples));
            *share = parts.pop().expect("a share has at least one part");
        }
        shares.append(&mut parts);
        shares.sort_by_key(|share| Reverse(share.ns));
        Self { about, shares, work: walker.work() - work_before, others: Vec::new() }
    }
}

/// Shares the time out in proportion to the samples of each mechanism.
fn split_running(model: &Model, share: &Share, samples: Vec<(StackId, u64)>) -> Vec<Share> {
    let count = |samples: &[(StackId, u64)]| samples.iter().map(|it| it.1 as i64).sum::<i64>();
    let (mut left_ns, mut left) = (share.ns, count(&samples));
    let part = |(mechanism, samples): (_, Vec<_>)| {
        let own = count(&samples);
        let ns = if own == left { left_ns } else { left_ns / left * own };
        (left_ns, left) = (left_ns - ns, left - own);
        Share { cause: Cause { mechanism, ..share.cause }, ns, samples, ..share.clone() }
    };
    mechanisms::of_samples(model, samples).into_iter().map(part).collect()
}
