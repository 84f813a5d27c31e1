//! How long the regions of each name took, and the spread of the one that is picked.

use ringscope_analysis::report::{RegionStats, regions_table};
use ringscope_engine::view::{Found, GetRegions};
use ringscope_model::{LabelKind, format};
use yew::prelude::*;

use super::panel::Panel;
use crate::page::hooks::{use_kept, use_query, use_scope};
use crate::page::shared::Shared;
use crate::page::store;
use crate::page::widgets::{ScopeNote, TableView, filter_field, hint, histogram};

pub const PANEL: Panel = Panel {
    id: "regions",
    title: "Regions",
    offered: |state| state.timeline.rows.outline().label_kinds.contains(&LabelKind::Region),
    follows_range: true,
    view: || html! { <RegionsPanel /> },
};

#[component]
fn RegionsPanel() -> Html {
    let wanted = use_kept("regions filter", String::new);
    let picked = use_kept("region", || None);
    let scope = use_scope();
    let Some(answer) = use_query(GetRegions(scope)) else { return html! {} };
    let Some(regions) = &*answer else {
        return hint("There are too many spans to sum here. Drag across a shorter range.");
    };
    let words = wanted.to_lowercase();
    let regions: Vec<_> = regions
        .iter()
        .filter(|(stats, _)| full_name(stats).to_lowercase().contains(&words))
        .collect();
    let names: Vec<String> = regions.iter().map(|(stats, _)| full_name(stats)).collect();
    let shown = names.iter().position(|name| Some(name) == picked.as_ref()).unwrap_or(0);
    let onpick = Callback::from(move |index: usize| picked.set(names.get(index).cloned()));

    let table = Shared::new(regions_table(regions.iter().map(|(stats, _)| stats)));
    html! {
        <div class="split">
            <TableView label="Regions" {table} sort_by="Total" {onpick}
                empty="No such region begins here. Clear the filter, or the range with Escape.">
                { filter_field("Filter regions", &wanted) }
                <ScopeNote />
            </TableView>
            { for regions.get(shown).map(|(stats, slowest)| spread(stats, *slowest)) }
        </div>
    }
}

fn full_name(stats: &RegionStats) -> String {
    format!("{}:{}", stats.category, stats.name)
}

fn spread(stats: &RegionStats, slowest: Option<Found>) -> Html {
    let show =
        |found| Callback::from(move |_| store::timeline(|timeline| timeline.study_item(found)));
    let onclick = slowest.map(show);
    html! {
        <aside>
            <div class="toolbar">
                <h2>{&stats.name}</h2>
                if let Some(onclick) = onclick.clone() {
                    <button class="slowest" {onclick}>{format!("Go to the slowest, {}", format::duration(stats.max_ns))}</button>
                }
            </div>
            if stats.histogram.is_empty() {
                { hint("It was never left, so it has no duration.") }
            } else {
                { histogram(&stats.histogram, onclick) }
            }
        </aside>
    }
}
