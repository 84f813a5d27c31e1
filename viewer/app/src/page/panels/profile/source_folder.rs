//! The folders of source code that the user has offered. Their files stay in this browser.

use std::cell::RefCell;

use web_sys::{File, HtmlInputElement};

use crate::source_path::best_match;

const MAX_FILE_BYTES: f64 = (16 << 20) as f64;

thread_local! {
    /// Each with its path from its folder's name on. The latest folder is the first.
    static FILES: RefCell<Vec<(String, File)>> = RefCell::default();
}

/// Takes the folder that was chosen in `input`.
pub fn offer(input: &HtmlInputElement) {
    let Some(list) = input.files() else { return };
    let with_path = |file: File| {
        let path = js_sys::Reflect::get(&file, &"webkitRelativePath".into()).ok()?.as_string()?;
        Some((path, file))
    };
    let files = (0..list.length()).filter_map(|index| with_path(list.item(index)?));
    FILES.with_borrow_mut(|all| drop(all.splice(..0, files)));
    input.set_value("");
}

/// It grows with each offer.
pub fn file_count() -> usize {
    FILES.with_borrow(Vec::len)
}

/// The path of the offered file and its text, or else what to tell the user.
pub async fn read(recorded: &str) -> Result<(String, String), String> {
    let found = FILES.with_borrow(|all| {
        best_match(recorded, all.iter().map(|(path, _)| path.as_str()))
            .map(|index| all[index].clone())
    });
    let (path, file) = found.ok_or(match file_count() {
        0 => "Choose the folder with the source to see these lines. It is not uploaded.",
        _ => "No file in the chosen folders has a path that ends like this one.",
    })?;
    if file.size() > MAX_FILE_BYTES {
        return Err(format!("{path} is over 16 MiB, and is not shown."));
    }
    let text =
        wasm_bindgen_futures::JsFuture::from(file.text()).await.ok().and_then(|it| it.as_string());
    let text =
        text.ok_or_else(|| format!("{path} has changed or is gone. Choose its folder again."))?;
    Ok((path, text))
}
