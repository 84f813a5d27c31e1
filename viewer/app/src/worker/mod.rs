//! The worker: it hosts the engine, feeds it in short slices, and answers the page between them.

mod budget;
mod connection;
mod download;
mod files;
mod global_scope;
mod host;
mod pace;
mod socket;
mod spill;

use budget::Budget;
use futures::FutureExt;
use global_scope::{post, post_with, scope};
use gloo::events::EventListener;
use host::{Host, SharedHost};
use js_sys::{Array, Uint8Array};
use ringscope_engine::view::{self, FromWorker, ToWorker};
use spill::ScratchFile;
use wasm_bindgen::JsCast;
use wasm_bindgen::prelude::wasm_bindgen;
use wasm_bindgen_futures::spawn_local;
use web_sys::{File, MessageEvent};

/// Called once by `worker.js`, with the query string of the page's URL.
#[wasm_bindgen]
pub fn start_worker(query: &str) {
    console_error_panic_hook::set_once();
    let mut pairs = form_urlencoded::parse(query.trim_start_matches('?').as_bytes());
    let budget_mib: Option<u64> =
        pairs.find(|(key, _)| key == "memory").and_then(|(_, mib)| mib.parse().ok());
    let scratch = ScratchFile::create().shared();
    spawn_local(scratch.clone().map(drop));

    let host = SharedHost::default();
    let on_message = move |event: &web_sys::Event| {
        let parts: Array = event.unchecked_ref::<MessageEvent>().data().unchecked_into();
        let bytes = Uint8Array::new(&parts.get(0)).to_vec();
        let prepared = {
            let (host, scratch) = (host.clone(), scratch.clone());
            async move {
                let before = host.replace(Host::new(Budget::new(budget_mib, scratch.await)));
                host.borrow_mut().prepare(before.shifts, before.status.plots);
                host
            }
        };
        match view::decode(&bytes) {
            ToWorker::Open => {
                let files: Vec<File> = parts.iter().skip(1).map(JsCast::unchecked_into).collect();
                spawn_local(prepared.then(|host| files::read(host, files)));
            }
            ToWorker::Prepare { shifts, plots } => host.borrow_mut().prepare(shifts, plots),
            ToWorker::Connect(remotes) => {
                spawn_local(prepared.then(|host| socket::read(host, remotes)));
            }
            ToWorker::Ask { id, name, query } => {
                post(&FromWorker::Answer {
                    id,
                    answer: &view::answer(host.borrow().model(), name, query),
                });
            }
            ToWorker::Plot { id, label, field } => {
                post(&FromWorker::Answer {
                    id,
                    answer: &view::encode(&host.borrow_mut().plot(label, field)),
                });
            }
            ToWorker::Export { id, export } => {
                let viewer: Vec<File> = parts.iter().skip(1).map(JsCast::unchecked_into).collect();
                let written = download::write(&export, host.borrow().model(), &viewer);
                let answer =
                    view::encode(&written.as_ref().map(|it| &it.1).map_err(ToString::to_string));
                post_with(&FromWorker::Answer { id, answer: &answer }, written.ok().map(|it| it.0));
            }
            ToWorker::Leave(url) => host.borrow_mut().left.push(url.into()),
            ToWorker::Close => scratch.peek().into_iter().flatten().for_each(ScratchFile::discard),
        }
    };
    EventListener::new(&scope(), "message", on_message).forget();
}
