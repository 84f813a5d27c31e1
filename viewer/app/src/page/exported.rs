//! An exported page opens its own recording, on the view that it was saved with.

use js_sys::Array;
use ringscope_engine::view::FirstView;
use wasm_bindgen_futures::spawn_local;
use web_sys::File;

use super::{opening, own_files, store};
use crate::timeline::Address;

pub fn start() {
    let files = own_files::find(FirstView::RECORDING_FILE).zip(own_files::find(FirstView::FILE));
    let Some((recording, first_view)) = files else { return };
    spawn_local(async move {
        let json = first_view.text().await.ok().and_then(|text| text.as_string());
        let first_view = json.and_then(|json| FirstView::from_json(&json)).unwrap_or_default();
        let named = File::new_with_blob_sequence(&Array::of1(&recording), &first_view.title);
        store::update(|state| {
            state.finding = first_view.finding;
            state.panel = first_view.finding.map(|_| "findings");
            // After a reload, the URL has what the reader has made of it since.
            if state.timeline.address() == Address::default() {
                state.timeline.begin_with(first_view);
            }
        });
        opening::open_files(vec![named.unwrap_or(recording)], || ());
    });
}
