//! How long the regions of each name took, and the spread of the one that is picked.

use ringscope_analysis::report::RegionStats;
use ringscope_engine::view::{Found, GetRegions};
use ringscope_model::LabelKind;
use yew::prelude::*;

use super::panel::Panel;
use crate::page::hooks::{use_query, use_scope};
use crate::page::shared::Shared;
use crate::page::store;
use crate::page::widgets::{Cell, Column, ScopeNote, Table, filter_field, hint, histogram};
use ringscope_model::format;

pub const PANEL: Panel = Panel {
    id: "regions",
    title: "Regions",
    offered: |state| state.timeline.rows.outline().label_kinds.contains(&LabelKind::Region),
    follows_range: true,
    view: || html! { <RegionsPanel /> },
};

#[component]
fn RegionsPanel() -> Html {
    let (wanted, picked) = (use_state(String::new), use_state_eq(|| None));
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

    let mut columns = vec![Column::text("Region"), Column::text("Category").width(104)];
    let numbers = ["Count", "Total", "Self", "Median", "p99", "Max", "Unclosed"];
    columns.extend(numbers.map(|title| Column::number(title).width(76)));
    let rows = Shared::new(regions.iter().map(|(stats, _)| row(stats)).collect());
    html! {
        <div class="split">
            <Table label="Regions" {columns} {rows} sort_by={Some(3)} {onpick}>
                { filter_field("Filter regions", &wanted) }
                <ScopeNote />
            </Table>
            { for regions.get(shown).map(|(stats, slowest)| spread(stats, *slowest)) }
        </div>
    }
}

fn full_name(stats: &RegionStats) -> String {
    format!("{}:{}", stats.category, stats.name)
}

fn row(stats: &RegionStats) -> Vec<Cell> {
    let closed = |ns| if stats.unclosed < stats.count { Cell::Duration(ns) } else { Cell::Empty };
    let mut cells =
        vec![Cell::text(&stats.name), Cell::text(&stats.category), Cell::Count(stats.count)];
    cells.extend([stats.total_ns, stats.self_ns].map(Cell::Duration));
    cells.extend([stats.p50_ns, stats.p99_ns, stats.max_ns].map(closed));
    cells.push(Cell::Count(stats.unclosed));
    cells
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
