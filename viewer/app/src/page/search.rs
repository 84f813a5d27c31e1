//! The search box: threads by name, then spans, functions and events in the order of time.

use ringscope_engine::view::{Match, Search, SearchResult};
use ringscope_model::format;
use wasm_bindgen_futures::spawn_local;
use web_sys::HtmlInputElement;
use yew::prelude::*;

use super::widgets::{Icon, when};
use super::{current_engine, store};

pub const INPUT_ID: &str = "search";

#[component]
pub fn SearchBox() -> Html {
    let input = use_node_ref();
    let result = use_state(|| None::<SearchResult>);
    let step = Callback::from({
        let (input, result) = (input.clone(), result.clone());
        move |backwards: bool| {
            let Some(input) =
                input.cast::<HtmlInputElement>().filter(|input| !input.value().trim().is_empty())
            else {
                return;
            };
            let text = input.value();
            let search = Search {
                text: text.clone(),
                from: result.as_ref().and_then(|result| result.found),
                backwards,
            };
            let result = result.clone();
            spawn_local(async move {
                if let Some(answer) =
                    current_engine::ask(&search).await.filter(|_| input.value() == text)
                {
                    answer.found.into_iter().for_each(show);
                    result.set(Some(answer));
                }
            });
        }
    });
    let oninput = {
        let result = result.clone();
        move |event: InputEvent| {
            let text = event.target_unchecked_into::<HtmlInputElement>().value();
            store::timeline(|timeline| timeline.highlight = text.trim().to_lowercase());
            result.set(None);
        }
    };
    let onkeydown = when(&step, {
        let result = result.setter();
        move |event: KeyboardEvent| {
            if event.key() == "Escape" {
                event.target_unchecked_into::<HtmlInputElement>().set_value("");
                store::timeline(|timeline| timeline.highlight.clear());
                result.set(None);
            }
            (event.key() == "Enter").then(|| event.shift_key())
        }
    });
    let position = result.as_ref().map(|result| match (result.found, result.position) {
        (None, _) => "No match".into(),
        (_, Some((index, total))) => {
            format!("{} of {}", format::count(index + 1), format::count(total))
        }
        (_, None) => "Many".into(),
    });
    html! {
        <div class="search field" role="search">
            { Icon::Search.view() }
            <input ref={input} id={INPUT_ID} type="search" aria-label="Search" autocomplete="off" spellcheck="false"
                placeholder="Search threads, spans, events  /" {oninput} {onkeydown} />
            <output>{position}</output>
            { Icon::Up.button("Previous match (Shift+Enter)", step.reform(|_| true)) }
            { Icon::Down.button("Next match (Enter)", step.reform(|_| false)) }
        </div>
    }
}

fn show(found: Match) {
    match found {
        Match::Track(track) => store::timeline(|timeline| timeline.reveal(track)),
        Match::Item(found) => store::update(|state| {
            state.timeline.show_item(found);
            state.panel = Some("details");
        }),
        Match::Event(_, event) => current_engine::ask_then(&event, move |state, found| {
            state.timeline.show_moment(event.time, found);
            state.panel = Some("details");
        }),
    }
}
