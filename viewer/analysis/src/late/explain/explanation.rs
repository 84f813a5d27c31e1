//! A stretch of a thread's time with its causes, before any of it is put in words.

use super::tally::Tally;
use super::walk::Walker;
use crate::evidence::Share;
use crate::evidence::mechanisms::{self, running::RUNNING};
use crate::late::candidate::Candidate;

#[derive(Clone)]
pub(in crate::late) struct Explanation {
    pub about: Candidate,
    /// Largest first. They add up to the stretch.
    pub shares: Vec<Share>,
    /// The lookups that finding them took.
    pub work: u64,
}

impl Explanation {
    pub fn new(walker: &mut Walker<'_>, about: Candidate) -> Self {
        let (model, work_before, mut tally) = (walker.model, walker.work(), Tally::default());
        walker.walk(about.thread, about.range, |piece, chain| tally.add(model, piece, chain));
        let mut shares = tally.into_shares();
        for share in shares.iter_mut().filter(|share| *share.cause.mechanism == RUNNING) {
            share.samples = walker.samples.during(share.subject(), &share.ranges);
            share.cause.mechanism = mechanisms::of_samples(model, &share.samples);
        }
        Self { about, shares, work: walker.work() - work_before }
    }
}
