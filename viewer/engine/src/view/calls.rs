//! The traced functions of a selection.

use ringscope_analysis::report::{self, FunctionCalls};
use ringscope_model::store::Lane;
use ringscope_model::{Model, TrackKind};
use serde::{Deserialize, Serialize};

use super::counters::find;
use super::totals::MAX_SUMMED_SPANS;
use super::{Found, Query, Scope};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetCalls {
    pub scope: Scope,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Calls {
    /// Each with its slowest call.
    Functions(Vec<(FunctionCalls, Option<Found>)>),
    TooMany(u64),
}

impl Query for GetCalls {
    type Answer = Calls;

    fn answer(&self, model: &Model) -> Calls {
        let filter = self.scope.filter(model);
        let rows_in = |lane: &Lane| {
            let indices = lane.indices(self.scope.time());
            indices.end - indices.start
        };
        let tracks = model.tracks.values().filter(|track| {
            matches!(track.kind, TrackKind::Spans | TrackKind::Instants)
                && filter.allows_owner(model, track.owner)
        });
        let count = tracks.flat_map(|track| track.lanes()).map(rows_in).sum();
        if count > MAX_SUMMED_SPANS {
            return Calls::TooMany(count);
        }
        let with_slowest = |function: FunctionCalls| {
            let slowest = function.slowest.and_then(|place| find(model, place));
            (function, slowest)
        };
        Calls::Functions(
            report::calls(model, &filter).functions.into_iter().map(with_slowest).collect(),
        )
    }
}
