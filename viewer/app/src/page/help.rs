//! The list of keys and gestures.

use yew::prelude::*;

use super::keys::{Binding, EVERYWHERE, ON_TRACKS};

const GESTURES: [(&str, &str); 9] = [
    ("Click", "Select an item"),
    ("Double-click", "Zoom to an item"),
    ("Drag", "Select and measure a range"),
    ("Drag on the axis", "The same, on every track"),
    ("Shift+drag", "Pan"),
    ("Ctrl+wheel, pinch", "Zoom at the pointer"),
    ("Shift+wheel, swipe", "Pan"),
    ("Drag a track's name", "Move it"),
    ("Drag a name's lower edge", "Resize it"),
];

#[component]
pub fn Help() -> Html {
    let keys = |bindings: &[Binding]| {
        html! {
            <dl>
                for binding in bindings {
                    <dt>for key in binding.keys { <kbd>{*key}</kbd> }</dt>
                    <dd>{binding.does}</dd>
                }
            </dl>
        }
    };
    html! {
        <div class="help">
            <section><h3>{"Anywhere"}</h3>{keys(EVERYWHERE)}</section>
            <section><h3>{"On the tracks"}</h3>{keys(ON_TRACKS)}</section>
            <section>
                <h3>{"Pointer"}</h3>
                <dl>for (gesture, does) in GESTURES { <dt>{gesture}</dt><dd>{does}</dd> }</dl>
            </section>
        </div>
    }
}
