//! The drawer under the timeline: a row of tabs, the legend, and the chosen panel.

use gloo::utils::{document, window};
use ringscope_model::TrackKind;
use ringscope_model::store::Class;
use wasm_bindgen::JsCast;
use web_sys::HtmlElement;
use yew::prelude::*;

use super::hooks::{use_kept, use_watch};
use super::widgets::{Grip, Icon, when};
use super::{panels, store};
use crate::draw::Palette;

const MIN_HEIGHT_PX: f64 = 90.0;
/// What the drawer leaves to the top bar and the timeline at least.
const RESERVED_PX: f64 = 180.0;
const DEFAULT_SHARE: f64 = 0.38;
const LEGEND: [(Class, &str); 6] = [
    (Class::Running, "Running"),
    (Class::Runnable, "Runnable"),
    (Class::Preempted, "Preempted"),
    (Class::Uninterruptible, "Uninterruptible"),
    (Class::Sleeping, "Sleeping"),
    (Class::Unknown, "Unknown"),
];

#[component]
pub fn Drawer() -> Html {
    let (offered, current) = use_watch(|state| (panels::offered(state), panels::current(state)));
    let window_px =
        || window().inner_height().ok().and_then(|height| height.as_f64()).unwrap_or(0.0);
    let height = use_kept("drawer height", || (DEFAULT_SHARE * window_px()).round());
    let open = use_state_eq(|| true);
    use_effect_with(current, {
        let open = open.clone();
        move |_| open.set(true)
    });

    let onresize = {
        let (height, open) = (height.clone(), open.clone());
        move |px: f64| {
            height.set(px.min(window_px() - RESERVED_PX).max(MIN_HEIGHT_PX));
            open.set(true);
        }
    };
    let choose = Callback::from({
        let open = open.clone();
        move |id: &'static str| {
            store::update(|state| state.panel = Some(id));
            open.set(true);
            if let Some(tab) = document().get_element_by_id(&format!("tab-{id}")) {
                _ = tab.unchecked_into::<HtmlElement>().focus();
            }
        }
    });
    let onkeydown = when(&choose, {
        let offered = offered.clone();
        move |event: KeyboardEvent| {
            let step = [("ArrowLeft", offered.len() - 1), ("ArrowRight", 1)]
                .into_iter()
                .find(|key| key.0 == event.key())?
                .1;
            let index = offered.iter().position(|&panel| panel == current)?;
            Some(offered[(index + step) % offered.len()].id)
        }
    });
    let (icon, label) =
        if *open { (Icon::Down, "Collapse the drawer") } else { (Icon::Up, "Open the drawer") };
    let toggle = {
        let open = open.clone();
        move |_| open.set(!*open)
    };

    html! {
        <section class="drawer" aria-label="Drawer">
            <Grip class="drawer-grip" label="The drawer's height" value={*height} per_px={(0.0, -1.0)} onchange={onresize} />
            <div class="drawer-bar">
                <div class="tabs" role="tablist" {onkeydown}>
                    for panel in offered {
                        <button key={panel.id} id={format!("tab-{}", panel.id)} role="tab"
                            aria-selected={(panel == current).to_string()} tabindex={if panel == current { "0" } else { "-1" }}
                            onclick={choose.reform(|_| panel.id)}>{panel.title}</button>
                    }
                </div>
                <Legend />
                { icon.button(label, toggle) }
            </div>
            if *open {
                <div key={current.id} class={classes!("panel", format!("{}-panel", current.id))} role="tabpanel" tabindex="0"
                    aria-labelledby={format!("tab-{}", current.id)} style={format!("height: {}px", *height)}>
                    { (current.view)() }
                </div>
            }
        </section>
    }
}

#[component]
fn Legend() -> Html {
    let (dark, has_states) =
        use_watch(|state| (state.dark, state.timeline.rows.outline().has(TrackKind::ThreadStates)));
    let palette = Palette::new(dark);
    html! {
        <ul class="legend" aria-label="Thread states">
            for (class, name) in LEGEND.into_iter().filter(|_| has_states) {
                <li><i class={name.to_lowercase()} style={format!("color: {}", palette.state(class).css())} />{name}</li>
            }
        </ul>
    }
}
