//! Reads the user's files. They never leave the browser.

use js_sys::Uint8Array;
use ringscope_protocol::socket::InputInfo;
use wasm_bindgen::JsValue;
use wasm_bindgen_futures::JsFuture;
use web_sys::File;

use super::host::{self, SharedHost, Stop};

pub async fn read(host: SharedHost, files: Vec<File>) {
    for (id, file) in (0..).zip(&files) {
        host.borrow_mut().add_input(&InputInfo::new(id, file.name(), file.size() as u64, false));
    }
    // The browser reads each file's next slice while the engine works on the present one.
    let mut next_slices: Vec<Option<(u64, JsFuture)>> = files.iter().map(|_| None).collect();
    let failure = loop {
        match host::pump(&host).await {
            Stop::Drained => break None,
            Stop::Failed(error) => break Some(error.to_string()),
            Stop::Dry(index) => {
                if refill(&host, index, &files[index], &mut next_slices[index]).await.is_err() {
                    let name = files[index].name();
                    break Some(format!(
                        "{name} cannot be read: it has changed since it was chosen, or belongs to another user. \
                         Choose it again, or open it with `ringscope view`."
                    ));
                }
                host.borrow_mut().report_if_due();
            }
        }
    };
    host.borrow_mut().finish(failure);
}

async fn refill(
    host: &SharedHost,
    index: usize,
    file: &File,
    next: &mut Option<(u64, JsFuture)>,
) -> Result<(), JsValue> {
    let start_reading = || {
        let mut host = host.borrow_mut();
        let (len, start) = (host.widen_window(index), host.inputs[index].received_bytes);
        file.slice_with_f64_and_f64(start as f64, (start + len) as f64)
            .map(|slice| (start, JsFuture::from(slice.array_buffer())))
    };
    let wanted = host.borrow().inputs[index].received_bytes;
    let (_, slice) =
        next.take().filter(|(start, _)| *start == wanted).map_or_else(start_reading, Ok)?;
    let bytes = Uint8Array::new(&slice.await?).to_vec();
    let complete = {
        let input = &mut host.borrow_mut().inputs[index];
        input.receive(&bytes);
        input.complete = bytes.is_empty() || input.received_bytes >= input.len_bytes;
        input.complete
    };
    if !complete {
        *next = Some(start_reading()?);
    }
    Ok(())
}
