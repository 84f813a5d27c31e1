//! The files that form the timeline, each with the offset by which the user moves it.

use ringscope_engine::view::{GetSummary, Phase};
use ringscope_model::{DiagnosticKind, Source, format};
use web_sys::HtmlInputElement;
use yew::prelude::*;

use super::panel::Panel;
use crate::page::hooks::use_query;
use crate::page::widgets::prose;
use crate::page::{recording, store};

pub const PANEL: Panel = Panel {
    id: "files",
    title: "Files",
    offered: |state| state.status.sources > 1 && state.status.phase != Phase::Live,
    follows_range: false,
    view: || html! { <Files /> },
};

const NS_IN_MS: f64 = 1e6;

#[component]
fn Files() -> Html {
    let Some(report) = use_query(GetSummary) else { return html! {} };
    let unaligned = report.diagnostics.iter().filter(|note| note.kind == DiagnosticKind::Unaligned);
    html! {
        <div class="sections">
            <section>
                <table class="plain">
                    <thead><tr><th>{"File"}</th><th>{"Format"}</th><th>{"Events"}</th><th>{"Move by (ms)"}</th></tr></thead>
                    <tbody>{ for report.sources.iter().map(row) }</tbody>
                </table>
                for note in unaligned { <p class="note">{prose(&note.message)}</p> }
            </section>
        </div>
    }
}

fn row(source: &Source) -> Html {
    let first = source.files.first().cloned().unwrap_or_default();
    let shift_ms = recording::shift_of(&first) as f64 / NS_IN_MS;
    let name = match source.files.len() {
        0 | 1 => first,
        count => format!("{first} and {} more", count - 1),
    };
    let files = source.files.clone();
    let onchange = move |event: Event| {
        let shift_ms = event.target_unchecked_into::<HtmlInputElement>().value_as_number();
        recording::shift(&files, (shift_ms * NS_IN_MS).round() as i64);
        store::update(|state| state.panel = Some(PANEL.id));
    };
    let events = source.events.values().fold(0, |sum: u64, &count| sum.saturating_add(count));
    html! {
        <tr>
            <td>{&name}</td>
            <td>{&source.format}</td>
            <td>{format::count(events)}</td>
            <td><input type="number" step="any" value={shift_ms.to_string()} aria-label={format!("Move {name} by milliseconds")} {onchange} /></td>
        </tr>
    }
}
