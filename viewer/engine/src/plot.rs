//! A numeric field of an event, as a counter track.

use ringscope_model::store::BlobId;
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{LabelId, Model, Owner, TrackId, TrackKind, Unit};

/// Plots `field` of the events called `label`. Asking again gives the same track, with the events
/// that came in the meantime.
pub fn plot_field(model: &mut Model, label: LabelId, field: &str) -> TrackId {
    /// Bounds the values that are held between reading the events and writing the track.
    const VALUES_AT_A_TIME: usize = 1 << 16;

    let name = format!("{} {field}", model.full_label_name(label));
    let kind = TrackKind::Counter { unit: Unit::Count, cumulative: false };
    let owner = Owner::Machine(Default::default());
    let known = model.tracks.iter().find(|(_, track)| {
        (track.kind, track.owner) == (kind, owner) && model.strings[track.name] == name
    });
    let track =
        known.map(|(track, _)| track).unwrap_or_else(|| model.add_track(kind, owner, &name));
    loop {
        let lane = model.tracks[track].lane();
        let rest = TimeRange::new(lane.end(), TimeRange::ALL.end);
        let plotted_at_edge = lane.rows(rest).count();
        let values = model
            .events
            .during(rest)
            .filter_map(|event| Some((event.time, number(model, event.details, label, field)?)));
        let values: Vec<(TimeNs, f64)> =
            values.skip(plotted_at_edge).take(VALUES_AT_A_TIME).collect();
        values.iter().for_each(|&(time, value)| model.tracks[track].push_number(time, value));
        if values.len() < VALUES_AT_A_TIME {
            return track;
        }
    }
}

fn number(model: &Model, details: BlobId, label: LabelId, field: &str) -> Option<f64> {
    model.details.label(details).filter(|&found| found == label)?;
    let (_, value) =
        model.details.get(details)?.fields.into_iter().find(|(name, _)| name == field)?;
    value.number().filter(|number| number.is_finite())
}
