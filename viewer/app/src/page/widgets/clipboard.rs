//! Putting text on the clipboard, and saying so.

use gloo::events::{EventListener, EventListenerOptions};
use gloo::timers::future::TimeoutFuture;
use gloo::utils::{document, window};
use wasm_bindgen::JsCast;
use wasm_bindgen_futures::spawn_local;
use web_sys::{ClipboardEvent, HtmlDocument};
use yew::prelude::*;

const COPIED_NOTE_MS: u32 = 1500;

/// What the button should say in place of its title, and the callback that copies.
#[hook]
pub fn use_clipboard() -> (Option<&'static str>, Callback<String>) {
    let outcome = use_state_eq(|| None);
    let setter = outcome.setter();
    let copy = Callback::from(move |text: String| {
        let setter = setter.clone();
        spawn_local(async move {
            // A browser refuses if the click was too long ago.
            if !copy_text(text).await {
                return setter.set(Some("Click again"));
            }
            setter.set(Some("Copied"));
            TimeoutFuture::new(COPIED_NOTE_MS).await;
            setter.set(None);
        });
    });
    (*outcome, copy)
}

async fn copy_text(text: String) -> bool {
    if window().is_secure_context() {
        return window().navigator().clipboard().write_text(&text).await.is_ok();
    }
    // A page that another host serves over plain HTTP has no clipboard API.
    let active = EventListenerOptions::enable_prevent_default();
    let _supply = EventListener::new_with_options(&document(), "copy", active, move |event| {
        event.prevent_default();
        let data = event.unchecked_ref::<ClipboardEvent>().clipboard_data();
        _ = data.map(|data| data.set_data("text/plain", &text));
    });
    document().unchecked_into::<HtmlDocument>().exec_command("copy").unwrap_or(false)
}
