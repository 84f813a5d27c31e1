//! A finding that the user has chosen, which the list of findings may lack by now.

use ringscope_analysis::late::{self, Incident};
use ringscope_export::FindingPlace;
use ringscope_model::time::TimeRange;
use ringscope_model::{Model, ThreadId};
use serde::{Deserialize, Serialize};

use super::{Query, Scope};
use crate::handover;

/// Explains its stretch. Answers `None` without one, or if its thread is not there.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetFinding(pub Option<FindingPlace>);

/// The range and the tracks with which it is handed over.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetFindingScope(pub FindingPlace);

impl Query for GetFinding {
    type Answer = Option<Incident>;

    fn answer(&self, model: &Model) -> Option<Incident> {
        let place = self.0?;
        let (thread, range) = locate(model, place)?;
        Some(late::explain_as(model, thread, range, (place.kind, place.expected_ns)))
    }
}

impl Query for GetFindingScope {
    type Answer = Option<Scope>;

    fn answer(&self, model: &Model) -> Option<Scope> {
        let (thread, range) = locate(model, self.0)?;
        let (range, tracks) = handover::part_for(model, thread, range);
        Some(Scope { range: Some(range), tracks })
    }
}

/// Of several machines' threads with its tid, a recorded one is meant.
fn locate(model: &Model, place: FindingPlace) -> Option<(ThreadId, TimeRange)> {
    let range = place.range.clip(model.range());
    let threads = model.tasks.threads().iter();
    let alive =
        threads.filter(|(_, thread)| thread.tid == place.tid && !thread.life_in(range).is_empty());
    let (thread, _) = alive.min_by_key(|&(id, _)| !model.tasks.process_of(id).is_target)?;
    Some((thread, range))
}
