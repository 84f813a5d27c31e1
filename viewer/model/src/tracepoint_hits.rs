//! The tracepoints that make no state and no span, for the analyses that know what they mean.

use crate::store::BlobId;
use crate::time::{TimeNs, TimeRange};
use crate::{FieldValue, LabelKind, Model, Owner, ThreadId, TrackKind};

/// The track of each thread and CPU that has its other kernel events as instants.
pub const EVENTS_TRACK: &str = "Events";

#[derive(Clone, Debug, PartialEq)]
pub struct TracepointHit {
    pub time: TimeNs,
    /// Who was on the CPU, though perhaps interrupted; `None` for the idle task.
    pub thread: Option<ThreadId>,
    pub cpu: Option<u32>,
    pub fields: Vec<(String, FieldValue)>,
}

impl TracepointHit {
    /// The first field with one of these names. Text may print it under a name of its own.
    pub fn field(&self, names: &[&str]) -> Option<&FieldValue> {
        self.fields.iter().find(|(name, _)| names.contains(&&**name)).map(|(_, value)| value)
    }
}

impl Model {
    /// The hits of `system:name` in `range`, oldest first, whatever format they came in.
    pub fn tracepoint_hits(&self, tracepoint: &str, range: TimeRange) -> Vec<TracepointHit> {
        let (system, name) = tracepoint.split_once(':').unwrap_or(("", tracepoint));
        // ftrace leaves out the system.
        let labels = self.labels.all().iter().filter(|(_, label)| {
            label.kind == LabelKind::Event
                && self.strings[label.name] == *name
                && ["", system].contains(&&self.strings[label.category])
        });
        let labels: Vec<_> = labels.map(|(id, _)| Some(id)).collect();
        let tracks = self.tracks.values().filter(|track| {
            !labels.is_empty()
                && track.kind == TrackKind::Instants
                && self.strings[track.name] == *EVENTS_TRACK
        });
        let mut hits = Vec::new();
        for track in tracks {
            let thread = if let Owner::Thread(thread) = track.owner { Some(thread) } else { None };
            let rows = track.lane().rows(range).filter(|row| labels.contains(&row.label()));
            hits.extend(rows.map(|row| self.hit(row.start, thread, row.details())));
        }
        hits.sort_by_key(|hit| hit.time);
        hits
    }

    fn hit(&self, time: TimeNs, thread: Option<ThreadId>, id: Option<BlobId>) -> TracepointHit {
        let details = id.and_then(|id| self.details.get(id));
        let (cpu, fields) =
            details.map(|details| (details.cpu, details.fields)).unwrap_or_default();
        TracepointHit { time, thread, cpu, fields }
    }
}
