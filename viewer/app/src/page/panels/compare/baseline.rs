//! The other recording: read by a worker of its own, of which only the digest is kept.

use futures::StreamExt;
use futures::channel::mpsc;
use ringscope_analysis::diff::Digest;
use ringscope_engine::view::{GetDigest, Phase};
use wasm_bindgen_futures::spawn_local;
use web_sys::File;

use crate::page::engine::Engine;
use crate::page::panel_state::Baseline;
use crate::page::shared::Shared;
use crate::page::store::{self, Failure};

pub fn open(files: Vec<File>) {
    let Some(name) = files.first().map(File::name) else { return };
    let reading = Shared::new(Baseline { name: name.clone(), digest: None });
    store::update(|state| state.baseline = Some(reading.clone()));
    spawn_local(async move {
        let digest = read(&files).await.map(Shared::new).map_err(|failure| match failure {
            Failure::Input(message) => message,
            Failure::WorkerDied(cause) => {
                format!("The worker that reads {name} has stopped: {cause}.")
            }
        });
        store::update(|state| {
            // Unless the user has chosen another meanwhile, or opened another recording.
            if state.baseline == Some(reading) {
                state.baseline = Some(Shared::new(Baseline { name, digest: Some(digest) }));
            }
        });
    });
}

async fn read(files: &[File]) -> Result<Digest, Failure> {
    let (sender, mut news) = mpsc::unbounded();
    let engine = Engine::start(move |status| _ = sender.unbounded_send(status))?;
    engine.open(files);
    while let Some(status) = news.next().await
        && status?.phase != Phase::Done
    {}
    engine.ask(&GetDigest).await.ok_or_else(|| Failure::WorkerDied("it gave no answer".into()))
}
