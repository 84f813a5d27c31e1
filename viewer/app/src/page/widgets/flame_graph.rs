//! A flame graph that hangs from its root. Its caller names and colours the boxes.

use web_sys::Element;
use yew::prelude::*;

use crate::flame::{self, FlameBox, FlameNode};
use crate::page::shared::Shared;

/// As in `profile.css`.
const ROW_HEIGHT_PX: u32 = 18;
/// Parts of the width: about two pixels, and about three letters.
const MIN_BOX_WIDTH: f64 = 0.0015;
const MIN_LABEL_WIDTH: f64 = 0.012;
/// More would make a drag stutter. The narrowest go first.
const MAX_BOXES: usize = 2500;

/// How one node is shown.
pub struct FlameLook {
    pub name: AttrValue,
    /// What follows the name in the tooltip.
    pub detail: String,
    /// Any CSS colour on which the page's text can be read.
    pub color: AttrValue,
    /// `found` and `picked` stand out.
    pub class: Classes,
}

#[derive(PartialEq, Properties)]
pub struct Props {
    pub nodes: Shared<Vec<FlameNode>>,
    /// These two take an index into `nodes`.
    pub look: Callback<usize, FlameLook>,
    #[prop_or_default]
    pub onpick: Callback<usize>,
    /// The label of the box above the roots, which zooms out.
    pub whole: AttrValue,
}

#[component]
pub fn FlameGraph(props: &Props) -> Html {
    let zoom = use_state_eq(Vec::<u32>::new);
    let mut boxes = flame::lay_out(&props.nodes, &zoom, MIN_BOX_WIDTH);
    if boxes.len() > MAX_BOXES {
        boxes.sort_by(|a, b| b.width.total_cmp(&a.width));
        boxes.truncate(MAX_BOXES);
        boxes.sort_by_key(|placed| placed.index);
    }
    let rows = boxes.iter().map(|placed| props.nodes[placed.index].depth + 2).max().unwrap_or(1);
    let onclick = {
        let (nodes, zoom, onpick) = (props.nodes.clone(), zoom.setter(), props.onpick.clone());
        move |event: MouseEvent| {
            let index = event.target_unchecked_into::<Element>().get_attribute("data-index");
            if let Some(index) = index.and_then(|index| index.parse().ok()) {
                zoom.set(flame::path_to(&nodes, index));
                onpick.emit(index);
            }
        }
    };
    let zoom_out = {
        let zoom = zoom.setter();
        move |_| zoom.set(Vec::new())
    };
    html! {
        <div class="flame-scroller">
            <div class="flame" role="group" aria-label="Flame graph" style={format!("height: {}px", rows * ROW_HEIGHT_PX)} {onclick}>
                <button class="whole" onclick={zoom_out}>
                    {&props.whole}{if zoom.is_empty() { "" } else { " · click to zoom out" }}
                </button>
                { for boxes.iter().map(|placed| box_view(props, placed)) }
            </div>
        </div>
    }
}

fn box_view(props: &Props, placed: &FlameBox) -> Html {
    let look = props.look.emit(placed.index);
    let style = format!(
        "left: {:.3}%; width: {:.3}%; top: {}px; --color: {}",
        placed.left * 100.0,
        placed.width * 100.0,
        (props.nodes[placed.index].depth + 1) * ROW_HEIGHT_PX,
        look.color
    );
    let has_label = placed.width >= MIN_LABEL_WIDTH;
    html! {
        <button class={classes!(look.class, placed.is_above_zoom.then_some("above"))} {style}
            data-index={placed.index.to_string()} tabindex={(!has_label).then_some("-1")}
            title={format!("{}\n{}", look.name, look.detail)}>
            {if has_label { look.name } else { AttrValue::Static("") }}
        </button>
    }
}
