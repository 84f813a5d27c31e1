//! The selected item.

use ringscope_engine::view::{Fact, FactValue};
use ringscope_model::format;
use yew::prelude::*;

use super::late::why;
use super::panel::Panel;
use super::totals;
use crate::page::hooks::use_watch;
use crate::page::widgets::{Icon, hint};
use crate::page::{current_engine, store};
use crate::timeline::TimelineState;

pub const PANEL: Panel = Panel {
    id: "details",
    title: "Details",
    offered: |_| true,
    follows_range: false,
    view: || html! { <Details /> },
};

#[component]
fn Details() -> Html {
    let (item, details, zero) =
        use_watch(|state| (state.timeline.item, state.details.clone(), state.status.extent.start));
    let can_explain = use_watch(why::PANEL.offered);
    let Some((item, details)) = item.zip(details) else {
        return hint(
            "Click a slice to see what it is, how long it took and who woke it. Drag across tracks for totals.",
        );
    };
    let select_range = |_| {
        store::update(|state| {
            state.timeline.select_range_of_item();
            state.panel = Some(totals::PANEL.id);
        });
    };
    html! { <>
        <div class="toolbar">
            <h2>{&details.title}</h2>
            <span class="scope">{&details.subtitle}</span>
            <button class="quiet" onclick={move |_| store::timeline(|timeline| timeline.zoom_to(item.range))}>{"Zoom"}</button>
            <button class="quiet" onclick={|_| store::timeline(TimelineState::toggle_mark)}>{"Mark"}</button>
            if !item.range.is_empty() {
                <button class="quiet" onclick={select_range}>{"Select its range"}</button>
            }
            if can_explain && !item.range.is_empty() {
                <button class="quiet" onclick={|_| store::update(|state| state.panel = Some(why::PANEL.id))}>{"Why so long?"}</button>
            }
        </div>
        <div class="sections">
            for (heading, facts) in &details.sections {
                <section><h3>{heading}</h3><dl>{ for facts.iter().map(|fact| fact_view(fact, zero)) }</dl></section>
            }
        </div>
    </> }
}

fn fact_view(Fact { name, value }: &Fact, zero: i64) -> Html {
    let value = match value.clone() {
        FactValue::Text(text) => text.into(),
        FactValue::Time(time) => format::time(time - zero).into(),
        FactValue::Duration(ns) => {
            html! { <span title={format!("{} ns", format::number(ns as f64))}>{format::duration(ns)}</span> }
        }
        FactValue::Quantity(value, unit) => format!("{} {unit}", format::number(value)).into(),
        FactValue::Link(text, found) => {
            html! { <button class="link" onclick={move |_| store::timeline(|timeline| timeline.show_item(found))}>{text}</button> }
        }
        FactValue::Field(text, label) => {
            let field = name.clone();
            html! { <>{text}{ Icon::Plot.button(&format!("Plot {name}"), move |_| current_engine::plot(label, &field)) }</> }
        }
    };
    html! { <><dt>{name}</dt><dd>{value}</dd></> }
}
