//! What changed since another recording.

mod baseline;
mod flame;

use flame::DiffFlame;
use ringscope_analysis::diff::{self, Digest, Kind};
use ringscope_engine::view::GetDigest;
use web_sys::HtmlInputElement;
use yew::prelude::*;

use super::panel::Panel;
use crate::page::files;
use crate::page::hooks::{use_kept, use_query, use_watch};
use crate::page::panel_state::Baseline;
use crate::page::shared::Shared;
use crate::page::widgets::{TableView, choice, hint, prose};

pub const PANEL: Panel = Panel {
    id: "compare",
    title: "Compare",
    offered: |_| true,
    follows_range: false,
    view: || html! { <ComparePanel /> },
};

#[derive(Clone, Copy, PartialEq)]
enum View {
    Flame,
    Table(Kind),
}

#[component]
fn ComparePanel() -> Html {
    let baseline = use_watch(|state| state.baseline.clone());
    let note = match baseline.as_deref() {
        Some(Baseline { name, digest: Some(Ok(digest)) }) => {
            return html! { <Comparison name={name.clone()} other={digest.clone()} /> };
        }
        Some(Baseline { name, digest: None }) => format!("Reading {name}…"),
        Some(Baseline { digest: Some(Err(message)), .. }) => message.clone(),
        None => "Choose an earlier run, to see what has changed since: stacks, regions, calls, counters, timers and scheduling delay.".into(),
    };
    html! {
        <>
            <div class="toolbar">{ chooser("Compare with…") }</div>
            <div role="status">{ hint(&note) }</div>
        </>
    }
}

fn chooser(title: &str) -> Html {
    let onchange = |event: Event| {
        baseline::open(files::take_chosen(&event.target_unchecked_into::<HtmlInputElement>()))
    };
    html! {
        <label class="chooser" title="Choose the files of the other run">
            <input class="unseen" type="file" multiple=true {onchange} />
            {title}
        </label>
    }
}

#[derive(PartialEq, Properties)]
struct ComparisonProps {
    name: String,
    other: Shared<Digest>,
}

#[component]
fn Comparison(props: &ComparisonProps) -> Html {
    let chosen = use_kept("comparison", || None);
    let is_swapped = use_kept("swapped", || false);
    let shown_anyway = use_state_eq(|| None);
    let own_name = use_watch(|state| state.status.name.clone());
    let own = use_query(GetDigest);
    let compared =
        use_memo((own.clone(), props.other.clone(), *is_swapped), |(own, other, is_swapped)| {
            let own = own.as_ref()?;
            let (before, after) = if *is_swapped { (own, other) } else { (other, own) };
            Some((diff::compare(before, after), Shared::new(diff::call_tree(before, after))))
        });
    let (Some((report, tree)), Some(own)) = (&*compared, own) else { return html! {} };

    let tables = report.changes.iter().filter(|(_, changes)| !changes.is_empty());
    let tables = tables.map(|(&kind, _)| (Some(View::Table(kind)), kind.title()));
    let options: Vec<_> = (!tree.is_empty())
        .then_some((Some(View::Flame), "Flame graph"))
        .into_iter()
        .chain(tables)
        .collect();
    let view = options
        .iter()
        .find(|(view, _)| *view == *chosen)
        .or(options.first())
        .and_then(|(view, _)| *view);
    let kind = view.map(|view| if let View::Table(kind) = view { kind } else { Kind::Profile });
    let sides = [(props.name.as_str(), &*props.other), (own_name.as_str(), &*own)];
    let obstacles = kind.map(|kind| diff::obstacles(kind, sides)).unwrap_or_default();
    let (other, own) = (chooser(&props.name), html! { <span>{own_name}</span> });
    let (before, after) = if *is_swapped { (own, other) } else { (other, own) };
    let controls = html! {
        <>
            { choice("Compare by", &options, view, move |view| chosen.set(view)) }
            <span class="scope">{"Before"}</span>{before}<span class="scope">{"After"}</span>{after}
            <button class="quiet swap" onclick={move |_| is_swapped.set(!*is_swapped)}>{"Swap"}</button>
        </>
    };
    let this = Some((props.other.clone(), kind));
    if !obstacles.is_empty() && *shown_anyway != this {
        return html! {
            <>
                <div class="toolbar">{controls}</div>
                <div class="obstacles" role="status">
                    <h3>{"These two cannot be compared"}</h3>
                    for obstacle in &obstacles { <p>{prose(obstacle)}</p> }
                    <button onclick={move |_| shown_anyway.set(this.clone())}>{"Show the figures anyway"}</button>
                </div>
            </>
        };
    }
    let controls = html! {
        <>
            {controls}
            if !obstacles.is_empty() {
                <span class="chip warning" title={obstacles.join("\n")}>{"Not comparable"}</span>
            }
        </>
    };
    match view {
        Some(View::Flame) => html! { <DiffFlame tree={tree.clone()}>{controls}</DiffFlame> },
        Some(View::Table(kind)) => {
            let table = Shared::new(diff::changes_table(kind, &report.changes[&kind]));
            html! { <TableView label={format!("Changes in {}", kind.title())} {table}>{controls}</TableView> }
        }
        None => html! {
            <>
                <div class="toolbar">{controls}</div>
                { hint("Neither has regions, calls, counters, timers, delays or samples.") }
            </>
        },
    }
}
