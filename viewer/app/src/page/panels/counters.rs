//! The totals of counters and timers, and each thread's share of the one that is picked.

use ringscope_analysis::report::imbalance;
use ringscope_engine::view::{Counters, GetCounters};
use ringscope_model::CounterShare;
use yew::prelude::*;

use super::panel::Panel;
use crate::page::hooks::use_query;
use crate::page::shared::Shared;
use crate::page::widgets::{Cell, Column, Table, filter_field, hint};
use ringscope_model::format;

/// The largest shares of a total with more threads than this stand for all.
const MAX_BARS: usize = 256;

pub const PANEL: Panel = Panel {
    id: "counters",
    title: "Counters",
    offered: |state| state.timeline.rows.outline().has_totals,
    follows_range: false,
    view: || html! { <CountersPanel /> },
};

/// A counter or a timer.
struct Total<'a> {
    name: &'a str,
    category: &'a str,
    pid: u32,
    value: i64,
    shares: &'a [CounterShare],
    /// A timer's intervals, and the shortest and longest of them.
    timer: Option<(u64, i64, i64)>,
}

#[component]
fn CountersPanel() -> Html {
    let (wanted, picked) = (use_state(String::new), use_state_eq(|| None));
    let Some(counters) = use_query(GetCounters) else { return html! {} };
    let words = wanted.to_lowercase();
    let totals: Vec<Total> =
        totals(&counters).filter(|total| total.key().to_lowercase().contains(&words)).collect();
    let keys: Vec<String> = totals.iter().map(Total::key).collect();
    let shown = keys.iter().position(|key| Some(key) == picked.as_ref());
    let shown = shown.or_else(|| totals.iter().position(|total| !total.shares.is_empty()));
    let onpick = Callback::from(move |index: usize| picked.set(keys.get(index).cloned()));

    let mut columns =
        vec![Column::text("Name"), Column::text("Category").width(104), Column::text("Process")];
    columns.extend([Column::number("PID").width(64), Column::number("Total").width(112)]);
    columns.extend([Column::number("Threads").width(72), Column::number("Imbalance").width(88)]);
    if !counters.report.timers.is_empty() {
        columns.extend(["Intervals", "Min", "Max"].map(|title| Column::number(title).width(76)));
    }
    let width = columns.len();
    let rows = totals.iter().map(|total| total.cells(&counters).take(width).collect());
    html! {
        <div class="split">
            <Table label="Counters and timers" {columns} rows={Shared::new(rows.collect())} {onpick} empty="No counter or timer has that name.">
                { filter_field("Filter counters", &wanted) }
            </Table>
            { for shown.map(|index| totals[index].chart()) }
        </div>
    }
}

fn totals(counters: &Counters) -> impl Iterator<Item = Total<'_>> {
    let timers = counters.report.timers.iter().map(|timer| Total {
        name: &timer.name,
        category: &timer.category,
        pid: timer.pid,
        value: timer.total_ns,
        shares: &timer.threads,
        timer: Some((timer.intervals, timer.min_ns, timer.max_ns)),
    });
    let counters = counters.report.counters.iter().map(|counter| Total {
        name: &counter.name,
        category: &counter.category,
        pid: counter.pid,
        value: counter.total,
        shares: &counter.threads,
        timer: None,
    });
    counters.chain(timers)
}

impl Total<'_> {
    /// Stays the same while a recording grows.
    fn key(&self) -> String {
        let kind = if self.timer.is_some() { " timer" } else { "" };
        format!("{}:{} {}{kind}", self.category, self.name, self.pid)
    }

    fn cell(&self, value: i64) -> Cell {
        match u64::try_from(value) {
            _ if self.timer.is_some() => Cell::Duration(value),
            Ok(count) => Cell::Count(count),
            Err(_) => Cell::Number(value as f64),
        }
    }

    fn cells(&self, counters: &Counters) -> impl Iterator<Item = Cell> {
        let process = counters.process_names.get(&self.pid).map_or("", String::as_str);
        let numbers = [
            if self.pid == 0 { Cell::Empty } else { Cell::Id(self.pid.into()) },
            self.cell(self.value),
            if self.shares.is_empty() {
                Cell::Empty
            } else {
                Cell::Count(self.shares.len() as u64)
            },
            imbalance(self.shares).map_or(Cell::Empty, Cell::Number),
        ];
        let timer = self.timer.map_or([const { Cell::Empty }; 3], |(intervals, min_ns, max_ns)| {
            [Cell::Count(intervals), Cell::Duration(min_ns), Cell::Duration(max_ns)]
        });
        [self.name, self.category, process].map(Cell::text).into_iter().chain(numbers).chain(timer)
    }

    fn chart(&self) -> Html {
        let mut shares: Vec<&CounterShare> = self.shares.iter().collect();
        shares.sort_by_key(|share| std::cmp::Reverse(share.value));
        let largest = shares.first().map_or(1, |share| share.value.max(1)) as f64;
        let imbalance = imbalance(self.shares);
        let bar = |share: &&CounterShare| {
            html! {
                <li>
                    <span title={share.thread.clone()}>{&share.thread}</span>
                    <i style={format!("--share: {:.1}%", share.value.max(0) as f64 * 100.0 / largest)} />
                    <span>{self.cell(share.value).shown()}</span>
                    <span>{format::percent(share.value as f64 / self.value.max(1) as f64)}</span>
                </li>
            }
        };
        html! {
            <aside>
                <div class="toolbar">
                    <h2>{self.name}</h2>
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
                }
            </aside>
        }
    }
}
