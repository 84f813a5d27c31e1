//! Explanations that are kept from one report on a growing recording to the next.
//!
//! Most incidents are in every report, and explaining them anew would hold up the live timeline.

use ringscope_model::ThreadId;
use ringscope_model::time::TimeRange;
use rustc_hash::FxHashMap;

use crate::late::Incident;
use crate::late::explain::{Question, Walker, answer};

/// This long after an incident, its samples and their names have arrived too.
const SETTLED_NS: i64 = 2_000_000_000;

/// With the headline, since a thread's name and its period may change.
type Key = (ThreadId, TimeRange, String);

#[derive(Default)]
pub(super) struct Known {
    last_report: FxHashMap<Key, Incident>,
    this_report: FxHashMap<Key, Incident>,
}

impl Known {
    /// Forgets the incidents that have dropped out of the reports.
    pub fn begin_report(&mut self) {
        self.last_report = std::mem::take(&mut self.this_report);
    }

    pub fn answer(&mut self, walker: &mut Walker<'_>, question: Question) -> Incident {
        let Question { thread, range, expected_ns, .. } = question;
        let (key, recorded) = ((thread, range, question.headline.clone()), walker.model.range());
        let incident = match self.last_report.remove(&key) {
            Some(known) => {
                Incident { start_ns: range.start - recorded.start, expected_ns, ..known }
            }
            None => answer(walker, question),
        };
        if recorded.end.saturating_sub(range.end) >= SETTLED_NS {
            self.this_report.insert(key, incident.clone());
        }
        incident
    }
}
