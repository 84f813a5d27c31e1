//! A dialog. The browser's own traps the focus, and closes on Escape.

use web_sys::HtmlDialogElement;
use yew::prelude::*;

use super::icon::Icon;

#[derive(PartialEq, Properties)]
pub struct Props {
    pub title: AttrValue,
    pub onclose: Callback<()>,
    pub children: Html,
}

#[component]
pub fn Modal(props: &Props) -> Html {
    let node = use_node_ref();
    use_effect_with(node.clone(), |node| {
        _ = node.cast::<HtmlDialogElement>().map(|dialog| dialog.show_modal())
    });
    let close = {
        let node = node.clone();
        move |_: MouseEvent| {
            node.cast::<HtmlDialogElement>().iter().for_each(HtmlDialogElement::close)
        }
    };
    html! {
        <dialog ref={node} closedby="any" aria-label={&props.title} onclose={props.onclose.reform(|_| ())}>
            <h2>{&props.title}</h2>
            { props.children.clone() }
            { Icon::Close.button("Close", close) }
        </dialog>
    }
}
