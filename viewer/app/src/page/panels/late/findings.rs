//! What was late, worst first, beside the explanation of the chosen finding.

use gloo::timers::callback::Timeout;
use ringscope_analysis::late::{Deadline, Incident, IncidentKind, LateReport};
use ringscope_analysis::report::incident_text;
use ringscope_engine::view::{self, GetFinding, GetFindings, Phase};
use ringscope_model::{LabelKind, format};
use web_sys::HtmlInputElement;
use yew::prelude::*;

use super::choosing::{choose, place_of, show_first_screen};
use super::explanation::{bar, explanation};
use super::focus::has_states;
use crate::draw::Palette;
use crate::page::hooks::{use_query, use_watch};
use crate::page::panels::panel::Panel;
use crate::page::shared::Shared;
use crate::page::tile_fetcher::is_view_moving;
use crate::page::widgets::{hint, prose, use_clipboard};
use crate::page::{export, own_files, store};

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
    let deadlines = Deadline::parse_list(&typed);
    let (report, is_searching, has_worst) =
        use_report(deadlines.as_deref().unwrap_or_default().to_vec());
    let report = report.as_ref().and_then(|answer| answer.report());
    let listed = report.map_or(&[][..], |report| &report.incidents);
    let (chosen, is_known) = use_chosen(listed);
    let shown = chosen.as_ref().or(listed.first());
    let is_due = use_watch(|state| state.is_first_screen_due && state.status.phase == Phase::Done);
    use_effect_with(is_due && is_known && has_worst, {
        let first = shown.cloned();
        move |&is_time| {
            if is_time {
                show_first_screen(first.as_ref());
            }
        }
    });
    html! { <>
        <div class="toolbar">
            <h2>{ report.map_or("Looking…".to_owned(), |report| title(report, shown)) }</h2>
            if is_searching && report.is_some() { <span class="scope">{"so far, still looking…"}</span> }
            <DeadlineField />
            if let Err(error) = deadlines {
                <span class="error" role="alert">{format!("Please {error}")}</span>
            }
            for result in report.into_iter().flat_map(|report| &report.deadlines) {
                <span class={if result.misses > 0 || result.checked == 0 { "error" } else { "scope" }}>{&result.text}</span>
            }
                <Handover incident={shown.cloned()} />
        </div>
        // Yew matches children from the last, so a change in their number would remake the field.
        if let Some(report) = report { { body(report, shown, &Palette::new(dark)) } }
    </> }
}

/// The finding that the user reads, and whether the engine has answered for it. A live list may
/// drop it, and that of an exported page never had it.
#[hook]
fn use_chosen(listed: &[Incident]) -> (Option<Incident>, bool) {
    let place = use_watch(|state| state.finding);
    let last_seen = use_mut_ref(|| None::<Incident>);
    let is_it = |incident: &&Incident| place.is_some_and(|place| place == place_of(incident));
    // One that is still going on grows.
    let has_grown = |incident: &&Incident| {
        place.is_some_and(|it| {
            let range = place_of(incident).range;
            (it.tid, it.range.start) == (incident.tid, range.start) && it.range.end != range.end
        })
    };
    let seen = listed.iter().find(is_it).or_else(|| listed.iter().find(has_grown)).cloned();
    let seen = seen.or_else(|| last_seen.take().filter(|it| is_it(&it) || has_grown(&it)));
    last_seen.replace(seen.clone());
    let explained = use_query(GetFinding(place.filter(|_| seen.is_none())));
    let is_known = seen.is_some() || explained.is_some();
    let explained = explained.and_then(|answer| Option::clone(&answer)).filter(|_| place.is_some());
    (seen.or(explained), is_known)
}

#[derive(PartialEq, Properties)]
struct HandoverProps {
    incident: Option<Incident>,
}

#[component]
fn Handover(props: &HandoverProps) -> Html {
    let (copy_note, copy) = use_clipboard();
    let Some(incident) = props.incident.clone() else { return html! {} };
    let place = place_of(&incident);
    html! {
        <span class="handover">
            <button class="quiet" name="copy" onclick={copy.reform(move |_| incident_text(&incident))}>{copy_note.unwrap_or("Copy as text")}</button>
            <button class="quiet" name="export" onclick={move |_| export::offer_finding(place)}>{"Export this finding"}</button>
        </span>
    }
}

/// A component of its own, so that new findings do not reset what is being typed.
#[component]
fn DeadlineField() -> Html {
    let typed = use_watch(|state| state.deadlines.clone());
    let onchange = |event: Event| {
        let text = event.target_unchecked_into::<HtmlInputElement>().value();
        store::update(|state| (state.deadlines, state.finding) = (text, None));
    };
    html! {
        <label class="field">
            <input type="search" aria-label="Deadlines" placeholder="Deadline, as in control-loop=2ms"
                spellcheck="false" value={typed} {onchange} />
        </label>
    }
}

/// The latest report, whether a part of the file is still to be searched, and whether its worst
/// finding is known all the same. The engine reads a slice for each query, so this keeps asking.
#[hook]
fn use_report(deadlines: Vec<Deadline>) -> (Option<Shared<view::Findings>>, bool, bool) {
    let phase = use_watch(|state| state.status.phase);
    let round = use_state(|| 0u32);
    let (latest, has_worst) = (use_mut_ref(|| None), use_mut_ref(|| false));
    let (is_final, is_first) = (phase == Phase::Done, phase == Phase::Done && !*has_worst.borrow());
    // Only a new round may change the query.
    let is_first = *use_memo((*round, is_final), |_| is_first);
    let answer = use_query(GetFindings { deadlines, round: *round, is_final, is_first });
    let is_whole = |answer: &Shared<view::Findings>| matches!(**answer, view::Findings::Whole(_));
    let is_complete = answer.as_ref().is_some_and(is_whole);
    if answer.as_ref().is_some_and(|answer| answer.report().is_some()) {
        latest.replace(answer.clone());
        has_worst.replace(is_final);
    }
    let is_searching = phase == Phase::Loading || (phase == Phase::Done && !is_complete);
    use_effect_with((answer, phase), move |(answer, phase)| {
        let goes_on = *phase != Phase::Loading && answer.as_ref().is_some_and(|it| !is_whole(it));
        let rest_ms = match phase {
            Phase::Live => LIVE_REST_MS,
            _ if is_view_moving() => MOVING_REST_MS,
            _ => 0,
        };
        let next = goes_on.then(|| Timeout::new(rest_ms, move || round.set(round.wrapping_add(1))));
        move || drop(next)
    });
    (latest.borrow().clone(), is_searching, *has_worst.borrow())
}

fn title(report: &LateReport, shown: Option<&Incident>) -> String {
    let listed = report.incidents.len() as u64;
    match report.patterns.iter().map(|pattern| pattern.count).sum::<u64>() {
        _ if shown.is_none() => "No findings".to_owned(),
        all if all > listed => format!("The worst {listed} of {}", format::counted(all, "finding")),
        _ => format::counted(listed.max(1), "finding"),
    }
}

fn body(report: &LateReport, shown: Option<&Incident>, palette: &Palette) -> Html {
    let Some(shown) = shown else {
        return html! { <>
            { hint("No stall, long wait for a CPU, missed period or unusually slow region was found. Give a deadline to check a thread or a region against it.") }
            { notes(report) }
        </> };
    };
    let identity = |incident: &Incident| (incident.thread, incident.start_ns, incident.duration_ns);
    let is_listed = report.incidents.iter().any(|incident| identity(incident) == identity(shown));
    let unlisted = (!is_listed).then_some(shown);
    let first_other =
        report.incidents.iter().position(|incident| !incident.target).filter(|&index| index > 0);
    let row = |(index, incident): (Option<usize>, &Incident)| {
        let copy = incident.clone();
        let onclick = move |_| choose(&copy);
        let pattern = incident.pattern.filter(|_| index.is_some());
        let alike = pattern.map(|index| &report.patterns[index]).filter(|it| it.count > 1);
        let opens_others = index.is_some() && index == first_other;
        html! {
            // With a key, a row keeps the focus and its place in view when others come before it.
            <key={format!("{:?}", (identity(incident), incident.kind, &incident.span, incident.expected_ns))}>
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
                { for unlisted.into_iter().map(|it| (None, it)).chain((0..).map(Some).zip(&report.incidents)).map(row) }
                { notes(report) }
            </div>
            { explanation(shown, palette) }
        </div>
    }
}

fn notes(report: &LateReport) -> Html {
    // An exported page may lack the history by which its sleeps would be judged.
    let examined = Some(&report.examined).filter(|_| !own_files::is_exported());
    let notes = examined.into_iter().chain(&report.notes);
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
        IncidentKind::Selection => "chosen",
        _ => "slow",
    }
}
