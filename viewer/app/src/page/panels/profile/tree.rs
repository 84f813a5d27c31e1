//! The profile as a tree whose branches open and close.

use std::collections::HashMap;
use std::rc::Rc;

use ringscope_analysis::profile::CallNode;
use ringscope_analysis::report::ProfileRow;
use ringscope_analysis::table::{Cell, Column, ColumnType};
use ringscope_engine::view::ProfileContent;
use web_sys::HtmlElement;
use yew::prelude::*;

use super::shown::{Shown, pick};
use crate::page::widgets::{Icon, cell_view, grid_style, hint};

/// A branch with this part of the weight is open until the user closes it.
const OPEN_SHARE: f64 = 0.1;
const MAX_ROWS: usize = 1500;
const INDENT_PX: u32 = 12;

struct Row<'a> {
    call: &'a CallNode,
    /// A hash of its path, which stays the same while the weights change.
    id: u64,
    /// `None` without children.
    is_open: Option<bool>,
}

#[component]
pub fn CallTree(shown: &Shown) -> Html {
    let chosen = use_state(Rc::<HashMap<u64, bool>>::default);
    let ProfileContent::Tree(calls) = &shown.profile.content else { return html! {} };
    let set_open = Callback::from({
        let chosen = chosen.clone();
        move |(id, is_open)| {
            let mut changed = HashMap::clone(&chosen);
            changed.insert(id, is_open);
            chosen.set(changed.into());
        }
    });
    let rows = open_rows(shown, calls, &chosen);
    let cells = rows.iter().map(|&Row { call, .. }| ProfileRow {
        is_inlined: call.is_inlined,
        ..shown.row(call.function, call.self_weight, call.total)
    });
    let table = shown.table(cells, false);
    let columns: Vec<_> = table.filled_columns().collect();
    let views = rows.iter().zip(&table.rows).map(|(row, cells)| {
        let cells = columns.iter().map(|&(index, column)| (column, &cells.cells[index]));
        row_view(shown, row, cells, &set_open)
    });
    html! {
        <div class="table call-tree">
            <div class="scroller">
                <div role="treegrid" aria-label="Call tree" style={grid_style(&table)}>
                    <div role="row" class="header">
                        for (_, column) in &columns {
                            <div role="columnheader" class={classes!((!column.column_type.is_text()).then_some("numeric"))}>{&column.title}</div>
                        }
                    </div>
                    <div role="rowgroup" class="pickable">{ for views }</div>
                </div>
                if rows.len() == MAX_ROWS {
                    { hint("There are more rows. Close some branches, search, or focus on a function.") }
                }
            </div>
        </div>
    }
}

/// A search leaves only the paths through what it found, and opens them as far as that.
fn open_rows<'a>(
    shown: &Shown,
    calls: &'a [CallNode],
    chosen: &HashMap<u64, bool>,
) -> Vec<Row<'a>> {
    let leads_to_found = leads_to_found(shown, calls);
    let mut rows = Vec::new();
    // Each open ancestor's id, and whether it is or lies under something found.
    let mut open: Vec<(u64, bool)> = Vec::new();
    for (index, call) in calls.iter().enumerate() {
        open.truncate(call.depth as usize);
        let (parent, is_under_found) = open.last().copied().unwrap_or((0, shown.found.is_none()));
        let is_wanted = is_under_found || shown.is_found(call.function);
        if open.len() < call.depth as usize || !(is_wanted || leads_to_found[index]) {
            continue;
        }
        let id = (parent ^ (u64::from(call.function.0) + 1))
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .rotate_left(29);
        let has_children = calls.get(index + 1).is_some_and(|next| next.depth > call.depth);
        let by_default = leads_to_found[index] || shown.share(call.total) >= OPEN_SHARE;
        let is_open = has_children.then(|| chosen.get(&id).copied().unwrap_or(by_default));
        if is_open == Some(true) {
            open.push((id, is_wanted));
        }
        rows.push(Row { call, id, is_open });
        if rows.len() == MAX_ROWS {
            break;
        }
    }
    rows
}

/// For each node, whether something under it was found.
fn leads_to_found(shown: &Shown, calls: &[CallNode]) -> Vec<bool> {
    let mut leads = vec![false; calls.len()];
    let mut path: Vec<usize> = Vec::new();
    for (index, call) in calls.iter().enumerate() {
        path.truncate(call.depth as usize);
        if shown.is_found(call.function) {
            path.iter().for_each(|&above| leads[above] = true);
        }
        path.push(index);
    }
    leads
}

fn row_view<'a>(
    shown: &Shown,
    row: &Row<'_>,
    cells: impl Iterator<Item = (&'a Column, &'a Cell)>,
    set_open: &Callback<(u64, bool)>,
) -> Html {
    let (&Row { call, id, is_open }, function) = (row, row.call.function);
    let onkeydown = {
        let set_open = set_open.clone();
        move |event: KeyboardEvent| {
            let row = event.target_unchecked_into::<HtmlElement>();
            let next = match &*event.key() {
                "ArrowUp" => row.previous_element_sibling(),
                "ArrowDown" => row.next_element_sibling(),
                key @ ("ArrowLeft" | "ArrowRight") => {
                    return set_open.emit((id, key == "ArrowRight"));
                }
                _ => return,
            };
            event.prevent_default();
            _ = next.map(|next| wasm_bindgen::JsCast::unchecked_into::<HtmlElement>(next).focus());
        }
    };
    let toggle = set_open.reform(move |_: MouseEvent| (id, is_open != Some(true)));
    let class = classes!(
        (shown.picked == Some(function)).then_some("picked"),
        shown.is_found(function).then_some("found")
    );
    let view = |(column, cell): (&Column, &Cell)| match column.column_type {
        ColumnType::Name => html! {
            <div role="gridcell" class="name" title={column.text(cell)}>
                <span class="twisty" style={format!("margin-left: min({}px, 70%)", call.depth * INDENT_PX)} onclick={&toggle}>
                    { for is_open.map(|is_open| if is_open { Icon::Down } else { Icon::Right }.view()) }
                </span>
                {column.text(cell)}
            </div>
        },
        _ => cell_view(column, cell, 0, "gridcell"),
    };
    html! {
        <div key={id} role="row" {class} tabindex="0" aria-level={(call.depth + 1).to_string()}
            aria-expanded={is_open.map(|is_open| is_open.to_string())}
            onfocus={move |_| pick(function)} ondblclick={&toggle} {onkeydown}>
            { for cells.map(view) }
        </div>
    }
}
