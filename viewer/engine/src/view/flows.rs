//! The flows that begin or end in a span, and where they lead.

use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{Flow, Model, Owner, ThreadId, TrackKind};

use super::items::Found;

/// A long span may hold thousands.
const MAX_LISTED: usize = 20;

/// Each with whether it ends there, and the item at its other end. Those that end there come last.
/// With them comes the number of those that were left out.
pub(super) fn touching(
    model: &Model,
    thread: ThreadId,
    range: TimeRange,
) -> (Vec<(Flow, bool, Found)>, usize) {
    let is_inside = |(on, time): (ThreadId, TimeNs)| {
        on == thread && (time == range.start || range.contains(time))
    };
    let mut crossing = model.flows.iter().filter(|flow| is_inside(flow.from) != is_inside(flow.to));
    let with_other_end = |flow: &Flow| {
        let ends_here = is_inside(flow.to);
        Some((*flow, ends_here, item_at(model, if ends_here { flow.from } else { flow.to })?))
    };
    let mut flows: Vec<_> = crossing.by_ref().take(MAX_LISTED).filter_map(with_other_end).collect();
    flows.sort_by_key(|flow| flow.1);
    (flows, crossing.count())
}

/// The innermost span of a thread at a time, or else its instant.
fn item_at(model: &Model, (thread, time): (ThreadId, TimeNs)) -> Option<Found> {
    [TrackKind::Spans, TrackKind::Instants].into_iter().find_map(|kind| {
        let mut tracks = model.tracks.iter();
        let (id, track) =
            tracks.find(|(_, it)| it.kind == kind && it.owner == Owner::Thread(thread))?;
        (0..track.lanes().len() as u32).rev().find_map(|depth| Found::at(model, id, depth, time))
    })
}
