//! The profile by function and by line.

use ringscope_analysis::profile::{FunctionWeight, Neighbours};
use ringscope_engine::view::HotLine;
use ringscope_model::FunctionId;
use yew::prelude::*;

use super::shown::{Shown, pick};
use crate::page::shared::Shared;
use crate::page::widgets::{Cell, Column, Table};
use ringscope_model::format;

const NOT_FOUND: &str = "No function or module here has that in its name.";
/// Of callers, and of callees.
const MAX_NEIGHBOURS: usize = 200;

pub fn functions(shown: &Shown, rows: &[FunctionWeight], beside: &Neighbours) -> Html {
    let rows = rows.iter().map(|row| (row.function, row.self_weight, row.total, None));
    html! {
        <div class="functions">
            { table(shown, "Functions", None, rows, NOT_FOUND) }
            if shown.picked.is_some() {
                <aside>
                    { neighbours(shown, "Callers", &beside.callers) }
                    { neighbours(shown, "Callees", &beside.callees) }
                </aside>
            }
        </div>
    }
}

pub fn lines(shown: &Shown, lines: &[HotLine]) -> Html {
    let place = |line: &HotLine| match line.file.rsplit_once('/') {
        Some((dir, file)) => format!("{file}:{} in {dir}", line.line),
        None => format!("{}:{}", line.file, line.line),
    };
    let rows =
        lines.iter().map(|line| (line.function, line.self_weight, line.total, Some(place(line))));
    let empty = if lines.is_empty() {
        "No source lines are known. Build the program with -g."
    } else {
        NOT_FOUND
    };
    table(shown, "Hot lines", Some(Column::text("Line")), rows, empty)
}

/// A row is a function, its own and its total weight, and the text for `column`.
fn table(
    shown: &Shown,
    label: &'static str,
    column: Option<Column>,
    rows: impl Iterator<Item = (FunctionId, u64, u64, Option<String>)>,
    empty: &'static str,
) -> Html {
    let mut columns = vec![
        Column::number("Self %"),
        Column::number("Self"),
        Column::number("Total %"),
        Column::number("Total"),
        Column::text("Function"),
    ];
    columns.extend(column.into_iter().chain([Column::text("Module").width(180)]));
    let rows = rows.filter(|row| shown.found.is_none() || shown.is_found(row.0));
    let (functions, rows): (Vec<FunctionId>, Vec<Vec<Cell>>) = rows
        .map(|(function, own, total, text)| {
            let weights =
                [own, total].map(|weight| [Cell::Share(shown.share(weight)), shown.amount(weight)]);
            let texts =
                [Some(shown.name(function).into()), text, Some(shown.module(function).into())];
            let texts = texts.into_iter().flatten().map(Cell::Text);
            (function, weights.into_iter().flatten().chain(texts).collect())
        })
        .unzip();
    let onpick = Callback::from(move |index: usize| pick(functions[index]));
    html! { <Table {label} {columns} rows={Shared::new(rows)} sort_by={Some(0)} {onpick} {empty} /> }
}

fn neighbours(shown: &Shown, title: &'static str, rows: &[(FunctionId, u64)]) -> Html {
    let row = |&(function, weight): &(FunctionId, u64)| {
        html! {
            <li>
                <span>{format::percent(shown.share(weight))}</span>
                <button class="link" title={shown.name(function).to_owned()} onclick={move |_| pick(function)}>{shown.name(function)}</button>
            </li>
        }
    };
    html! {
        <section aria-label={title}>
            <h3>{title}</h3>
            <ul>{ for rows.iter().take(MAX_NEIGHBOURS).map(row) }</ul>
            if rows.is_empty() { <p>{"None"}</p> }
        </section>
    }
}
