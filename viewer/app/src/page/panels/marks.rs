//! The user's marks, with their notes and the time between them.

use ringscope_model::format;
use web_sys::HtmlInputElement;
use yew::prelude::*;

use super::panel::Panel;
use crate::page::hooks::use_watch;
use crate::page::store;
use crate::page::widgets::Icon;
use crate::timeline::Mark;

pub const PANEL: Panel = Panel {
    id: "marks",
    title: "Marks",
    offered: |state| !state.timeline.marks.is_empty(),
    follows_range: false,
    view: || html! { <Marks /> },
};

#[component]
fn Marks() -> Html {
    let (marks, zero) =
        use_watch(|state| (state.timeline.marks.clone(), state.status.extent.start));
    let render = use_force_update();
    let row = |(index, mark): (usize, &Mark)| {
        let (range, render) = (mark.range, render.clone());
        let oninput = move |event: InputEvent| {
            let note = event.target_unchecked_into::<HtmlInputElement>().value();
            store::timeline(|timeline| timeline.marks.get_mut(index).map(|mark| mark.note = note));
            render.force_update();
        };
        let show = move |_| store::timeline(|timeline| timeline.zoom_to(range));
        let remove =
            move |_| store::timeline(|timeline| timeline.marks.retain(|mark| mark.range != range));
        let since_previous =
            index.checked_sub(1).map(|previous| range.start - marks[previous].range.start);
        html! {
            <tr>
                <td><button class="link" onclick={show}>{format::time(range.start - zero)}</button></td>
                <td>{(!range.is_empty()).then(|| format::duration(range.len_ns()))}</td>
                <td>{since_previous.map(format::duration)}</td>
                <td><input type="text" aria-label="Note" placeholder="Add a note" value={mark.note.clone()} {oninput} /></td>
                <td>{ Icon::Close.button("Remove the mark", remove) }</td>
            </tr>
        }
    };
    html! {
        <table class="plain">
            <thead><tr><th>{"Time"}</th><th>{"Duration"}</th><th>{"After the previous"}</th><th colspan="2">{"Note"}</th></tr></thead>
            <tbody>{ for marks.iter().enumerate().map(row) }</tbody>
        </table>
    }
}
