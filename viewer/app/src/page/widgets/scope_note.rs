//! Says what part of the recording a panel describes.

use ringscope_model::format;
use yew::prelude::*;

use super::icon::Icon;
use crate::page::hooks::use_watch;
use crate::page::store;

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
