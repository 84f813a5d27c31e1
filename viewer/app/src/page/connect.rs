//! Connecting to a collector by its URL.

use gloo::utils::window;
use web_sys::{HtmlInputElement, Url};
use yew::prelude::*;

use super::collectors::{self, Beginning, Collector};
use super::store;

pub fn token_in(fragment: &str) -> Option<String> {
    let mut pairs = form_urlencoded::parse(fragment.trim_start_matches('#').as_bytes());
    pairs.find(|(key, _)| key == "token").map(|(_, token)| token.into_owned())
}

/// Connects to the collector that served this page if there is a `token`, and otherwise to those
/// that this tab showed before it was reloaded. `?from=now` leaves out their past.
pub fn resume(token: Option<String>) {
    let Some(page) = window().location().href().ok().and_then(|href| Url::new(&href).ok()) else {
        return;
    };
    let own = token.and_then(|token| Some(vec![Collector::new(socket_url(&page)?, token)]));
    if let Some(all) = own.or_else(collectors::remembered) {
        collectors::show(all, beginning_in(&page));
    }
}

#[component]
pub fn ConnectForm() -> Html {
    let input = use_node_ref();
    let error = use_state(|| None);
    let connect = Callback::from({
        let (input, error) = (input.clone(), error.clone());
        move |beside| {
            let text =
                input.cast::<HtmlInputElement>().map(|input| input.value()).unwrap_or_default();
            error.set(connect_to_typed(text.trim(), beside).err());
        }
    });
    let onsubmit = connect.reform(|event: SubmitEvent| {
        event.prevent_default();
        Vec::new()
    });
    html! {
        <form class="connect" {onsubmit}>
            <input ref={input} type="text" name="collector" aria-label="The collector's URL" spellcheck="false"
                autocomplete="off" placeholder="http://127.0.0.1:PORT/#token=…" />
            <button type="submit">{"Connect"}</button>
            if !collectors::shown().is_empty() && store::read(|state| state.status.revision > 0) {
                <button type="button" name="add" onclick={connect.reform(|_| collectors::shown())}>{"Add to this timeline"}</button>
            }
            if let Some(error) = *error {
                <p class="error" role="alert">{error}</p>
            }
        </form>
    }
}

fn connect_to_typed(text: &str, mut beside: Vec<Collector>) -> Result<(), &'static str> {
    const NO_URL: &str =
        "That is not a collector's URL. Paste the one that ringscope live printed.";
    let text = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
    let url = Url::new(&text).map_err(|_| NO_URL)?;
    let socket = socket_url(&url).ok_or(NO_URL)?;
    let token = token_in(&url.hash())
        .ok_or("The URL lacks its token. Paste all of it, with the part from #token= on.")?;
    // The first one's clock is the timeline's, so each keeps its place.
    match beside.iter_mut().find(|other| other.url == socket) {
        Some(known) => known.token = token,
        None => beside.push(Collector::new(socket, token)),
    }
    collectors::show(beside, beginning_in(&url));
    Ok(())
}

fn beginning_in(url: &Url) -> Beginning {
    let is_now = url.search().split(['?', '&']).any(|pair| pair == "from=now");
    if is_now { Beginning::Newest } else { Beginning::Oldest }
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
