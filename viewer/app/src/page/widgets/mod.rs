//! The parts that panels are built from.

mod flame_graph;
mod grip;
mod histogram;
mod icon;
mod modal;
mod table;

pub use flame_graph::{FlameGraph, FlameLook};
pub use grip::Grip;
pub use histogram::histogram;
pub use icon::Icon;
pub use modal::Modal;
pub use table::{Column, Table};
use web_sys::HtmlInputElement;
use yew::prelude::*;

use super::hooks::use_watch;
use super::store;
pub use crate::cell::Cell;
use crate::format;

/// A handler that passes to `callback` whatever `pick` makes of an event, if anything.
pub fn when<E, T: 'static>(
    callback: &Callback<T>,
    pick: impl Fn(E) -> Option<T> + 'static,
) -> Callback<E> {
    let callback = callback.clone();
    Callback::from(move |event| pick(event).into_iter().for_each(|value| callback.emit(value)))
}

/// Stands in for a panel's content, and says what to do next.
pub fn hint(text: &str) -> Html {
    html! { <p class="hint">{text}</p> }
}

/// One of the engine's sentences, with what it puts between backticks as code.
pub fn prose(text: &str) -> Html {
    let part = |(index, part): (usize, &str)| match index % 2 {
        0 => html! { {part} },
        _ => html! { <code>{part}</code> },
    };
    text.split('`').enumerate().map(part).collect()
}

/// Buttons of which one is pressed, for choosing among a few views.
pub fn choice<T: Copy + PartialEq + 'static>(
    label: &str,
    options: &[(T, &str)],
    chosen: T,
    choose: impl Fn(T) + 'static,
) -> Html {
    let choose = Callback::from(choose);
    let button = |&(option, title): &(T, &str)| {
        html! { <button aria-pressed={(chosen == option).to_string()} onclick={choose.reform(move |_| option)}>{title}</button> }
    };
    html! { <div class="choice" role="group" aria-label={label.to_owned()}>{ for options.iter().map(button) }</div> }
}

/// A field for the text that narrows a panel.
pub fn filter_field(label: &str, text: &UseStateHandle<String>) -> Html {
    let setter = text.setter();
    let oninput = move |event: InputEvent| {
        setter.set(event.target_unchecked_into::<HtmlInputElement>().value())
    };
    html! {
        <label class="field">
            { Icon::Search.view() }
            <input type="search" aria-label={label.to_owned()} placeholder={label.to_owned()} spellcheck="false"
                value={(**text).clone()} {oninput} />
        </label>
    }
}

/// Says what part of the recording a panel describes.
#[component]
pub fn ScopeNote() -> Html {
    let (range, tracks) =
        use_watch(|state| (state.timeline.scope().range, state.timeline.scope().tracks.len()));
    let Some(range) = range else {
        return html! { <span class="scope">{"Whole recording"}</span> };
    };
    let tracks =
        if tracks == 0 { "all tracks".into() } else { format::counted(tracks as u64, "track") };
    html! {
        <span class="scope selected">
            {format!("{} on {tracks}", format::duration(range.end - range.start))}
            { Icon::Close.button("Clear the range", |_| store::timeline(|timeline| timeline.select_range(None))) }
        </span>
    }
}
