//! The files that form the timeline, each with the offset by which the user moves it.

use ringscope_engine::view::{GetSummary, Phase};
use ringscope_model::{DiagnosticKind, Source, format};
use web_sys::HtmlInputElement;
use yew::prelude::*;

use super::panel::Panel;
use crate::page::hooks::{use_query, use_watch};
use crate::page::opening;
use crate::page::widgets::prose;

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
    // After an opening that has failed, a field shows the offset that is in force again.
    let (shifts, is_opening) =
        use_watch(|state| (state.status.shifts.clone(), state.opening.is_some()));
    let Some(report) = use_query(GetSummary) else { return html! {} };
    let unaligned = report.diagnostics.iter().filter(|note| note.kind == DiagnosticKind::Unaligned);
    html! {
        <div class="sections">
            <section>
                <table class="plain">
                    <thead><tr><th>{"File"}</th><th>{"Host"}</th><th>{"Format"}</th><th>{"Events"}</th><th>{"Move by (ms)"}</th></tr></thead>
                    <tbody>{ for report.sources.iter().map(|source| row(source, &shifts, is_opening)) }</tbody>
                </table>
                for note in unaligned { <p class="note">{prose(&note.message)}</p> }
            </section>
        </div>
    }
}

fn row(source: &Source, shifts: &[(String, i64)], is_opening: bool) -> Html {
    let first = source.files.first().cloned().unwrap_or_default();
    let shift_ms =
        shifts.iter().find(|(name, _)| *name == first).map_or(0, |shift| shift.1) as f64 / NS_IN_MS;
    let name = match source.files.len() {
        0 | 1 => first,
        count => format!("{first} and {} more", count - 1),
    };
    let files = source.files.clone();
    let onchange = move |event: Event| {
        let shift_ms = event.target_unchecked_into::<HtmlInputElement>().value_as_number();
        opening::shift(&files, (shift_ms * NS_IN_MS).round() as i64);
    };
    let events = source.events.values().fold(0, |sum: u64, &count| sum.saturating_add(count));
    html! {
        <tr>
            <td>{&name}</td>
            <td>{source.host.as_ref().map(|host| host.name.clone())}</td>
            <td>{&source.format}</td>
            <td>{format::count(events)}</td>
            <td><input type="number" step="any" value={(!is_opening).then(|| shift_ms.to_string())} disabled={is_opening} aria-label={format!("Move {name} by milliseconds")} {onchange} /></td>
        </tr>
    }
}
