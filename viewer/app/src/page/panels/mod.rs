//! The drawer's panels. A new one is a file here, and a row in [`PANELS`].

mod calls;
mod collectors;
mod compare;
mod counters;
mod details;
mod events;
mod files;
mod late;
mod marks;
mod panel;
mod profile;
mod regions;
mod reports;
mod summary;
mod totals;

use panel::Panel;

use super::store::State;

/// In the order of their tabs.
static PANELS: &[Panel] = &[
    late::findings::PANEL,
    calls::PANEL,
    totals::PANEL,
    profile::PANEL,
    details::PANEL,
    late::why::PANEL,
    late::delays::PANEL,
    regions::PANEL,
    counters::PANEL,
    reports::PANEL,
    events::PANEL,
    marks::PANEL,
    files::PANEL,
    collectors::PANEL,
    compare::PANEL,
    summary::PANEL,
];

pub fn offered(state: &State) -> Vec<&'static Panel> {
    PANELS.iter().filter(|panel| (panel.offered)(state)).collect()
}

/// The user's choice, or else the first. Findings without causes are not worth opening with.
pub fn current(state: &State) -> &'static Panel {
    let offered = offered(state);
    let first =
        usize::from(offered[0].id == late::findings::PANEL.id && !late::focus::has_states(state));
    offered.iter().find(|panel| Some(panel.id) == state.panel).unwrap_or(&offered[first])
}

/// The view is about to go to the worst finding. In a large recording that takes too long to wait for.
pub fn awaits_first_screen(state: &State) -> bool {
    const MAX_AWAITED_EVENTS: u64 = 200_000;
    state.is_first_screen_due
        && state.status.events <= MAX_AWAITED_EVENTS
        && current(state).id == late::findings::PANEL.id
}

/// Makes sure that the drawer describes the selected item.
pub fn show_item(state: &mut State) {
    if ![late::why::PANEL.id, late::delays::PANEL.id].contains(&current(state).id) {
        state.panel = Some(details::PANEL.id);
    }
}

/// Makes sure that the drawer describes the selected range.
pub fn show_range(state: &mut State) {
    if !current(state).follows_range {
        let panel = if (totals::PANEL.offered)(state) { totals::PANEL } else { profile::PANEL };
        state.panel = Some(panel.id);
    }
}
