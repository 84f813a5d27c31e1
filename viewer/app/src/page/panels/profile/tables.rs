//! The profile by function and by line.

use ringscope_analysis::profile::{FunctionWeight, Neighbours};
use ringscope_analysis::report::ProfileRow;
use ringscope_engine::view::{HotLine, MAX_PROFILE_ROWS};
use ringscope_model::{FunctionId, format};
use yew::prelude::*;

use super::shown::{Shown, change, pick};
use crate::page::shared::Shared;
use crate::page::widgets::{Rest, TableView};

const NOT_FOUND: &str = "No function or module here has that in its name.";
/// Of callers, and of callees.
const MAX_NEIGHBOURS: usize = 200;

pub fn functions(shown: &Shown, rows: &[FunctionWeight], beside: &Neighbours) -> Html {
    let rows =
        rows.iter().map(|row| (row.function, shown.row(row.function, row.self_weight, row.total)));
    html! {
        <div class="functions">
            { table(shown, rows, false) }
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
    let rows = lines.iter().map(|hot| {
        let row = shown.row(hot.function, hot.self_weight, hot.total);
        (hot.function, ProfileRow { line: Some((&hot.file, hot.line)), ..row })
    });
    table(shown, rows, true)
}

fn table<'a>(
    shown: &Shown,
    rows: impl ExactSizeIterator<Item = (FunctionId, ProfileRow<'a>)>,
    is_by_line: bool,
) -> Html {
    let rest = (rows.len() >= MAX_PROFILE_ROWS).then_some(Rest::TooMany);
    let rows = rows.filter(|(function, _)| shown.found.is_none() || shown.is_found(*function));
    let (functions, rows): (Vec<_>, Vec<_>) = rows.unzip();
    let lines: Vec<_> =
        rows.iter().map(|row| row.line.map(|(file, line)| (file.to_owned(), line))).collect();
    let table = Shared::new(shown.table(rows.into_iter(), is_by_line));
    let label = if is_by_line { "Hot lines" } else { "Functions" };
    let empty = shown.found.is_some().then_some(NOT_FOUND);
    let onpick = Callback::from(move |index: usize| {
        change(|it| (it.picked, it.picked_line) = (Some(functions[index]), lines[index].clone()))
    });
    html! { <TableView {label} {table} {rest} sort_by="Self" {onpick} {empty} /> }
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
            if rows.len() > MAX_NEIGHBOURS {
                <p>{format!("and {} more", format::count((rows.len() - MAX_NEIGHBOURS) as u64))}</p>
            }
            if rows.is_empty() { <p>{"None"}</p> }
        </section>
    }
}
