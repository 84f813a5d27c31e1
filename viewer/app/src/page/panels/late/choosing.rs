//! Choosing a finding: by a click, or as the first screen of a recording.

use ringscope_analysis::late::Incident;
use ringscope_engine::view::{FindingPlace, GetPath};

use super::focus::show_on_timeline;
use crate::page::{current_engine, store};
use crate::timeline::Follow;

pub fn place_of(incident: &Incident) -> FindingPlace {
    FindingPlace::of(incident, store::read(|state| state.status.extent.start))
}

pub fn choose(incident: &Incident) {
    let place = place_of(incident);
    store::update(|state| state.finding = Some(place));
    show_on_timeline(incident.thread, incident.start_ns, incident.duration_ns);
}

/// Goes to the finding that the page was exported with, or else to the recorded command's worst.
/// What the user has done meanwhile, or a link has asked for, comes first.
pub fn show_first_screen(first: Option<&Incident>) {
    let is_wanted = |incident: &&Incident| {
        store::read(|state| {
            let has_target = state.timeline.rows.outline().groups.iter().any(|it| it.recorded);
            state.finding.is_some() || incident.target || !has_target
        })
    };
    let Some(incident) = first.filter(is_wanted) else {
        return store::update(|state| state.is_first_screen_due = false);
    };
    let place = place_of(incident);
    current_engine::ask_then(
        &GetPath { thread: incident.thread, range: place.range },
        move |state, path| {
            state.is_first_screen_due = false;
            match (state.finding, state.timeline.follow) {
                (Some(_), Follow::Auto) => state.timeline.show_path(place.range, path),
                (Some(chosen), _) if chosen == place => state.timeline.draw_path(path),
                (None, _) if state.panel.is_none() && state.timeline.is_untouched() => {
                    state.finding = Some(place);
                    state.timeline.show_path(place.range, path);
                }
                _ => {}
            }
        },
    );
}
