//! Explanations that are kept from one report on a growing recording to the next.
//!
//! Most incidents are in every report, and explaining them anew would hold up the live timeline.

use ringscope_model::ThreadId;
use ringscope_model::time::TimeRange;
use rustc_hash::FxHashMap;

use crate::late::candidate::Candidate;
use crate::late::explain::{Explanation, Walker};

/// This long after an incident, its samples and their names have arrived too.
const SETTLED_NS: i64 = 2_000_000_000;

type Explanations = FxHashMap<(ThreadId, TimeRange), Explanation>;

#[derive(Default)]
pub(super) struct ExplanationCache {
    last_report: Explanations,
    this_report: Explanations,
}

impl ExplanationCache {
    /// Forgets the incidents that have dropped out of the reports.
    pub fn begin_report(&mut self) {
        self.last_report = std::mem::take(&mut self.this_report);
    }

    pub fn explain(&mut self, walker: &mut Walker<'_>, about: Candidate) -> Explanation {
        let key = (about.thread, about.range);
        let explanation = match self.last_report.remove(&key) {
            Some(known) => Explanation { about, ..known },
            None => Explanation::new(walker, about),
        };
        if walker.model.range().end.saturating_sub(about.range.end) >= SETTLED_NS {
            self.this_report.insert(key, explanation.clone());
        }
        explanation
    }
}
