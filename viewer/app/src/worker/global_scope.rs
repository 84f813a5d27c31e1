//! What the browser lends a worker: messages to the page, a clock, and turns of its event loop.

use futures::channel::oneshot;
use gloo::events::EventListener;
use js_sys::{Array, Uint8Array};
use ringscope_engine::view::{self, FromWorker};
use wasm_bindgen::JsCast;
use web_sys::{Blob, DedicatedWorkerGlobalScope, MessageChannel};

pub fn scope() -> DedicatedWorkerGlobalScope {
    js_sys::global().unchecked_into()
}

pub fn post(message: &FromWorker) {
    post_with(message, None);
}

pub fn post_with(message: &FromWorker, file: Option<Blob>) {
    let bytes = Uint8Array::from(&view::encode(message)[..]);
    scope()
        .post_message_with_transfer(&Array::of2(&bytes, &file.into()), &Array::of1(&bytes.buffer()))
        .expect("bytes can be transferred");
}

pub fn now_ms() -> f64 {
    thread_local!(static PERFORMANCE: Option<web_sys::Performance> = scope().performance());
    PERFORMANCE.with(|performance| performance.as_ref().map_or(0.0, web_sys::Performance::now))
}

/// Lets waiting messages be handled. A timer would do too, but browsers delay those by 4 ms.
pub async fn yield_to_page() {
    let channel = MessageChannel::new().expect("workers have channels");
    let (sender, receiver) = oneshot::channel();
    let _listener = EventListener::once(&channel.port1(), "message", |_| _ = sender.send(()));
    channel.port1().start();
    channel.port2().post_message(&0.into()).expect("a number can be cloned");
    _ = receiver.await;
    channel.port1().close();
}
