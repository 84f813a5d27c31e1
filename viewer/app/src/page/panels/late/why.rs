//! Where the time of the selected slice or range went.

use ringscope_engine::view::GetExplanation;
use yew::prelude::*;

use super::explanation::explanation;
use super::focus::{has_states, show_on_timeline, thread_choice, use_focus};
use crate::draw::Palette;
use crate::page::hooks::{use_query, use_watch};
use crate::page::panels::panel::Panel;
use crate::page::widgets::{ScopeNote, hint};

pub const PANEL: Panel = Panel {
    id: "why",
    title: "Why",
    offered: has_states,
    follows_range: true,
    view: || html! { <Why /> },
};

#[component]
fn Why() -> Html {
    let dark = use_watch(|state| state.dark);
    let (focus, chosen) = use_focus();
    let has_range = focus.scope.range.is_some();
    let Some(answer) = use_query(GetExplanation(focus)) else { return html! {} };
    let Some(about) = &*answer else {
        return hint(
            "Click a slice of a thread, or drag across its track, to see where that time went.",
        );
    };
    let (thread, start_ns, duration_ns) =
        (about.thread, about.answer.start_ns, about.answer.duration_ns);
    html! { <>
        <div class="toolbar">
            { thread_choice(about, chosen) }
            <button class="quiet" onclick={move |_| show_on_timeline(thread, start_ns, duration_ns)}>{"Draw the critical path"}</button>
            if has_range { <ScopeNote /> }
        </div>
        { explanation(&about.answer, &Palette::new(dark)) }
    </> }
}
