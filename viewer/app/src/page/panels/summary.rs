//! What the recording holds and lacks, and where and how it was made.

use ringscope_analysis::table::{Block, Column, Row, Table};
use ringscope_engine::view::{GetReport, Scope};
use yew::prelude::*;

use super::panel::Panel;
use crate::page::hooks::use_query;

pub const PANEL: Panel = Panel {
    id: "summary",
    title: "Summary",
    offered: |_| true,
    follows_range: false,
    view: || html! { <Summary /> },
};

#[component]
fn Summary() -> Html {
    let answer = use_query(GetReport { name: PANEL.id.into(), scope: Scope::default() });
    let Some(Ok(layout)) = answer.as_deref() else { return html! {} };
    let block = |block: &Block| match block {
        Block::Line(text) => html! { <h2>{text}</h2> },
        Block::Table(table) if !table.rows.is_empty() => section(table),
        _ => html! {},
    };
    html! { <div class="sections">{ for layout.blocks.iter().map(block) }</div> }
}

/// These tables are short, so they stand side by side, and neither sort nor scroll.
fn section(table: &Table) -> Html {
    let columns: Vec<_> = table.filled_columns().collect();
    let class = |column: &Column| classes!((!column.column_type.is_text()).then_some("numeric"));
    let row = |row: &Row| {
        html! {
            <tr>for &(index, column) in &columns { <td class={class(column)}>{column.text(&row.cells[index])}</td> }</tr>
        }
    };
    html! {
        <section class={table.name()}>
            <table class={classes!("plain", table.is_headless.then_some("headless"))}>
                if !table.is_headless {
                    <thead><tr>for (_, column) in &columns { <th class={class(column)}>{&column.title}</th> }</tr></thead>
                }
                <tbody>{ for table.rows.iter().map(row) }</tbody>
            </table>
        </section>
    }
}
