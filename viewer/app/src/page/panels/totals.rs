//! Sums over the selected range, or over the whole recording.

use ringscope_engine::view::{
    CounterTotals, CpuTotals, GetTotals, SpanTotals, ThreadTotals, Totals, TotalsBy,
};
use ringscope_model::TrackKind;
use yew::prelude::*;

use super::panel::Panel;
use crate::page::hooks::{use_query, use_scope, use_watch};
use crate::page::shared::Shared;
use crate::page::store::{self, State};
use crate::page::widgets::{Cell, Column, ScopeNote, Table, choice};
use ringscope_model::format;

pub const PANEL: Panel = Panel {
    id: "totals",
    title: "Totals",
    offered: |_| true,
    follows_range: true,
    view: || html! { <TotalsPanel /> },
};

/// A table's columns and rows, and the column that it is sorted by.
type Content = (Vec<Column>, Vec<Vec<Cell>>, Option<usize>);

#[component]
fn TotalsPanel() -> Html {
    let chosen = use_state_eq(|| None);
    let options = use_watch(options);
    let by =
        options.iter().find(|(by, _)| *by == *chosen).or(options.first()).and_then(|(by, _)| *by);
    let scope = use_scope();
    let totals = use_query(GetTotals { scope, by: by.unwrap_or(TotalsBy::Thread) });
    // The panel renders throughout a drag, but thousands of rows are made only for a new answer.
    let content = use_memo(totals.clone(), |totals| {
        let (key, (columns, rows, sort_by)) = match totals.as_deref()? {
            Totals::Threads(threads) => ("threads", threads_table(threads)),
            Totals::Cpus(cpus) => ("cpus", cpus_table(cpus)),
            Totals::Spans(spans) => ("spans", spans_table(spans)),
            Totals::Counters(counters) => ("counters", counters_table(counters)),
            Totals::TooManySpans(_) => ("spans", spans_table(&[])),
        };
        Some((key, columns, Shared::new(rows), sort_by))
    });
    let Some((totals, (key, columns, rows, sort_by))) = totals.zip((*content).clone()) else {
        return html! {};
    };

    let empty = match &*totals {
        Totals::TooManySpans(count) => format!(
            "{} spans are too many to sum here. Drag across a shorter range.",
            format::count(*count)
        ),
        _ => "Nothing of this kind here. Drag across other tracks, or clear the range with Escape."
            .to_owned(),
    };
    let onpick = Callback::from(move |index: usize| {
        store::timeline(|timeline| match &*totals {
            Totals::Threads(threads) => timeline.reveal(threads[index].track),
            Totals::Cpus(cpus) => timeline.reveal(cpus[index].track),
            Totals::Spans(spans) => {
                spans[index].longest.into_iter().for_each(|found| timeline.show_item(found))
            }
            Totals::Counters(counters) => timeline.reveal(counters[index].track),
            Totals::TooManySpans(_) => {}
        });
    });
    html! {
        <Table label={format!("Totals of {key}")} {columns} {rows} {sort_by} {onpick} {empty}>
            { choice("Sum by", &options, by, move |by| chosen.set(by)) }
            <ScopeNote />
        </Table>
    }
}

/// The kinds of totals that the recording has.
fn options(state: &State) -> Vec<(Option<TotalsBy>, &'static str)> {
    let outline = state.timeline.rows.outline();
    let has_counters = outline.kinds.iter().any(|kind| matches!(kind, TrackKind::Counter { .. }));
    let all = [
        (TotalsBy::Thread, "Threads", outline.has(TrackKind::ThreadStates)),
        (TotalsBy::Cpu, "CPUs", outline.has(TrackKind::Cpu)),
        (TotalsBy::Span, "Spans", outline.has(TrackKind::Spans)),
        (TotalsBy::Counter, "Counters", has_counters),
    ];
    all.into_iter().filter(|option| option.2).map(|(by, title, _)| (Some(by), title)).collect()
}

fn threads_table(threads: &[ThreadTotals]) -> Content {
    let time = |title| Column::number(title).width(86);
    let mut columns = vec![
        Column::text("Thread"),
        Column::number("TID").width(72),
        Column::text("Process"),
        Column::number("CPU use"),
    ];
    columns.extend(["Running", "Runnable", "Preempted", "Sleeping"].map(time));
    columns.extend([Column::number("Uninterruptible").width(120), time("Unknown")]);
    let row = |thread: &ThreadTotals| {
        let who = [
            Cell::text(&thread.name),
            Cell::Id(thread.tid.into()),
            Cell::text(&thread.process),
            Cell::Share(thread.share),
        ];
        who.into_iter().chain(thread.state_ns.map(Cell::Duration)).collect()
    };
    (columns, threads.iter().map(row).collect(), Some(4))
}

fn cpus_table(cpus: &[CpuTotals]) -> Content {
    let titles = ["CPU", "Use", "Busy", "Idle", "Unknown", "Runs", "Interrupts", "In interrupts"];
    let row = |cpu: &CpuTotals| {
        vec![
            Cell::Id(cpu.number.into()),
            Cell::Share(cpu.share),
            Cell::Duration(cpu.busy_ns),
            cpu.idle_ns.map_or(Cell::Empty, Cell::Duration),
            Cell::Duration(cpu.unknown_ns),
            Cell::Count(cpu.runs),
            Cell::Count(cpu.interrupts),
            Cell::Duration(cpu.interrupt_ns),
        ]
    };
    (
        titles.map(|title| Column::number(title).width(112)).into(),
        cpus.iter().map(row).collect(),
        None,
    )
}

fn spans_table(spans: &[SpanTotals]) -> Content {
    let mut columns = vec![Column::text("Span")];
    columns.extend(["Count", "Total", "Self", "Longest"].map(Column::number));
    let row = |span: &SpanTotals| {
        let times = [span.total_ns, span.self_ns, span.longest_ns].map(Cell::Duration);
        [Cell::text(&span.name), Cell::Count(span.count)].into_iter().chain(times).collect()
    };
    (columns, spans.iter().map(row).collect(), Some(2))
}

fn counters_table(counters: &[CounterTotals]) -> Content {
    let mut columns =
        vec![Column::text("Counter"), Column::text("Of"), Column::text("Unit").width(64)];
    columns.extend(
        ["First", "Last", "Change", "Least", "Most"].map(|title| Column::number(title).width(128)),
    );
    let row = |counter: &CounterTotals| {
        let values =
            [counter.first, counter.last, counter.last - counter.first, counter.min, counter.max];
        [&counter.name, &counter.owner, &counter.unit]
            .map(Cell::text)
            .into_iter()
            .chain(values.map(Cell::Number))
            .collect()
    };
    (columns, counters.iter().map(row).collect(), None)
}
