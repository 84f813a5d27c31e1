//! Sentences in a panel.

use yew::prelude::*;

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
