//! The top bar: opening, the state of the recording and its connection, search.

use ringscope_engine::view::{Link, Phase, Status};
use ringscope_model::format;
use yew::prelude::*;

use super::collectors::{self, Beginning};

use super::files::{self, FileInput};
use super::hooks::use_watch;
use super::search::SearchBox;
use super::store::{self, Dialog, Failure};
use super::widgets::Icon;
use super::{export, own_files, theme};

/// A viewer with this much of a live recording still to read is offered to leave it out.
const LONG_BACKLOG_BYTES: u64 = 4 << 20;

#[component]
pub fn TopBar() -> Html {
    let (has_data, dark, generation) =
        use_watch(|state| (state.status.revision > 0, state.dark, state.generation));
    let show = |dialog| move |_| store::update(|state| state.dialog = Some(dialog));
    let (theme_icon, theme_label) =
        if dark { (Icon::Sun, "Light theme") } else { (Icon::Moon, "Dark theme") };
    html! {
        <header class="top-bar">
            <h1><img src={icon_url()} alt="" />{"ringscope"}</h1>
            <FileInput />
            <button class="quiet" onclick={|_| files::choose_files()}>{"Open"}</button>
            if !own_files::is_exported() {
                <button class="quiet" onclick={show(Dialog::Connect)}>{"Connect"}</button>
            }
            if has_data {
                <button class="quiet export" onclick={|_| export::offer_view()}>{"Export"}</button>
            }
            <Progress />
            if has_data {
                <SearchBox key={generation} />
            }
            { theme_icon.button(theme_label, |_| theme::toggle()) }
            { Icon::Help.button("Keys and gestures (?)", show(Dialog::Help)) }
        </header>
    }
}

fn icon_url() -> Option<String> {
    gloo::utils::document().query_selector("link[rel=icon]").ok()??.get_attribute("href")
}

#[component]
fn Progress() -> Html {
    let (shown, opening, following) = use_watch(|state| {
        (state.status.clone(), state.opening.clone(), state.timeline.is_following())
    });
    let has_died = use_watch(|state| matches!(state.failure, Some(Failure::WorkerDied(_))));
    let status = opening.as_ref().filter(|_| shown.revision == 0).unwrap_or(&shown);
    let show_summary = |_| store::update(|state| state.panel = Some("summary"));
    let toggle_following = |_| store::timeline(|timeline| timeline.toggle_following());
    let skip = |_| collectors::show(collectors::shown(), Beginning::Newest);
    let read_past = |_| collectors::show(collectors::shown(), Beginning::Oldest);
    let is_behind = status.total_bytes.saturating_sub(status.read_bytes) > LONG_BACKLOG_BYTES;
    let loading =
        opening.as_ref().or(Some(&shown).filter(|it| it.phase == Phase::Loading && !has_died));
    html! {
        <div class="status">
            <span class="name" title={status.name.clone()}>
                {&status.name}
                if status.inputs > status.skipped + 1 {
                    {format!(" and {} more", status.inputs - status.skipped - 1)}
                }
            </span>
            if let Some((class, text)) = connection(status).filter(|_| !has_died) {
                <span class={classes!("chip", class)} role="status">{text}</span>
            }
            if status.revision > 0 {
                <span class="facts size">{size(status)}</span>
            }
            if status.revision > 0 && status.phase == Phase::Live {
                <span class="facts pace">{pace(status)}</span>
            }
            if status.lost > 0 {
                <button class="chip warning" onclick={show_summary}>{format::count(status.lost)}{" lost"}</button>
            }
            if status.incomplete {
                <button class="chip warning" onclick={show_summary}>{"Incomplete"}</button>
            }
            if status.skipped > 0 {
                <button class="chip warning" onclick={show_summary}>{format::counted(status.skipped, "file")}{" skipped"}</button>
            }
            if collectors::lacks_past() {
                <button class="chip" onclick={read_past}
                    title="The collector still has it. Click to read it too.">{"Past left out"}</button>
            }
            if status.phase == Phase::Live {
                <button class="quiet" aria-pressed={following.to_string()} onclick={toggle_following}
                    title="Follow the newest data (Space)">{"Follow"}</button>
            }
            if status.phase == Phase::Live && is_behind && collectors::any_records() {
                <button class="quiet" onclick={skip}>{"Skip to now"}</button>
            }
            if let Some(opening) = &opening {
                if shown.revision > 0 {
                    <span class="chip opening" role="status">{format!("Opening {}…", opening.name)}</span>
                }
                <button class="quiet" name="cancel" onclick={|_| collectors::cancel()}>{"Cancel"}</button>
            }
            if let Some(status) = loading {
                <progress aria-label="Loading" max={status.total_bytes.max(1).to_string()} value={status.read_bytes.to_string()} />
            }
        </div>
    }
}

fn connection(status: &Status) -> Option<(&'static str, &'static str)> {
    Some(match (status.link?, status.phase) {
        (Link::Connecting, _) => ("", "Connecting"),
        (Link::Retrying, _) => ("warning", "Reconnecting"),
        (Link::Connected, Phase::Live) => ("live", "Live"),
        (Link::Connected, Phase::Loading) => ("", "Connected"),
        (Link::Connected, Phase::Empty | Phase::Done) => return None,
    })
}

fn size(status: &Status) -> String {
    let duration = format::duration(status.extent.end.saturating_sub(status.extent.start));
    format!("{duration} · {}", format::counted(status.events, "event"))
}

fn pace(status: &Status) -> String {
    let rate = format::quantity(status.events_per_s.round(), "/s");
    format!("{rate} · lag {}", format::duration(status.lag_ns))
}
