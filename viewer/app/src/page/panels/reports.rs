//! The tables of each report that has no panel of its own.

use ringscope_analysis::report::{REPORTS, ReportKind};
use ringscope_analysis::table::{Block, Link, Table};
use ringscope_engine::view::GetReport;
use yew::prelude::*;

use super::panel::Panel;
use crate::page::hooks::{use_kept, use_query, use_scope};
use crate::page::shared::Shared;
use crate::page::store;
use crate::page::widgets::{ScopeNote, TableView, choice, hint, prose};

pub const PANEL: Panel = Panel {
    id: "reports",
    title: "Reports",
    offered: |_| true,
    follows_range: true,
    view: || html! { <Reports /> },
};

const WITH_OWN_PANEL: &[&str] =
    &["summary", "late", "why", "counters", "regions", "profile", "calls"];

#[component]
fn Reports() -> Html {
    let kinds = || REPORTS.iter().filter(|kind| !WITH_OWN_PANEL.contains(&kind.name));
    let chosen = use_kept("report", || None);
    let kind = kinds().find(|kind| Some(kind.name) == *chosen).or(kinds().next());
    let Some(&ReportKind { name, about, .. }) = kind else { return html! {} };
    let options: Vec<_> = kinds().map(|kind| (kind.name, kind.name)).collect();
    html! {
        <ReportTables key={name} {name} {about}>
            { choice("Report", &options, name, move |name| chosen.set(Some(name))) }
        </ReportTables>
    }
}

#[derive(PartialEq, Properties)]
struct Props {
    name: &'static str,
    about: &'static str,
    children: Html,
}

#[component]
fn ReportTables(props: &Props) -> Html {
    let chosen = use_kept(&format!("table of {}", props.name), || 0);
    let scope = use_scope();
    let answer = use_query(GetReport { name: props.name.into(), scope });
    let tables = use_memo(answer.clone(), |answer| -> Vec<Shared<Table>> {
        let layout = answer.as_deref().and_then(|answer| answer.as_ref().ok());
        layout.iter().flat_map(|layout| layout.tables()).cloned().map(Shared::new).collect()
    });
    let Some(table) = tables.get(*chosen).cloned() else {
        return html! { <>
            <div class="toolbar">{ props.children.clone() }<ScopeNote /></div>
            if let Some(Err(message)) = answer.as_deref() { { hint(message) } }
        </> };
    };
    let titles: Vec<_> = tables.iter().map(|table| table.title.as_str()).enumerate().collect();
    let onpick = Callback::from({
        let table = table.clone();
        move |index: usize| table.rows[index].link.into_iter().for_each(show)
    });
    let blocks = answer.iter().flat_map(|answer| answer.iter()).flat_map(|layout| &layout.blocks);
    let lines =
        blocks.filter_map(|block| if let Block::Line(text) = block { Some(text) } else { None });
    // The notes of a table with extra rows tell what a terminal leaves out.
    let is_cut = table.rows.iter().any(|row| row.is_extra);
    let notes: Vec<_> = lines.chain(table.notes.iter().filter(|_| !is_cut)).collect();
    html! { <>
        <TableView label={table.title.clone()} table={table.clone()} {onpick}>
            { props.children.clone() }
            if titles.len() > 1 {
                { choice("Table", &titles, *chosen, move |index| chosen.set(index)) }
            }
            <ScopeNote />
            <span class="about">{props.about}</span>
        </TableView>
        if !notes.is_empty() {
            <div class="notes" tabindex="0">for note in notes { <p>{prose(note)}</p> }</div>
        }
    </> }
}

fn show(link: Link) {
    store::timeline(|timeline| {
        timeline.reveal(link.track);
        link.range.into_iter().for_each(|range| timeline.zoom_to(range));
    });
}
