//! The traced functions, and the callers and callees of one of them.

use ringscope_analysis::report::{CallEdge, FunctionCalls, calls_table};
use ringscope_engine::view::{Calls, Found, GetCalls};
use ringscope_model::{LabelKind, format};
use yew::prelude::*;

use super::panel::Panel;
use crate::page::hooks::{use_kept, use_query, use_scope};
use crate::page::shared::Shared;
use crate::page::store;
use crate::page::widgets::{ScopeNote, TableView, filter_field};

pub const PANEL: Panel = Panel {
    id: "calls",
    title: "Calls",
    offered: |state| state.timeline.rows.outline().label_kinds.contains(&LabelKind::Function),
    follows_range: true,
    view: || html! { <CallsPanel /> },
};

/// Of the callers, and of the callees.
const MAX_LISTED: usize = 100;

/// A function's name and module, which stay the same while the rows change.
type Key = (String, String);

#[component]
fn CallsPanel() -> Html {
    let text = use_kept("calls filter", String::new);
    let chosen = use_kept("call", || None::<Key>);
    let scope = use_scope();
    let calls = use_query(GetCalls { scope });
    let Some(calls) = calls else { return html! {} };

    let (functions, empty) = match &*calls {
        Calls::Functions(functions) => (
            &functions[..],
            "No such call begins here. Clear the filter, or the range with Escape.".to_owned(),
        ),
        Calls::TooMany(count) => (
            &[][..],
            format!(
                "{} calls are too many to sum here. Drag across a shorter range.",
                format::count(*count)
            ),
        ),
    };
    let wanted = text.to_lowercase();
    let all = functions.iter().map(|(function, _)| function);
    let shown: Vec<_> = all.filter(|it| it.name.to_lowercase().contains(&wanted)).collect();
    let table = Shared::new(calls_table(shown.iter().copied()));
    let choose = Callback::from({
        let chosen = chosen.setter();
        move |key: Key| chosen.set(Some(key))
    });
    let keys: Vec<Key> = shown.iter().map(|it| (it.name.clone(), it.module.clone())).collect();
    let key = chosen.as_ref().or(keys.first());
    let current = functions
        .iter()
        .find(|(it, _)| key.is_some_and(|key| (&it.name, &it.module) == (&key.0, &key.1)));
    let beside =
        current.map(|(function, slowest)| neighbours(function, *slowest, functions, &choose));
    html! {
        <div class="calls">
            <TableView label="Traced functions" {table} sort_by="Total" {empty}
                onpick={choose.reform(move |index: usize| keys[index].clone())}>
                { filter_field("Filter functions", &text) }
                <ScopeNote />
            </TableView>
            { beside.unwrap_or_default() }
        </div>
    }
}

fn neighbours(
    function: &FunctionCalls,
    slowest: Option<Found>,
    all: &[(FunctionCalls, Option<Found>)],
    choose: &Callback<Key>,
) -> Html {
    let edge_row = |edge: &CallEdge| {
        let key = (edge.name.clone(), edge.module.clone());
        let is_traced = all.iter().any(|(it, _)| it.name == edge.name && it.module == edge.module);
        html! {
            <li>
                if is_traced {
                    <button title={edge.name.clone()} onclick={choose.reform(move |_| key.clone())}>{&edge.name}</button>
                } else {
                    <span title={format!("{} was not traced", edge.name)}>{&edge.name}</span>
                }
                <span>{format::counted(edge.calls, "call")}</span>
                <span>{edge.total_ns.filter(|&ns| ns > 0).map(format::duration).unwrap_or_default()}</span>
            </li>
        }
    };
    let list = |title: &str, edges: &[CallEdge]| {
        html! {
            if !edges.is_empty() {
                <section>
                    <h3>{title}</h3>
                    <ul>{ for edges.iter().take(MAX_LISTED).map(edge_row) }</ul>
                    if edges.len() > MAX_LISTED {
                        <p>{format!("and {} more", edges.len() - MAX_LISTED)}</p>
                    }
                </section>
            }
        }
    };
    html! {
        <aside aria-label="Callers and callees">
            <div class="toolbar">
                <h2 title={function.name.clone()}>{&function.name}</h2>
                if let Some(found) = slowest {
                    <button onclick={move |_| store::timeline(|timeline| timeline.study_item(found))}>{"Show slowest call"}</button>
                }
            </div>
            <div class="sections">
                { list("Called by", &function.callers) }
                { list("Calls", &function.callees) }
            </div>
        </aside>
    }
}
