//! Bounded lists of the longest candidates.

use crate::late::candidate::{Anomaly, Candidate};

/// Keeps at least the `KEPT` longest of what it is given, and at most twice as many.
#[derive(Clone, Default)]
pub(super) struct Worst<const KEPT: usize>(Vec<Candidate>);

impl<const KEPT: usize> Worst<KEPT> {
    pub fn add(&mut self, candidate: Candidate) {
        self.0.push(candidate);
        if self.0.len() == 2 * KEPT {
            self.0 = self.longest();
        }
    }

    /// Longest first.
    pub fn longest(&self) -> Vec<Candidate> {
        let mut longest = self.0.clone();
        longest.sort_by_key(Candidate::rank);
        longest.truncate(KEPT);
        longest
    }
}

/// The findings of one kind for one thread, name or site.
pub(super) type Longest = Worst<{ ringscope_model::limits::MAX_LIKE_FINDINGS }>;

/// The cycles or spans that were held against one deadline.
#[derive(Clone, Default)]
pub(super) struct Score {
    pub checked: u64,
    pub misses: u64,
    pub worst_ns: i64,
    pub missed: Worst<{ ringscope_model::limits::MAX_EXPLAINED_MISSES }>,
}

impl Score {
    /// A stretch whose end was not seen counts only if it is too long already.
    pub fn check(&mut self, candidate: Candidate, is_whole: bool) {
        let is_miss = matches!(candidate.anomaly, Anomaly::Deadline { limit_ns, .. } if candidate.len_ns() > limit_ns);
        if is_whole || is_miss {
            self.checked += 1;
            self.worst_ns = self.worst_ns.max(candidate.len_ns());
        }
        if is_miss {
            self.misses += 1;
            self.missed.add(candidate);
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.checked += other.checked;
        self.misses += other.misses;
        self.worst_ns = self.worst_ns.max(other.worst_ns);
        other.missed.0.iter().for_each(|&candidate| self.missed.add(candidate));
    }
}
