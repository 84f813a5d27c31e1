//! The page's end of a worker that hosts the engine.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use futures::channel::oneshot;
use gloo::events::EventListener;
use js_sys::{Array, Uint8Array};
use ringscope_engine::view::{self, Export, FromWorker, Query, Status, ToWorker};
use ringscope_model::{LabelId, TrackId};
use wasm_bindgen::JsCast;
use web_sys::{Blob, ErrorEvent, File, MessageEvent, Worker};

use super::own_files;
use super::store::Failure;

/// A file and the lines on what its redaction has kept, or why there is no file.
pub type Exported = Result<(Blob, Vec<String>), String>;

type Waiting = Rc<RefCell<HashMap<u64, oneshot::Sender<Answer>>>>;
/// Its bytes, and the file that goes with it.
type Answer = (Vec<u8>, Option<Blob>);

/// One worker, which holds one recording. Dropping this ends it, and frees all its memory.
pub struct Engine {
    worker: Worker,
    waiting: Waiting,
    last_id: Cell<u64>,
    _listeners: [EventListener; 2],
}

impl Engine {
    /// Starts a worker. `report` hears of its progress, and of what stops it.
    pub fn start(
        report: impl Fn(Result<Status, Failure>) + Clone + 'static,
    ) -> Result<Self, Failure> {
        let refused = |_| Failure::WorkerDied("the browser refused to start it".into());
        let worker = Worker::new(&own_files::worker_url()).map_err(refused)?;
        let query = gloo::utils::window().location().search().unwrap_or_default();
        worker
            .post_message(&Array::of2(&wasm_bindgen::module(), &query.into()))
            .map_err(refused)?;

        let waiting = Waiting::default();
        let on_message = EventListener::new(&worker, "message", {
            let (waiting, report) = (waiting.clone(), report.clone());
            move |event| {
                let parts: Array = event.unchecked_ref::<MessageEvent>().data().unchecked_into();
                let bytes = Uint8Array::new(&parts.get(0)).to_vec();
                match view::decode(&bytes) {
                    FromWorker::Status(status) => report(Ok(status)),
                    FromWorker::Failed(message) => report(Err(Failure::Input(message))),
                    FromWorker::Answer { id, answer } => {
                        if let Some(asker) = waiting.borrow_mut().remove(&id) {
                            // The asker may have lost interest.
                            _ = asker.send((answer.to_vec(), parts.get(1).dyn_into().ok()));
                        }
                    }
                }
            }
        });
        let on_error = EventListener::new(&worker, "error", move |event| {
            let cause = event
                .dyn_ref()
                .map_or("its script could not be loaded".into(), ErrorEvent::message);
            report(Err(Failure::WorkerDied(cause)));
        });
        Ok(Self { worker, waiting, last_id: Cell::new(0), _listeners: [on_message, on_error] })
    }

    /// Reads `files` as one recording.
    pub fn open(&self, files: &[File]) {
        self.send(&ToWorker::Open, files);
    }

    /// The answer is `None` if the worker ends first.
    pub fn ask<Q: Query>(&self, query: &Q) -> impl Future<Output = Option<Q::Answer>> + use<Q> {
        let query = view::encode(query);
        let answer = self.request(|id| ToWorker::Ask { id, name: Q::name(), query: &query }, &[]);
        async { Some(view::decode(&answer.await.ok()?.0)) }
    }

    /// Adds a counter track for a field of the events with this label.
    pub fn plot(
        &self,
        label: LabelId,
        field: &str,
    ) -> impl Future<Output = Option<TrackId>> + use<> {
        let answer = self.request(|id| ToWorker::Plot { id, label, field }, &[]);
        async { Some(view::decode(&answer.await.ok()?.0)) }
    }

    pub fn export(&self, export: Export) -> impl Future<Output = Option<Exported>> + use<> {
        let answer = self.request(|id| ToWorker::Export { id, export }, &own_files::all());
        async {
            let (outcome, file) = answer.await.ok()?;
            view::decode::<Result<Vec<String>, String>>(&outcome)
                .map(|kept| file.zip(Some(kept)))
                .transpose()
        }
    }

    fn request<'a>(
        &self,
        message: impl FnOnce(u64) -> ToWorker<'a>,
        files: &[File],
    ) -> oneshot::Receiver<Answer> {
        let id = self.last_id.get() + 1;
        self.last_id.set(id);
        let (sender, receiver) = oneshot::channel();
        self.waiting.borrow_mut().insert(id, sender);
        self.send(&message(id), files);
        receiver
    }

    /// A message travels as an array of its bytes and the files that go with it.
    pub fn send(&self, message: &ToWorker, files: &[File]) {
        let parts = Array::of1(&Uint8Array::from(&view::encode(message)[..]));
        files.iter().for_each(|file| _ = parts.push(file));
        self.worker.post_message(&parts).expect("bytes and files can be cloned");
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.worker.terminate();
    }
}
