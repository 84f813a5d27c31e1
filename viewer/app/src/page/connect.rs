//! Connecting to a collector by its URL. The token stays in the tab's session storage.

use gloo::utils::window;
use web_sys::{HtmlInputElement, Storage, Url};
use yew::prelude::*;

use super::recording;

const STORAGE_KEY: &str = "ringscope.collector";

pub fn token_in(fragment: &str) -> Option<String> {
    let mut pairs = form_urlencoded::parse(fragment.trim_start_matches('#').as_bytes());
    pairs.find(|(key, _)| key == "token").map(|(_, token)| token.into_owned())
}

/// Connects to the collector that served this page if there is a `token`, and otherwise to the
/// one that this tab showed before it was reloaded.
pub fn resume(token: Option<String>) {
    let own = token.and_then(|token| {
        Some((socket_url(&Url::new(&window().location().href().ok()?).ok()?)?, token))
    });
    let stored = || {
        let stored = storage()?.get_item(STORAGE_KEY).ok()??;
        stored.split_once(' ').map(|(url, token)| (url.to_owned(), token.to_owned()))
    };
    if let Some((url, token)) = own.or_else(stored) {
        connect(&url, &token);
    }
}

pub fn forget_collector() {
    if let Some(storage) = storage() {
        _ = storage.remove_item(STORAGE_KEY);
    }
}

#[component]
pub fn ConnectForm() -> Html {
    let input = use_node_ref();
    let error = use_state(|| None);
    let onsubmit = {
        let (input, error) = (input.clone(), error.clone());
        move |event: SubmitEvent| {
            event.prevent_default();
            let text =
                input.cast::<HtmlInputElement>().map(|input| input.value()).unwrap_or_default();
            error.set(connect_to_typed(text.trim()).err());
        }
    };
    html! {
        <form class="connect" {onsubmit}>
            <input ref={input} type="text" name="collector" aria-label="The collector's URL" spellcheck="false"
                autocomplete="off" placeholder="http://127.0.0.1:PORT/#token=…" />
            <button type="submit">{"Connect"}</button>
            if let Some(error) = *error {
                <p class="error" role="alert">{error}</p>
            }
        </form>
    }
}

fn connect_to_typed(text: &str) -> Result<(), &'static str> {
    const NO_URL: &str =
        "That is not a collector's URL. Paste the one that ringscope live printed.";
    let text = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
    let url = Url::new(&text).map_err(|_| NO_URL)?;
    let socket = socket_url(&url).ok_or(NO_URL)?;
    let token = token_in(&url.hash())
        .ok_or("The URL lacks its token. Paste all of it, with the part from #token= on.")?;
    connect(&socket, &token);
    Ok(())
}

fn connect(url: &str, token: &str) {
    if let Some(storage) = storage() {
        // Without storage, only a reload loses the connection.
        _ = storage.set_item(STORAGE_KEY, &format!("{url} {token}"));
    }
    recording::connect(url, token);
}

fn socket_url(page: &Url) -> Option<String> {
    let url = Url::new_with_base(ringscope_protocol::socket::PATH, &page.href()).ok()?;
    url.set_protocol(match &*page.protocol() {
        "http:" | "ws:" => "ws:",
        "https:" | "wss:" => "wss:",
        _ => return None,
    });
    Some(url.href())
}

fn storage() -> Option<Storage> {
    window().session_storage().ok()?
}
