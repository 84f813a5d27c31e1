//! The part of a recording in which something is known to have happened.
//!
//! A recorder starts before its events are on and ends after they are off. Around a short command,
//! that is most of the recording.

use ringscope_model::store::{Class, Row};
use ringscope_model::time::TimeRange;
use ringscope_model::{Model, TrackKind};
use serde::{Deserialize, Serialize};

use super::Query;

/// Answers `None` if nothing happened.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetActiveRange;

impl Query for GetActiveRange {
    type Answer = Option<TimeRange>;

    fn answer(&self, model: &Model) -> Option<TimeRange> {
        // A recorder's own counters are read throughout. Those of another file must be seen.
        let counters_count = model.sources.len() > 1 || model.cpus.is_empty();
        let tracks = model.tracks.values().filter(|track| match track.kind {
            TrackKind::ThreadStates => false,
            TrackKind::Counter { .. } => counters_count,
            _ => true,
        });
        let is_known = |row: &Row| row.class != Class::Unknown;
        let ranges = tracks.filter_map(|track| {
            let rows = || track.lane().rows_by_index(0..track.lane().len()).filter(is_known);
            Some(TimeRange::new(rows().next()?.start, rows().next_back()?.end))
        });
        let all = ranges.reduce(|a, b| TimeRange::new(a.start.min(b.start), a.end.max(b.end)));
        all.map(|range| range.clip(model.range())).filter(|range| !range.is_empty())
    }
}
