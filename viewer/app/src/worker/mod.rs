//! The worker: it hosts the engine, feeds it in short slices, and answers the page between them.

mod budget;
mod connection;
mod download;
mod files;
mod host;
mod pace;
mod socket;
mod spill;

use std::cell::RefCell;
use std::rc::Rc;

use futures::FutureExt;
use futures::channel::oneshot;
use gloo::events::EventListener;
use js_sys::{Array, Uint8Array};
use ringscope_engine::view::{self, FromWorker, ToWorker};
use wasm_bindgen::JsCast;
use wasm_bindgen::prelude::wasm_bindgen;
use wasm_bindgen_futures::spawn_local;
use web_sys::{Blob, DedicatedWorkerGlobalScope, File, MessageChannel, MessageEvent};

use budget::Budget;
use host::Host;
use spill::ScratchFile;

type SharedHost = Rc<RefCell<Host>>;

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
                host.borrow_mut().shifts = before.shifts;
                host
            }
        };
        match view::decode(&bytes) {
            ToWorker::Open => {
                let files: Vec<File> = parts.iter().skip(1).map(JsCast::unchecked_into).collect();
                spawn_local(prepared.then(|host| files::read(host, files)));
            }
            ToWorker::Shift(shifts) => host.borrow_mut().shifts = shifts,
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
                let file = download::write(&export, host.borrow().model());
                let answer = view::encode(&file.as_ref().map(drop).map_err(ToString::to_string));
                post_with(&FromWorker::Answer { id, answer: &answer }, file.ok());
            }
            ToWorker::Close => scratch.peek().into_iter().flatten().for_each(ScratchFile::discard),
        }
    };
    EventListener::new(&scope(), "message", on_message).forget();
}

fn scope() -> DedicatedWorkerGlobalScope {
    js_sys::global().unchecked_into()
}

fn post(message: &FromWorker) {
    post_with(message, None);
}

fn post_with(message: &FromWorker, file: Option<Blob>) {
    let bytes = Uint8Array::from(&view::encode(message)[..]);
    scope()
        .post_message_with_transfer(&Array::of2(&bytes, &file.into()), &Array::of1(&bytes.buffer()))
        .expect("bytes can be transferred");
}

fn now_ms() -> f64 {
    thread_local!(static PERFORMANCE: Option<web_sys::Performance> = scope().performance());
    PERFORMANCE.with(|performance| performance.as_ref().map_or(0.0, web_sys::Performance::now))
}

/// Lets waiting messages be handled. A timer would do too, but browsers delay those by 4 ms.
async fn yield_to_page() {
    let channel = MessageChannel::new().expect("workers have channels");
    let (sender, receiver) = oneshot::channel();
    let _listener = EventListener::once(&channel.port1(), "message", |_| _ = sender.send(()));
    channel.port1().start();
    channel.port2().post_message(&0.into()).expect("a number can be cloned");
    _ = receiver.await;
    channel.port1().close();
}
