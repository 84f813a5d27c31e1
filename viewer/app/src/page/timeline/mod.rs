//! The timeline on the page: the names of the tracks in Yew, and beside them one canvas.

mod canvas;
mod labels;
mod painter;
mod tooltip;

use ringscope_model::format;
use web_sys::HtmlInputElement;
use yew::prelude::*;

use super::hooks::{use_kept, use_watch};
use super::store;
use super::widgets::{Grip, Icon};
use crate::timeline::{HEADER_HEIGHT_PX, TimelineState};

pub const FILTER_ID: &str = "track-filter";
pub const TRACKS_ID: &str = "tracks";

const LABEL_WIDTH_PX: f64 = 236.0;
const MIN_THUMB_PX: f64 = 28.0;

#[component]
pub fn TimelineView() -> Html {
    let (root, canvas) = (use_node_ref(), use_node_ref());
    use_effect_with((root.clone(), canvas.clone()), |(root, canvas)| {
        let attached =
            root.cast().zip(canvas.cast()).map(|(root, canvas)| canvas::attach(&root, canvas));
        move || drop(attached)
    });
    let label_px = use_kept("label width", || LABEL_WIDTH_PX);
    let resize = label_px.setter();
    html! {
        <section ref={root} class="timeline" aria-label="Timeline"
            style={format!("--label-width: {}px; --header-height: {HEADER_HEIGHT_PX}px", *label_px)}>
            <Corner />
            <div id={TRACKS_ID} class="tracks" tabindex="0" role="application"
                aria-label="Tracks. The arrow keys move between tracks and items; the question mark lists all keys.">
                <labels::Labels />
                <div class="plot"><canvas ref={canvas} /><tooltip::Tooltip /><NoRows /></div>
            </div>
            <Grip class="label-grip" label="The width of the tracks' names" value={*label_px} per_px={(1.0, 0.0)}
                onchange={move |px: f64| resize.set(px.clamp(160.0, 560.0))} />
            <ScrollBar />
        </section>
    }
}

/// The track filter, and what acts on all tracks.
#[component]
fn Corner() -> Html {
    let (filter, hidden) = use_watch(|state| {
        (state.timeline.arrangement().filter.clone(), state.timeline.arrangement().hidden.len())
    });
    let span = use_watch(|state| format::duration(state.timeline.viewport.span_ns() as i64));
    let render = use_force_update();
    let oninput = move |event: InputEvent| {
        let text = event.target_unchecked_into::<HtmlInputElement>().value();
        store::timeline(|timeline| timeline.arrange(|arrangement| arrangement.filter = text));
        render.force_update();
    };
    let unhide =
        |_| store::timeline(|timeline| timeline.arrange(|arrangement| arrangement.hidden.clear()));
    html! {
        <div class="corner">
            <label class="field">
                { Icon::Filter.view() }
                <input id={FILTER_ID} type="search" aria-label="Filter tracks" placeholder="Filter tracks"
                    autocomplete="off" spellcheck="false" value={filter} {oninput} />
            </label>
            <div class="corner-row">
                { Icon::Fold.button("Collapse or open all groups", |_| store::timeline(TimelineState::toggle_all_groups)) }
                if hidden > 0 {
                    <button class="link" onclick={unhide}>{format!("Show {hidden} hidden")}</button>
                }
                <span class="span">{span}{" in view"}</span>
            </div>
        </div>
    }
}

#[component]
fn NoRows() -> Html {
    let advice = use_watch(|state| match &state.timeline.rows {
        rows if !rows.all().is_empty() => None,
        rows if rows.outline().groups.is_empty() && !state.ready => None,
        rows if rows.outline().groups.is_empty() => {
            Some("This recording has no tracks. The Summary says what it holds.")
        }
        _ => Some("No track is left. Clear the filter, or show the hidden ones."),
    });
    advice.map(super::widgets::hint).unwrap_or_default()
}

#[component]
fn ScrollBar() -> Html {
    let (scroll, area, total) = use_watch(|state| {
        (state.timeline.scroll_px(), state.timeline.rows_area_px(), state.timeline.rows.height())
    });
    let thumb = (area * area / total).max(MIN_THUMB_PX);
    let scroll_per_px = (total - area) / (area - thumb).max(1.0);
    let style = format!("top: {}px; height: {thumb}px", HEADER_HEIGHT_PX + scroll / scroll_per_px);
    html! {
        if total > area {
            <Grip class="thumb" {style} value={scroll} per_px={(0.0, scroll_per_px)}
                onchange={|px| store::timeline(|timeline| timeline.scroll_to(px))} />
        }
    }
}
