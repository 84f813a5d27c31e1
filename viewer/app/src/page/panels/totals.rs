//! Sums over the selected range, or over the whole recording.

use ringscope_analysis::table::ColumnType::{Count, Duration, Id, Name, Number, Share, Text};
use ringscope_analysis::table::Table;
use ringscope_engine::view::{
    CounterTotals, CpuTotals, GetTotals, SpanTotals, ThreadTotals, Totals, TotalsBy,
};
use ringscope_model::{TrackKind, format};
use yew::prelude::*;

use super::panel::Panel;
use crate::page::hooks::{use_kept, use_query, use_scope, use_watch};
use crate::page::shared::Shared;
use crate::page::store::{self, State};
use crate::page::widgets::{ScopeNote, TableView, choice};

pub const PANEL: Panel = Panel {
    id: "totals",
    title: "Totals",
    offered: |state| {
        let kinds = &state.timeline.rows.outline().kinds;
        kinds.iter().any(|kind| !matches!(kind, TrackKind::Samples | TrackKind::Instants))
    },
    follows_range: true,
    view: || html! { <TotalsPanel /> },
};

#[component]
fn TotalsPanel() -> Html {
    let chosen = use_kept("totals", || None);
    let options = use_watch(options);
    let by =
        options.iter().find(|(by, _)| *by == *chosen).or(options.first()).and_then(|(by, _)| *by);
    let scope = use_scope();
    let totals = use_query(GetTotals { scope, by: by.unwrap_or(TotalsBy::Thread) });
    // The panel renders throughout a drag, but thousands of rows are made only for a new answer.
    let content = use_memo(totals.clone(), |totals| {
        let (table, sort_by) = match totals.as_deref()? {
            Totals::Threads(threads) => (threads_table(threads), Some("Running")),
            Totals::Cpus(cpus) => (cpus_table(cpus), None),
            Totals::Spans(spans) => (spans_table(spans), Some("Total")),
            Totals::Counters(counters) => (counters_table(counters), None),
            Totals::TooManySpans(_) => (spans_table(&[]), None),
        };
        Some((Shared::new(table), sort_by))
    });
    let Some((totals, (table, sort_by))) = totals.zip((*content).clone()) else { return html! {} };

    let label = format!("Totals of {}", table.name());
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
        <TableView {label} {table} {sort_by} {onpick} {empty}>
            { choice("Sum by", &options, by, move |by| chosen.set(by)) }
            <ScopeNote />
        </TableView>
    }
}

/// The kinds of totals that the selected tracks have, or else the recording.
fn options(state: &State) -> Vec<(Option<TotalsBy>, &'static str)> {
    let (rows, selected) = (&state.timeline.rows, &state.timeline.scope().tracks);
    let has = |is_wanted: fn(TrackKind) -> bool| match selected.is_empty() {
        true => rows.outline().kinds.iter().any(|&kind| is_wanted(kind)),
        false => {
            selected.iter().filter_map(|&id| rows.track(id)).any(|track| is_wanted(track.kind))
        }
    };
    let all = [
        (
            TotalsBy::Thread,
            "Threads",
            has(|kind| matches!(kind, TrackKind::ThreadStates | TrackKind::Cpu)),
        ),
        (TotalsBy::Cpu, "CPUs", has(|kind| kind == TrackKind::Cpu)),
        (TotalsBy::Span, "Spans", has(|kind| kind == TrackKind::Spans)),
        (TotalsBy::Counter, "Counters", has(|kind| matches!(kind, TrackKind::Counter { .. }))),
    ];
    all.into_iter().filter(|option| option.2).map(|(by, title, _)| (Some(by), title)).collect()
}

fn threads_table(threads: &[ThreadTotals]) -> Table {
    let mut table = Table::of("Threads", threads)
        .column("Thread", Text, |it| &it.name)
        .column("TID", Id, |it| it.tid)
        .column("Process", Text, |it| &it.process)
        .column("CPU use", Share, |it| it.share);
    let states = ["Running", "Runnable", "Preempted", "Sleeping", "Uninterruptible", "Unknown"];
    for (index, state) in states.into_iter().enumerate() {
        table = table.column(state, Duration, |it| it.state_ns[index]);
    }
    table.finish()
}

fn cpus_table(cpus: &[CpuTotals]) -> Table {
    Table::of("CPUs", cpus)
        .column("CPU", Id, |it| it.number)
        .column("Use", Share, |it| it.share)
        .column("Busy", Duration, |it| it.busy_ns)
        .column("Idle", Duration, |it| it.idle_ns)
        .column("Unknown", Duration, |it| it.unknown_ns)
        .column("Runs", Count, |it| it.runs)
        .column("Interrupts", Count, |it| it.interrupts)
        .column("In interrupts", Duration, |it| it.interrupt_ns)
        .finish()
}

fn spans_table(spans: &[SpanTotals]) -> Table {
    Table::of("Spans", spans)
        .column("Span", Name, |it| &it.name)
        .column("Count", Count, |it| it.count)
        .column("Total", Duration, |it| it.total_ns)
        .column("Self", Duration, |it| it.self_ns)
        .column("Longest", Duration, |it| it.longest_ns)
        .finish()
}

fn counters_table(counters: &[CounterTotals]) -> Table {
    Table::of("Counters", counters)
        .column("Counter", Name, |it| &it.name)
        .column("Of", Text, |it| &it.owner)
        .column("Unit", Text, |it| &it.unit)
        .column("First", Number, |it| it.first)
        .column("Last", Number, |it| it.last)
        .signed_column("Change", Number, |it| it.last - it.first)
        .column("Least", Number, |it| it.min)
        .column("Most", Number, |it| it.max)
        .finish()
}
