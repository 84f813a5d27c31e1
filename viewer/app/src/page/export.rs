//! The dialog that exports a view or a finding. The worker writes the file.

use gloo::file::{Blob, ObjectUrl};
use gloo::timers::callback::Timeout;
use ringscope_engine::view::{
    Export, ExportFormat, FindingPlace, FirstView, GetFindingScope, RedactionRules, Scope,
};
use ringscope_model::{TrackKind, format};
use wasm_bindgen::JsCast;
use wasm_bindgen_futures::spawn_local;
use web_sys::{HtmlAnchorElement, HtmlInputElement};
use yew::prelude::*;

use super::hooks::{use_kept, use_watch};
use super::panel_state::ExportOffer;
use super::shared::Shared;
use super::widgets::{Modal, choice, prose};
use super::{current_engine, store};

/// The browser reads a download's bytes after the click, and does not say when it is done.
const DOWNLOAD_MS: u32 = 60_000;

struct Choice {
    format: ExportFormat,
    /// As `--format` has it.
    name: &'static str,
    title: &'static str,
    purpose: &'static str,
    ending: &'static str,
}

#[rustfmt::skip]
const CHOICES: [Choice; 5] = [
    Choice { format: ExportFormat::Html, name: "html", title: "Web page", purpose: "This view and its marks, for anyone with a browser", ending: "html" },
    Choice { format: ExportFormat::Rscope, name: "rscope", title: "Recording", purpose: "A file that stands alone, to open here", ending: "export.rscope" },
    Choice { format: ExportFormat::Chrome, name: "chrome", title: "Chrome trace", purpose: "For Perfetto UI and chrome://tracing", ending: "json" },
    Choice { format: ExportFormat::Folded, name: "folded", title: "Folded stacks", purpose: "For flame graph tools", ending: "folded" },
    Choice { format: ExportFormat::Pprof, name: "pprof", title: "pprof", purpose: "For go tool pprof", ending: "pb.gz" },
];

/// Opens the dialog for the selection, or else the whole recording.
pub fn offer_view() {
    store::update(|state| {
        let first_view = FirstView { finding: state.finding, ..state.timeline.first_view() };
        state.export = Some(offer(state.timeline.scope(), first_view));
    });
}

pub fn offer_finding(place: FindingPlace) {
    current_engine::ask_then(&GetFindingScope(place), move |state, scope| {
        let marks = state.timeline.first_view().marks;
        let first_view = FirstView { finding: Some(place), marks, ..FirstView::default() };
        state.export = scope.map(|scope| offer(&scope, first_view));
    });
}

fn offer(narrowest: &Scope, first_view: FirstView) -> Shared<ExportOffer> {
    let all_tracks = Scope { range: narrowest.range, tracks: Vec::new() };
    let mut scopes = vec![narrowest.clone(), all_tracks, Scope::default()];
    scopes.dedup();
    let titled = |scope: Scope| {
        let title =
            match (scope.range.map(|range| format::duration(range.len_ns())), scope.tracks.len()) {
                (None, _) => "Whole recording".to_owned(),
                (Some(time), 0) => format!("{time} on all tracks"),
                (Some(time), tracks) => {
                    format!("{time} on {}", format::counted(tracks as u64, "track"))
                }
            };
        (title, scope)
    };
    Shared::new(ExportOffer { parts: scopes.into_iter().map(titled).collect(), first_view })
}

#[component]
pub fn ExportDialog() -> Html {
    let Some(offer) = use_watch(|state| state.export.clone()) else { return html! {} };
    let onclose = |()| store::update(|state| state.export = None);
    html! { <Modal title="Export" {onclose}><Formats {offer} /></Modal> }
}

#[derive(Clone, PartialEq)]
enum Progress {
    Idle,
    Writing,
    /// With what the redaction has kept.
    Saved(String, Vec<String>),
    Failed(String),
}

#[derive(PartialEq, Properties)]
struct Props {
    offer: Shared<ExportOffer>,
}

#[component]
fn Formats(Props { offer }: &Props) -> Html {
    let (part, progress) = (use_state_eq(|| 0), use_state(|| Progress::Idle));
    let redacts = use_kept("redact", || false);
    let hidden = use_kept("hidden words", String::new);
    let kept = use_kept("kept programs", String::new);
    let words = |text: &str| text.replace(',', " ").split_whitespace().map(Into::into).collect();
    let has_samples = use_watch(|state| state.timeline.rows.outline().has(TrackKind::Samples));
    let row = |choice: &Choice| {
        let lacks_samples =
            !has_samples && matches!(choice.format, ExportFormat::Folded | ExportFormat::Pprof);
        let export = Export {
            format: choice.format,
            scope: offer.parts[*part].1.clone(),
            redaction: redacts.then(|| RedactionRules {
                hidden_words: words(&hidden),
                kept_programs: words(&kept),
            }),
            first_view: offer.first_view.clone(),
        };
        let (setter, ending) = (progress.setter(), choice.ending);
        let onclick = move |_| {
            setter.set(Progress::Writing);
            let name = file_name(ending, export.redaction.is_some());
            let (answer, setter) = (current_engine::export(export.clone()), setter.clone());
            spawn_local(async move {
                setter.set(match answer.await {
                    Some(Ok((file, kept))) => {
                        download(file, &name);
                        Progress::Saved(name, kept)
                    }
                    Some(Err(reason)) => Progress::Failed(reason),
                    None => Progress::Idle,
                });
            });
        };
        let disabled = lacks_samples || *progress == Progress::Writing;
        html! {
            <>
                <button value={choice.name} {disabled} {onclick}>{choice.title}</button>
                <span>{if lacks_samples { "Needs sampled stacks" } else { choice.purpose }}</span>
            </>
        }
    };
    let parts: Vec<_> = offer.parts.iter().map(|(title, _)| title.as_str()).enumerate().collect();
    let (choose, redact) = (part.setter(), redacts.setter());
    let input = |event: &Event| event.target_unchecked_into::<HtmlInputElement>();
    let field = |label: &'static str, text: &UseStateHandle<String>| {
        let setter = text.setter();
        html! {
            <input type="text" aria-label={label} placeholder={label} spellcheck="false"
                value={(**text).clone()} oninput={move |event: InputEvent| setter.set(input(&event).value())} />
        }
    };
    html! {
        <div class="formats">
            { choice("Part", &parts, *part, move |index| choose.set(index)) }
            <label>
                <input type="checkbox" name="redact" checked={*redacts} onchange={move |event: Event| redact.set(input(&event).checked())} />
                {"Redact hosts, users, arguments, homes, addresses and other programs"}
            </label>
            if *redacts {
                <div class="rules">{ field("Further words to hide", &hidden) }{ field("Other programs to keep", &kept) }</div>
            }
            { for CHOICES.iter().map(row) }
            <div class="outcome" role="status">
                { match &*progress {
                    Progress::Idle => prose("For Parquet tables, use `ringscope export`."),
                    Progress::Writing => html! { {"Writing…"} },
                    Progress::Saved(name, kept) => html! {
                        <><b>{format!("Saved {name}.")}</b>for line in kept { <p>{line}</p> }</>
                    },
                    Progress::Failed(reason) => html! { <span class="error">{reason}</span> },
                } }
            </div>
        </div>
    }
}

/// A file is often named after its host.
fn file_name(ending: &str, is_redacted: bool) -> String {
    let name = store::read(|state| state.status.name.clone());
    let stem = if is_redacted {
        "redacted"
    } else {
        name.rsplit_once('.').map_or(&*name, |(stem, _)| stem)
    };
    format!("{}.{ending}", if stem.is_empty() { "recording" } else { stem })
}

fn download(file: web_sys::Blob, name: &str) {
    let url =
        ObjectUrl::from(Blob::new_with_options(Blob::from(file), Some("application/octet-stream")));
    let link = gloo::utils::document().create_element("a").expect("it is a tag name");
    let link: HtmlAnchorElement = link.unchecked_into();
    link.set_href(&url);
    link.set_download(name);
    link.click();
    Timeout::new(DOWNLOAD_MS, move || drop(url)).forget();
}
