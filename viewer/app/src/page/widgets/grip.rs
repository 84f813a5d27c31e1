//! Something that is dragged to change a number: a splitter, a row's edge, a scroll bar's thumb.

use web_sys::Element;
use yew::prelude::*;

use super::controls::when;

const KEY_STEP_PX: f64 = 24.0;

#[derive(PartialEq, Properties)]
pub struct Props {
    pub class: Classes,
    /// With a label it takes the keyboard too. Without, there must be a key that does the same.
    #[prop_or_default]
    pub label: Option<AttrValue>,
    #[prop_or_default]
    pub style: Option<AttrValue>,
    pub value: f64,
    /// What a pixel to the right, and a pixel down, add to the value.
    pub per_px: (f64, f64),
    pub onchange: Callback<f64>,
}

#[component]
pub fn Grip(props: &Props) -> Html {
    let (value, (per_x, per_y)) = (props.value, props.per_px);
    let position = move |event: &PointerEvent| {
        per_x * f64::from(event.client_x()) + per_y * f64::from(event.client_y())
    };
    let offset = use_mut_ref(|| 0.0);
    let onpointerdown = {
        let offset = offset.clone();
        move |event: PointerEvent| {
            event.prevent_default();
            offset.replace(value - position(&event));
            _ = event.target_unchecked_into::<Element>().set_pointer_capture(event.pointer_id());
        }
    };
    let onpointermove = when(&props.onchange, move |event: PointerEvent| {
        let dragging =
            event.target_unchecked_into::<Element>().has_pointer_capture(event.pointer_id());
        dragging.then(|| *offset.borrow() + position(&event))
    });
    let onkeydown = when(&props.onchange, move |event: KeyboardEvent| {
        let steps = [
            ("ArrowLeft", -per_x),
            ("ArrowRight", per_x),
            ("ArrowUp", -per_y),
            ("ArrowDown", per_y),
        ];
        let (_, step) = steps.into_iter().find(|(key, _)| *key == event.key())?;
        event.prevent_default();
        Some(value + step * KEY_STEP_PX)
    });
    let labelled = |value: String| props.label.is_some().then_some(value);
    html! {
        <div class={classes!("grip", props.class.clone())} style={props.style.clone()} aria-label={props.label.clone()}
            role={labelled("separator".into())} tabindex={labelled("0".into())} aria-valuenow={labelled(value.to_string())}
            {onpointerdown} {onpointermove} {onkeydown} />
    }
}
