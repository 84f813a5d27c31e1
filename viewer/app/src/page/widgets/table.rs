//! A table that sorts, copies as CSV, and renders only the rows in view.

use std::cmp::Reverse;

use ringscope_analysis::table::{Cell, Column, ColumnType, Row, Table};
use ringscope_model::format;
use web_sys::Element;
use yew::prelude::*;

use super::cells::{cell_view, columns_style};
use super::clipboard::use_clipboard;
use super::controls::when;
use super::text::hint;
use crate::page::hooks::use_kept;
use crate::page::shared::Shared;

/// As in `table.css`.
const ROW_HEIGHT_PX: usize = 23;
/// Enough to fill the tallest drawer.
const RENDERED_ROWS: usize = 80;
/// The rendered rows change in steps of this many, and start this far above the view.
const SCROLL_STEP_ROWS: usize = 8;

#[derive(PartialEq, Properties)]
pub struct Props {
    /// What a screen reader calls the table.
    pub label: AttrValue,
    pub table: Shared<Table>,
    /// The title of the column by which it is sorted, largest first, until the user picks another.
    #[prop_or_default]
    pub sort_by: Option<AttrValue>,
    /// Told the index of a row that is clicked, or reached with the arrow keys.
    #[prop_or_default]
    pub onpick: Option<Callback<usize>>,
    /// Shown when there are no rows, in place of the table's own words.
    #[prop_or_default]
    pub empty: Option<AttrValue>,
    /// The titles of columns for which there is room only in a copy.
    #[prop_or_default]
    pub unshown: &'static [&'static str],
    /// Set if the table has only its first rows. It is sorted and copied only once it has all.
    #[prop_or_default]
    pub rest: Option<Rest>,
    /// The panel's own controls, for the toolbar.
    #[prop_or_default]
    pub children: Html,
}

#[derive(Clone, PartialEq)]
pub enum Rest {
    OnRequest(Callback<()>),
    TooMany,
}

#[derive(Clone, Copy, PartialEq)]
struct Sort {
    column: usize,
    descending: bool,
}

/// A column's title, and whether the largest come first.
type ChosenSort = Option<(String, bool)>;

/// Where a picked row was, and its cells, by which it is known when the rows change.
type Picked = (usize, Vec<Cell>);

#[component]
pub fn TableView(props: &Props) -> Html {
    let (table, is_cut) = (&props.table, props.rest.is_some());
    let chosen_sort = use_kept(&format!("order of {}", props.label), || ChosenSort::None);
    let sort_by = |title: &str, descending| {
        Some(Sort { column: table.columns.iter().position(|it| it.title == title)?, descending })
    };
    let wanted_sort =
        chosen_sort.as_ref().and_then(|(title, descending)| sort_by(title, *descending));
    let sort = wanted_sort.or_else(|| sort_by(props.sort_by.as_deref()?, true)).filter(|_| !is_cut);
    let order = use_memo((table.clone(), sort), |(table, sort)| sorted(&table.rows, *sort));
    let grid = use_memo(table.clone(), |table| {
        let shown: Vec<_> =
            table.filled_columns().filter(|(_, it)| !props.unshown.contains(&&*it.title)).collect();
        (
            shown.iter().map(|&(index, _)| index).collect::<Vec<_>>(),
            columns_style(table, shown.into_iter()),
        )
    });
    let (filled, style) = &*grid;
    let scrolled_rows = use_state_eq(|| 0);
    let picked_row = use_kept(&format!("row of {}", props.label), || None::<Picked>);
    let picked =
        use_memo((table.clone(), (*picked_row).clone()), |(table, row)| find(table, row.as_ref()?));
    let scroller = use_node_ref();

    let (copy_note, copy) = use_clipboard();
    let wants_copy = use_state_eq(|| false);
    use_effect({
        let (table, order, rest, wants_copy) =
            (table.clone(), order.clone(), props.rest.clone(), wants_copy.clone());
        move || match rest {
            Some(Rest::OnRequest(fetch)) if *wants_copy || wanted_sort.is_some() => fetch.emit(()),
            None if *wants_copy => {
                copy.emit(table.csv_lines(order.iter().map(|&index| &table.rows[index])).collect());
                wants_copy.set(false);
            }
            _ => wants_copy.set(false),
        }
    });

    let onscroll = {
        let scrolled_rows = scrolled_rows.clone();
        move |event: Event| {
            let row = event.target_unchecked_into::<Element>().scroll_top().max(0) as usize
                / ROW_HEIGHT_PX;
            scrolled_rows.set((row / SCROLL_STEP_ROWS).saturating_sub(1) * SCROLL_STEP_ROWS);
        }
    };
    let pick = Callback::from({
        let (table, picked, onpick) = (table.clone(), picked_row.setter(), props.onpick.clone());
        move |index: usize| {
            picked.set(Some((index, table.rows[index].cells.clone())));
            onpick.iter().for_each(|onpick| onpick.emit(index));
        }
    });
    let onkeydown = when(&pick, {
        let (order, picked, scroller) = (order.clone(), *picked, scroller.clone());
        move |event: KeyboardEvent| {
            let (_, step) = [("ArrowUp", -1), ("ArrowDown", 1)]
                .into_iter()
                .find(|(key, _)| *key == event.key())?;
            event.prevent_default();
            let place = order.iter().position(|&index| Some(index) == picked);
            let place = place.map_or(0, |place| place.saturating_add_signed(step));
            scroll_into_view(&scroller.cast()?, place);
            order.get(place).copied()
        }
    });
    let rows = format::counted(order.len() as u64, "row");
    let is_too_long = props.rest == Some(Rest::TooMany);
    let row_count = match &props.rest {
        None => rows,
        Some(Rest::TooMany) => format!("First {rows}; narrow it to sort or copy"),
        Some(_) if *wants_copy || wanted_sort.is_some() => format!("First {rows}; reading all…"),
        Some(_) => format!("First {rows}"),
    };

    // Another order takes a tree apart.
    let depth = |index: usize| if sort.is_none() { table.rows[index].depth } else { 0 };
    let first = (*scrolled_rows).min(order.len().saturating_sub(RENDERED_ROWS));
    let end = (first + RENDERED_ROWS).min(order.len());
    let padding =
        format!("padding: {}px 0 {}px", first * ROW_HEIGHT_PX, (order.len() - end) * ROW_HEIGHT_PX);
    html! {
        <div class="table">
            <div class="toolbar">
                { props.children.clone() }
                <span class="row-count">{row_count}</span>
                <button class="quiet copy" disabled={is_too_long} onclick={move |_| wants_copy.set(true)}>{copy_note.unwrap_or("Copy CSV")}</button>
            </div>
            <div ref={scroller} class="scroller" tabindex="0" role="group" aria-label={&props.label} {onscroll} {onkeydown}>
                <div role="table" aria-label={&props.label} aria-rowcount={(order.len() + 1).to_string()} style={style.clone()}>
                    <div role="row" class="header">
                        { for filled.iter().map(|&column| header(column, &table.columns[column], sort, chosen_sort.setter())) }
                    </div>
                    <div role="rowgroup" class={classes!(props.onpick.is_some().then_some("pickable"))} style={padding}>
                        for (place, &index) in (first..).zip(&order[first..end]) {
                            <div key={place} role="row" aria-rowindex={(place + 2).to_string()}
                                class={classes!((*picked == Some(index)).then_some("picked"))} onclick={pick.reform(move |_| index)}>
                                { for filled.iter().map(|&column| cell_view(&table.columns[column], &table.rows[index].cells[column], depth(index), "cell")) }
                            </div>
                        }
                    </div>
                </div>
                if order.is_empty() {
                    { hint(props.empty.as_deref().unwrap_or(&table.when_empty)) }
                }
            </div>
        </div>
    }
}

/// Measures change as a recording grows. A row's ids do not, nor the first of its texts or times.
fn find(table: &Table, (old_index, cells): &Picked) -> Option<usize> {
    let of_type = |is_wanted: fn(ColumnType) -> bool| {
        (0..table.columns.len()).filter(move |&index| is_wanted(table.columns[index].column_type))
    };
    let names: Vec<_> = of_type(|it| it.is_text() || it == ColumnType::Time).collect();
    let fixed: Vec<_> = of_type(|it| matches!(it, ColumnType::Id | ColumnType::Name))
        .chain(names.first().copied())
        .collect();
    let alike = |row: &Row, columns: &[usize]| {
        columns.iter().filter(|&&it| cells.get(it) == row.cells.get(it)).count()
    };
    let rows = table.rows.iter().enumerate().filter(|(_, row)| alike(row, &fixed) == fixed.len());
    rows.max_by_key(|&(index, row)| (alike(row, &names), index == *old_index))
        .map(|(index, _)| index)
}

fn header(
    index: usize,
    column: &Column,
    sort: Option<Sort>,
    choose: UseStateSetter<ChosenSort>,
) -> Html {
    let is_numeric = !column.column_type.is_text();
    let descending = sort.filter(|sort| sort.column == index).map(|sort| sort.descending);
    let next = (column.title.clone(), descending.map_or(is_numeric, |now| !now));
    html! {
        <div role="columnheader" class={classes!(is_numeric.then_some("numeric"))}
            aria-sort={descending.map(|descending| if descending { "descending" } else { "ascending" })}>
            <button onclick={move |_| choose.set(Some(next.clone()))}>{&column.title}</button>
        </div>
    }
}

fn sorted(rows: &[Row], sort: Option<Sort>) -> Vec<usize> {
    let mut order: Vec<usize> = (0..rows.len()).collect();
    if let Some(Sort { column, descending }) = sort {
        let key = |&index: &usize| rows[index].cells[column].sort_key();
        match descending {
            true => order.sort_by_cached_key(|index| Reverse(key(index))),
            false => order.sort_by_cached_key(key),
        }
    }
    order
}

fn scroll_into_view(scroller: &Element, place: usize) {
    // The header takes the room of one row.
    let (top, bottom) = ((place * ROW_HEIGHT_PX) as i32, ((place + 2) * ROW_HEIGHT_PX) as i32);
    scroller.set_scroll_top(scroller.scroll_top().max(bottom - scroller.client_height()).min(top));
}
