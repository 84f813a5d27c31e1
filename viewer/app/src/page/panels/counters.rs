//! The totals of counters and timers, and each thread's share of the one that is picked.

use ringscope_analysis::report::{Total, imbalance, totals_table};
use ringscope_engine::view::GetCounters;
use ringscope_model::{CounterShare, format};
use yew::prelude::*;

use super::panel::Panel;
use crate::page::hooks::{use_kept, use_query};
use crate::page::shared::Shared;
use crate::page::widgets::{TableView, filter_field, hint};

/// The largest shares of a total with more threads than this stand for all.
const MAX_BARS: usize = 256;

pub const PANEL: Panel = Panel {
    id: "counters",
    title: "Counters",
    offered: |state| state.timeline.rows.outline().has_totals,
    follows_range: false,
    view: || html! { <CountersPanel /> },
};

#[component]
fn CountersPanel() -> Html {
    let wanted = use_kept("counters filter", String::new);
    let picked = use_kept("counter", || None);
    let Some(counters) = use_query(GetCounters) else { return html! {} };
    let words = wanted.to_lowercase();
    let totals: Vec<Total> = counters
        .report
        .totals()
        .filter(|total| key(total).to_lowercase().contains(&words))
        .collect();
    let keys: Vec<String> = totals.iter().map(key).collect();
    let shown = keys.iter().position(|key| Some(key) == picked.as_ref());
    let shown = shown.or_else(|| totals.iter().position(|total| !total.shares.is_empty()));
    let onpick = Callback::from(move |index: usize| picked.set(keys.get(index).cloned()));

    let table = Shared::new(totals_table(totals.iter().copied(), &counters.process_names));
    html! {
        <div class="split">
            <TableView label="Counters and timers" {table} {onpick} unshown={&["Source", "Threads"][..]} empty="No counter or timer has that name.">
                { filter_field("Filter counters", &wanted) }
            </TableView>
            { for shown.map(|index| chart(&totals[index])) }
        </div>
    }
}

/// Stays the same while a recording grows.
fn key(total: &Total) -> String {
    let kind = if total.timer.is_some() { " timer" } else { "" };
    format!("{}:{} {}{kind}", total.category, total.name, total.pid)
}

fn chart(total: &Total) -> Html {
    let mut shares: Vec<&CounterShare> = total.shares.iter().collect();
    shares.sort_by_key(|share| std::cmp::Reverse(share.value));
    let largest = shares.first().map_or(1, |share| share.value.max(1)) as f64;
    let imbalance = imbalance(total.shares);
    let amount = |value: i64| match total.timer {
        Some(_) => format::duration(value),
        None => format::number(value as f64),
    };
    let bar = |share: &&CounterShare| {
        html! {
            <li>
                <span title={share.thread.clone()}>{&share.thread}</span>
                <i style={format!("--share: {:.1}%", share.value.max(0) as f64 * 100.0 / largest)} />
                <span>{amount(share.value)}</span>
                <span>{format::percent(share.value as f64 / total.value.to_f64().max(1.0))}</span>
            </li>
        }
    };
    html! {
        <aside>
            <div class="toolbar">
                <h2>{total.name}</h2>
                if let Some(imbalance) = imbalance {
                    <span class="scope">{format!("The largest share is {imbalance:.2}× the mean (dashed)")}</span>
                }
            </div>
            if shares.is_empty() {
                { hint("This one is not kept by thread.") }
            } else {
                <ul class="shares" tabindex="0" aria-label="Shares by thread" style={format!("--mean: {:.1}%", 100.0 / imbalance.unwrap_or(1.0))}>
                    { for shares.iter().take(MAX_BARS).map(bar) }
                </ul>
                if shares.len() > MAX_BARS {
                    <p class="note alone">{format!("The largest {MAX_BARS} of {} shares.", format::count(shares.len() as u64))}</p>
                }
            }
        </aside>
    }
}
