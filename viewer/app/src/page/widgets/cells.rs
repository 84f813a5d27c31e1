//! How a table's cells look, and how wide its columns are.

use ringscope_analysis::table::{Cell, Column, ColumnType, Table};
use yew::prelude::*;

/// Of a digit, and more than most letters have.
const CHAR_PX: usize = 7;
/// As in `table.css`, with room for the arrow of a sorted column or the gap after a number.
const PADDING_PX: usize = 28;
/// Widths change in steps of this, so that they hold still while a recording grows.
const WIDTH_STEP_PX: usize = 8;
const MIN_NAME_PX: usize = 160;
const MIN_TEXT_PX: usize = 88;
const MAX_TEXT_PX: usize = 224;
const MAX_INDENT: u32 = 12;

/// `role` is ARIA's. A name is indented by `depth`.
pub fn cell_view(column: &Column, cell: &Cell, depth: u32, role: &'static str) -> Html {
    let text = AttrValue::from(column.text(cell));
    let (bar, title) = match (column.column_type, cell) {
        (ColumnType::Share | ColumnType::Bar, Cell::Float(share)) => {
            (Some(format!("--share: {:.1}%", share * 100.0)), None)
        }
        (_, Cell::Text(_)) => (None, Some(text.clone())),
        _ => (None, None),
    };
    let is_zero = *cell == Cell::Integer(0) && column.column_type != ColumnType::Id;
    let class = classes!(
        (!column.column_type.is_text()).then_some("numeric"),
        bar.is_some().then_some("share"),
        is_zero.then_some("zero")
    );
    let is_indented = depth > 0 && column.column_type == ColumnType::Name;
    let indent = is_indented.then(|| format!("text-indent: {}em", depth.min(MAX_INDENT)));
    html! { <div {role} {class} style={bar.or(indent)} {title}>{text}</div> }
}

/// The widths of the filled columns. The name takes what the others leave, or else the texts do.
pub fn grid_style(table: &Table) -> String {
    columns_style(table, table.filled_columns())
}

/// The same for some columns. Where room is short, texts give way before the table scrolls.
pub fn columns_style<'a>(
    table: &Table,
    columns: impl Iterator<Item = (usize, &'a Column)>,
) -> String {
    let has_name = table.columns.iter().any(|column| column.column_type == ColumnType::Name);
    let (mut tracks, mut least_px) = (String::new(), 0);
    for (index, column) in columns {
        let px = width_px(table, index, column);
        let grows =
            column.column_type == if has_name { ColumnType::Name } else { ColumnType::Text };
        let least = if column.column_type == ColumnType::Text { px.min(MIN_TEXT_PX) } else { px };
        tracks += &match (grows, has_name) {
            (true, true) => format!(" minmax({least}px, 1fr)"),
            (true, false) => format!(" minmax({least}px, {px}fr)"),
            (false, _) => format!(" minmax({least}px, {px}px)"),
        };
        least_px += least;
    }
    format!("--columns:{tracks}; min-width: {least_px}px")
}

fn width_px(table: &Table, index: usize, column: &Column) -> usize {
    let cells = || table.rows.iter().map(|row| &row.cells[index]);
    let text_len = |cell: &Cell| if let Cell::Text(text) = cell { text.len() } else { 0 };
    let chars = match column.column_type {
        ColumnType::Name => return MIN_NAME_PX,
        ColumnType::Text => cells().map(text_len).max().unwrap_or(0),
        ColumnType::Duration | ColumnType::Milliseconds => "1.25 ms".len(),
        ColumnType::Share | ColumnType::Bar => "100.0%".len() + 2,
        _ => {
            let filled = || cells().filter(|cell| **cell != Cell::Empty);
            let ends =
                [filled().min_by_key(|it| it.sort_key()), filled().max_by_key(|it| it.sort_key())];
            ends.into_iter().flatten().map(|it| column.text(it).chars().count()).max().unwrap_or(0)
        }
    };
    let px = chars.max(column.title.chars().count()) * CHAR_PX + PADDING_PX;
    px.next_multiple_of(WIDTH_STEP_PX).min(MAX_TEXT_PX)
}
