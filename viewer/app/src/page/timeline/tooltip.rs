//! What the pointer rests on, in words.

use ringscope_model::format;
use yew::prelude::*;

use crate::page::hooks::use_watch;
use crate::timeline::{Hit, TimelineState};

/// The tooltip turns to the other side of the pointer this close to the canvas's edge.
const FLIP_PX: (f64, f64) = (320.0, 60.0);

#[component]
pub fn Tooltip() -> Html {
    let Some((style, title, detail)) = use_watch(|state| describe(&state.timeline)) else {
        return html! {};
    };
    html! { <div class="tooltip" {style}><b>{title}</b><span>{detail}</span></div> }
}

fn describe(timeline: &TimelineState) -> Option<(String, String, String)> {
    let (title, detail) = match timeline.hovered()? {
        Hit::Slice { range, label, .. } if range.end > range.start => {
            (label.into(), format::duration(range.end - range.start))
        }
        Hit::Slice { label, .. } => (label.into(), String::new()),
        Hit::MergedSlices { merged, label } if merged.count > 1 => (
            label.into(),
            format!("and {} more; zoom in to see them", format::count(u64::from(merged.count) - 1)),
        ),
        Hit::MergedSlices { label, .. } => (label.into(), String::new()),
        Hit::Level { track, level } => {
            let quantity = |value| format::quantity(value, &timeline.unit(track));
            let detail = match level.min < level.max {
                true => format!("from {} to {} here", quantity(level.min), quantity(level.max)),
                false if level.last.abs() >= 1000.0 => format::number(level.last),
                false => String::new(),
            };
            (quantity(level.last), detail)
        }
    };
    let (x, y) = timeline.pointer?;
    let (to_right, to_bottom) = (timeline.viewport.width_px() - x, timeline.height_px() - y);
    let across = if to_right < FLIP_PX.0 {
        format!("right: {}px", to_right + 10.0)
    } else {
        format!("left: {}px", x + 12.0)
    };
    let down = if to_bottom < FLIP_PX.1 {
        format!("bottom: {}px", to_bottom + 10.0)
    } else {
        format!("top: {}px", y + 14.0)
    };
    Some((format!("{across}; {down}"), title, detail))
}
