//! The ways in which files reach the page: chosen, dropped, or fetched as the example.

use gloo::events::EventListener;
use gloo::utils::{document, window};
use js_sys::{Array, Promise};
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::spawn_local;
use web_sys::{
    DataTransfer, File, FileList, FileSystemDirectoryEntry, FileSystemEntry, FileSystemFileEntry,
    HtmlInputElement, Response,
};
use yew::prelude::*;

use super::store::{self, Failure};
use super::{collectors, opening};

const INPUT_ID: &str = "files";
const EXAMPLE: &str = "example.rscope";

/// The page's one file input, which [`choose_files`] opens.
#[component]
pub fn FileInput() -> Html {
    let onchange = |event: Event| open_chosen(&event.target_unchecked_into());
    html! { <input id={INPUT_ID} class="unseen" type="file" multiple=true tabindex="-1" aria-label="Recording" {onchange} /> }
}

pub fn choose_files() {
    if let Some(input) = document().get_element_by_id(INPUT_ID) {
        input.unchecked_into::<HtmlInputElement>().click();
    }
}

pub fn choose_folder() {
    let input: HtmlInputElement =
        document().create_element("input").expect("the name is valid").unchecked_into();
    input.set_type("file");
    input.set_webkitdirectory(true);
    input.click();
    EventListener::once(&input.clone(), "change", move |_| open_chosen(&input)).forget();
}

pub fn carries_files(event: &DragEvent) -> bool {
    event.data_transfer().is_some_and(|transfer| transfer.types().includes(&"Files".into(), 0))
}

/// Opens the dropped files, and those in dropped folders, as one recording.
pub fn open_dropped(transfer: &DataTransfer) {
    let items = transfer.items();
    let entries =
        (0..items.length()).filter_map(|index| items.get(index)?.webkit_get_as_entry().ok()?);
    let entries: Vec<FileSystemEntry> = entries.collect();
    if entries.iter().any(FileSystemEntry::is_directory) {
        open_later(
            files_in(entries),
            "The folder could not be read. Choose it with Open folder instead.",
        );
    } else {
        open(listed(transfer.files()));
    }
}

pub fn open_example() {
    let fetch = async {
        let response: Response = window().fetch_with_str(EXAMPLE).await?.unchecked_into();
        if !response.ok() {
            return Err(response.into());
        }
        Ok(vec![File::new_with_blob_sequence(&Array::of1(&response.blob()?.await?), EXAMPLE)?])
    };
    open_later(
        fetch,
        "The example could not be fetched. Check that this page's server still runs.",
    );
}

pub fn take_chosen(input: &HtmlInputElement) -> Vec<File> {
    let mut files = listed(input.files());
    // Otherwise choosing the same file again would not count as a change.
    input.set_value("");
    files.sort_by_cached_key(File::name);
    files
}

fn open_chosen(input: &HtmlInputElement) {
    let files = take_chosen(input);
    if !files.is_empty() {
        open(files);
    }
}

fn open_later(
    files: impl Future<Output = Result<Vec<File>, JsValue>> + 'static,
    failure: &'static str,
) {
    spawn_local(async move {
        match files.await {
            Ok(files) => open(files),
            Err(_) => fail(failure),
        }
    });
}

fn open(mut files: Vec<File>) {
    if files.is_empty() {
        return fail(
            "There is no file in that. Drop a recording, or the folder that holds its files.",
        );
    }
    files.sort_by_cached_key(File::name);
    collectors::cancel();
    opening::open_files(files, collectors::forget);
}

fn fail(message: &str) {
    store::update(|state| state.failure = Some(Failure::Input(message.into())));
}

fn listed(list: Option<FileList>) -> Vec<File> {
    list.map_or(Vec::new(), |list| (0..list.length()).filter_map(|index| list.get(index)).collect())
}

async fn files_in(mut entries: Vec<FileSystemEntry>) -> Result<Vec<File>, JsValue> {
    let mut files = Vec::new();
    while let Some(entry) = entries.pop() {
        if entry.is_file() {
            let entry: FileSystemFileEntry = entry.unchecked_into();
            let file = Promise::new(&mut |done, failed| {
                entry.file_with_callback_and_callback(&done, &failed)
            });
            files.push(file.await?.unchecked_into());
            continue;
        }
        let reader = entry.unchecked_into::<FileSystemDirectoryEntry>().create_reader();
        loop {
            let batch = Promise::new(&mut |done, failed| {
                if let Err(error) = reader.read_entries_with_callback_and_callback(&done, &failed) {
                    _ = failed.call1(&JsValue::NULL, &error);
                }
            });
            let batch: Array = batch.await?.unchecked_into();
            if batch.length() == 0 {
                break;
            }
            let found = batch.iter().map(JsCast::unchecked_into::<FileSystemEntry>);
            entries.extend(found.filter(|entry| !entry.name().starts_with('.')));
        }
    }
    Ok(files)
}
