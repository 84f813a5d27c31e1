//! The controls of a toolbar, and their handlers.

use web_sys::HtmlInputElement;
use yew::prelude::*;

use super::icon::Icon;

/// A handler that passes to `callback` whatever `pick` makes of an event, if anything.
pub fn when<E, T: 'static>(
    callback: &Callback<T>,
    pick: impl Fn(E) -> Option<T> + 'static,
) -> Callback<E> {
    let callback = callback.clone();
    Callback::from(move |event| pick(event).into_iter().for_each(|value| callback.emit(value)))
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
