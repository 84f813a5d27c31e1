//! The Export button, and its choice of formats. The worker writes the file.

use gloo::file::{Blob, ObjectUrl};
use gloo::timers::callback::Timeout;
use ringscope_engine::view::{Export, ExportFormat};
use ringscope_model::TrackKind;
use wasm_bindgen::JsCast;
use wasm_bindgen_futures::spawn_local;
use web_sys::HtmlAnchorElement;
use yew::prelude::*;

use super::hooks::{use_scope, use_watch};
use super::widgets::{Modal, ScopeNote};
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
const CHOICES: [Choice; 4] = [
    Choice { format: ExportFormat::Rscope, name: "rscope", title: "Recording", purpose: "A file that stands alone, to open here", ending: "export.rscope" },
    Choice { format: ExportFormat::Chrome, name: "chrome", title: "Chrome trace", purpose: "For Perfetto UI and chrome://tracing", ending: "json" },
    Choice { format: ExportFormat::Folded, name: "folded", title: "Folded stacks", purpose: "For flame graph tools", ending: "folded" },
    Choice { format: ExportFormat::Pprof, name: "pprof", title: "pprof", purpose: "For go tool pprof", ending: "pb.gz" },
];

#[component]
pub fn ExportButton() -> Html {
    let is_open = use_state(|| false);
    let open = Callback::from({
        let is_open = is_open.setter();
        move |open| is_open.set(open)
    });
    html! {
        <>
            <button class="quiet export" onclick={open.reform(|_| true)}>{"Export"}</button>
            if *is_open {
                <Modal title="Export" onclose={open.reform(|()| false)}><Formats /></Modal>
            }
        </>
    }
}

#[derive(Clone, PartialEq)]
enum Progress {
    Idle,
    Writing,
    Saved(String),
    Failed(String),
}

#[component]
fn Formats() -> Html {
    let (scope, progress) = (use_scope(), use_state(|| Progress::Idle));
    let has_samples = use_watch(|state| state.timeline.rows.outline().has(TrackKind::Samples));
    let row = |choice: &Choice| {
        let lacks_samples =
            !has_samples && matches!(choice.format, ExportFormat::Folded | ExportFormat::Pprof);
        let export = Export { format: choice.format, scope: scope.clone() };
        let (setter, ending) = (progress.setter(), choice.ending);
        let onclick = move |_| {
            setter.set(Progress::Writing);
            let (answer, setter, name) =
                (current_engine::export(export.clone()), setter.clone(), file_name(ending));
            spawn_local(async move {
                setter.set(match answer.await {
                    Some(Ok(file)) => download(file, name),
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
    html! {
        <div class="formats">
            <ScopeNote />
            { for CHOICES.iter().map(row) }
            <p role="status">
                { match &*progress {
                    Progress::Idle => html! { <>{"For Parquet tables, use "}<code>{"ringscope export"}</code>{"."}</> },
                    Progress::Writing => html! { {"Writing…"} },
                    Progress::Saved(name) => html! { {format!("Saved {name}.")} },
                    Progress::Failed(reason) => html! { <span class="error">{reason}</span> },
                } }
            </p>
        </div>
    }
}

fn file_name(ending: &str) -> String {
    let name = store::read(|state| state.status.name.clone());
    let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
    format!("{}.{ending}", if stem.is_empty() { "recording" } else { stem })
}

fn download(file: web_sys::Blob, name: String) -> Progress {
    let url =
        ObjectUrl::from(Blob::new_with_options(Blob::from(file), Some("application/octet-stream")));
    let link = gloo::utils::document().create_element("a").expect("it is a tag name");
    let link: HtmlAnchorElement = link.unchecked_into();
    link.set_href(&url);
    link.set_download(&name);
    link.click();
    Timeout::new(DOWNLOAD_MS, move || drop(url)).forget();
    Progress::Saved(name)
}
