//! What was late, worst first, beside the explanation of the chosen finding.

use gloo::timers::callback::Timeout;
use ringscope_analysis::late::{Deadline, Incident, IncidentKind, LateReport, ParseDeadlineError};
use ringscope_engine::view::{GetFindings, Phase};
use ringscope_model::{LabelKind, format};
use web_sys::HtmlInputElement;
use yew::prelude::*;

use super::explanation::{bar, explanation};
use super::focus::{has_states, show_on_timeline};
use crate::draw::Palette;
use crate::page::hooks::{use_query, use_watch};
use crate::page::panels::panel::Panel;
use crate::page::shared::Shared;
use crate::page::store;
use crate::page::tile_fetcher::is_view_moving;
use crate::page::widgets::{hint, prose};

pub const PANEL: Panel = Panel {
    id: "findings",
    title: "Findings",
    offered: |state| {
        let kinds = &state.timeline.rows.outline().label_kinds;
        has_states(state)
            || kinds.iter().any(|kind| matches!(kind, LabelKind::Region | LabelKind::Function))
    },
    follows_range: false,
    view: || html! { <Findings /> },
};

/// Between two slices of the search, which leaves most of the worker to a live recording.
const LIVE_REST_MS: u32 = 150;
/// The same while the user pans or zooms in a file.
const MOVING_REST_MS: u32 = 400;
const MAX_CATEGORY_BYTES: usize = 16;

#[component]
fn Findings() -> Html {
    let (dark, typed) = use_watch(|state| (state.dark, state.deadlines.clone()));
    let deadlines = parse(&typed);
    let (report, is_searching) = use_report(deadlines.as_deref().unwrap_or_default().to_vec());
    // A copy, since a live list may drop what the user is reading.
    let chosen = use_state_eq(|| None::<Incident>);
    use_effect_with(typed, {
        let chosen = chosen.setter();
        move |_| chosen.set(None)
    });
    let report = report.as_ref().and_then(|answer| answer.0.as_ref().as_ref());
    html! { <>
        <div class="toolbar">
            <h2>{ report.map_or("Looking…".to_owned(), title) }</h2>
            if is_searching && report.is_some() { <span class="scope">{"so far, still looking…"}</span> }
            <DeadlineField />
            if let Err(error) = deadlines {
                <span class="error" role="alert">{format!("Please {error}")}</span>
            }
            for result in report.into_iter().flat_map(|report| &report.deadlines) {
                <span class={if result.misses > 0 || result.checked == 0 { "error" } else { "scope" }}>{&result.text}</span>
            }
        </div>
        // Yew matches children from the last, so a change in their number would remake the field.
        if let Some(report) = report { { body(report, &chosen, &Palette::new(dark)) } }
    </> }
}

/// A component of its own, so that new findings do not reset what is being typed.
#[component]
fn DeadlineField() -> Html {
    let typed = use_watch(|state| state.deadlines.clone());
    let onchange = |event: Event| {
        let text = event.target_unchecked_into::<HtmlInputElement>().value();
        store::update(|state| state.deadlines = text);
    };
    html! {
        <label class="field">
            <input type="search" aria-label="Deadlines" placeholder="Deadline, as in control-loop=2ms"
                spellcheck="false" value={typed} {onchange} />
        </label>
    }
}

/// The latest complete answer, and whether a part of the file is still to be searched.
/// The engine reads a slice for each query, so this keeps asking.
#[hook]
fn use_report(deadlines: Vec<Deadline>) -> (Option<Shared<Option<LateReport>>>, bool) {
    let phase = use_watch(|state| state.status.phase);
    let round = use_state(|| 0u32);
    let answer =
        use_query(GetFindings { deadlines, round: *round, is_final: phase == Phase::Done });
    let latest = use_mut_ref(|| None);
    let is_complete = answer.as_ref().is_some_and(|answer| answer.is_some());
    if is_complete {
        latest.replace(answer.clone());
    }
    let is_searching = phase == Phase::Loading || (phase == Phase::Done && !is_complete);
    use_effect_with((answer, phase), move |(answer, phase)| {
        let goes_on = *phase != Phase::Loading && answer.as_ref().is_some_and(|it| it.is_none());
        let rest_ms = match phase {
            Phase::Live => LIVE_REST_MS,
            _ if is_view_moving() => MOVING_REST_MS,
            _ => 0,
        };
        let next = goes_on.then(|| Timeout::new(rest_ms, move || round.set(round.wrapping_add(1))));
        move || drop(next)
    });
    (latest.borrow().clone(), is_searching)
}

fn parse(text: &str) -> Result<Vec<Deadline>, ParseDeadlineError> {
    text.split(',').filter(|part| !part.trim().is_empty()).map(str::parse).collect()
}

fn title(report: &LateReport) -> String {
    match report.incidents.len() {
        0 => "No findings".to_owned(),
        count => format::counted(count as u64, "finding"),
    }
}

fn body(report: &LateReport, chosen: &UseStateHandle<Option<Incident>>, palette: &Palette) -> Html {
    let Some(shown) = chosen.as_ref().or(report.incidents.first()) else {
        return html! { <>
            { hint("No stall, long wait for a CPU, missed period or unusually slow region was found. Give a deadline to check a thread or a region against it.") }
            { notes(report) }
        </> };
    };
    let identity = |incident: &Incident| (incident.thread, incident.start_ns, incident.duration_ns);
    let has_target = report.incidents.first().is_some_and(|first| first.target);
    let row = |(index, incident): (usize, &Incident)| {
        let (chosen, copy) = (chosen.clone(), incident.clone());
        let onclick = move |_| {
            show_on_timeline(copy.thread, copy.start_ns, copy.duration_ns);
            chosen.set(Some(copy.clone()));
        };
        let alike = incident.pattern.map(|index| &report.patterns[index]).filter(|it| it.count > 1);
        let opens_others = has_target && !incident.target && report.incidents[index - 1].target;
        html! { <>
            if opens_others { <h3>{"Elsewhere on the machine"}</h3> }
            <button class="finding" aria-pressed={(identity(incident) == identity(shown)).to_string()} title={incident.text.clone()} {onclick}>
                <span class="amount">{format::duration(incident.duration_ns)}</span>
                { bar(incident, palette) }
                <span class="what">
                    <b>{subject(incident)}</b>
                    {" "}{ incident.main_cause.as_deref() }
                </span>
                if let Some(pattern) = alike {
                    <span class="share" title={format!("{} like this, {} in all", pattern.count, format::duration(pattern.total_ns))}>{format!("×{}", format::count(pattern.count))}</span>
                }
                <span class={classes!("chip", (incident.kind == IncidentKind::MissedDeadline || incident.priority_inversion).then_some("warning"))}>{tag(incident)}</span>
                <span class="amount share">{format::time_in_steps(incident.start_ns, 1_000_000, 1_000_000_000)}</span>
            </button>
        </> }
    };
    html! {
        <div class="findings">
            <div class="finding-list" role="group" aria-label="Findings">
                { for report.incidents.iter().enumerate().map(row) }
                { notes(report) }
            </div>
            { explanation(shown, palette) }
        </div>
    }
}

fn notes(report: &LateReport) -> Html {
    let notes = [&report.examined].into_iter().chain(&report.notes);
    html! { for note in notes { <p class="note alone">{prose(note)}</p> } }
}

/// Without a category so long that it would crowd out the name, as Chrome's are.
fn subject(incident: &Incident) -> &str {
    let full = incident.span.as_ref().unwrap_or(&incident.name);
    match full.split_once(':') {
        Some((category, name)) if category.len() > MAX_CATEGORY_BYTES && !name.starts_with(':') => {
            name
        }
        _ => full,
    }
}

fn tag(incident: &Incident) -> &'static str {
    match incident.kind {
        IncidentKind::MissedDeadline => "deadline",
        _ if incident.priority_inversion => "inversion",
        IncidentKind::MissedPeriod => "period",
        IncidentKind::Delay => "delay",
        IncidentKind::Stall => "stall",
        IncidentKind::SlowHook => "hook",
        _ => "slow",
    }
}
