//! The files that the page is made of, as `page.js` has kept them. They outlast its server.

use std::cell::OnceCell;

use gloo::file::{Blob, ObjectUrl};
use js_sys::Array;
use ringscope_engine::view::FirstView;
use web_sys::{BlobPropertyBag, File};

thread_local! {
    static FILES: OnceCell<Vec<File>> = const { OnceCell::new() };
    static WORKER_URL: ObjectUrl = worker_script();
}

pub fn keep(files: Vec<File>) {
    FILES.with(|kept| _ = kept.set(files));
}

pub fn all() -> Vec<File> {
    FILES.with(|kept| kept.get().cloned().unwrap_or_default())
}

pub fn find(name: &str) -> Option<File> {
    all().into_iter().find(|file| file.name() == name)
}

/// The page is an export, which can reach no server.
pub fn is_exported() -> bool {
    find(FirstView::RECORDING_FILE).is_some()
}

pub fn worker_url() -> String {
    WORKER_URL.with(|url| url.to_string())
}

fn worker_script() -> ObjectUrl {
    let parts: Array = ["viewer.js", "worker.js"].into_iter().filter_map(find).collect();
    let options = BlobPropertyBag::new();
    options.set_type("text/javascript");
    let script = web_sys::Blob::new_with_blob_sequence_and_options(&parts, &options);
    Blob::from(script.expect("files can be joined")).into()
}
