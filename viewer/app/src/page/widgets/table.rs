//! A table that sorts, copies as CSV, and renders only the rows in view.

use std::cmp::Reverse;

use gloo::events::{EventListener, EventListenerOptions};
use gloo::timers::callback::Timeout;
use gloo::utils::{document, window};
use ringscope_analysis::table::{Column, Row, Table};
use ringscope_model::format;
use wasm_bindgen::JsCast;
use web_sys::{ClipboardEvent, Element, HtmlDocument};
use yew::prelude::*;

use super::cells::{cell_view, grid_style};
use super::controls::when;
use super::text::hint;
use crate::page::shared::Shared;

/// As in `table.css`.
const ROW_HEIGHT_PX: usize = 23;
/// Enough to fill the tallest drawer.
const RENDERED_ROWS: usize = 80;
/// The rendered rows change in steps of this many, and start this far above the view.
const SCROLL_STEP_ROWS: usize = 8;
const COPIED_NOTE_MS: u32 = 1500;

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
    /// The panel's own controls, for the toolbar.
    #[prop_or_default]
    pub children: Html,
}

#[derive(Clone, Copy, PartialEq)]
struct Sort {
    column: usize,
    descending: bool,
}

#[component]
pub fn TableView(props: &Props) -> Html {
    let table = &props.table;
    let is_first_sort = |column: &Column| props.sort_by.as_deref() == Some(&*column.title);
    let first_sort = table.columns.iter().position(is_first_sort);
    let first_sort = first_sort.map(|column| Sort { column, descending: true });
    let sort = use_state_eq(|| first_sort);
    let titles: Vec<_> = table.columns.iter().map(|column| column.title.clone()).collect();
    let order = use_memo((table.clone(), *sort), |(table, sort)| sorted(&table.rows, *sort));
    let grid = use_memo(table.clone(), |table| {
        (table.filled_columns().map(|(index, _)| index).collect::<Vec<_>>(), grid_style(table))
    });
    let (filled, style) = &*grid;
    let scrolled_rows = use_state_eq(|| 0);
    let picked = use_state_eq(|| None);
    let copied = use_state_eq(|| false);
    let scroller = use_node_ref();

    // Other columns make it another table.
    use_effect_with(titles, {
        let (sort, picked) = (sort.setter(), picked.setter());
        move |_| {
            sort.set(first_sort);
            picked.set(None);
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
        let (picked, onpick) = (picked.clone(), props.onpick.clone());
        move |index: usize| {
            picked.set(Some(index));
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
    let copy = {
        let (table, order, copied) = (table.clone(), order.clone(), copied.setter());
        move |_| {
            copy_text(table.csv_lines(order.iter().map(|&index| &table.rows[index])).collect());
            copied.set(true);
            let copied = copied.clone();
            Timeout::new(COPIED_NOTE_MS, move || copied.set(false)).forget();
        }
    };

    let first = (*scrolled_rows).min(order.len().saturating_sub(RENDERED_ROWS));
    let end = (first + RENDERED_ROWS).min(order.len());
    let padding =
        format!("padding: {}px 0 {}px", first * ROW_HEIGHT_PX, (order.len() - end) * ROW_HEIGHT_PX);
    html! {
        <div class="table">
            <div class="toolbar">
                { props.children.clone() }
                <span class="row-count">{format::counted(order.len() as u64, "row")}</span>
                <button class="quiet copy" onclick={copy}>{if *copied { "Copied" } else { "Copy CSV" }}</button>
            </div>
            <div ref={scroller} class="scroller" tabindex="0" role="group" aria-label={&props.label} {onscroll} {onkeydown}>
                <div role="table" aria-label={&props.label} aria-rowcount={(order.len() + 1).to_string()} style={style.clone()}>
                    <div role="row" class="header">
                        { for filled.iter().map(|&column| header(column, &table.columns[column], &sort)) }
                    </div>
                    <div role="rowgroup" class={classes!(props.onpick.is_some().then_some("pickable"))} style={padding}>
                        for (place, &index) in (first..).zip(&order[first..end]) {
                            <div key={place} role="row" aria-rowindex={(place + 2).to_string()}
                                class={classes!((*picked == Some(index)).then_some("picked"))} onclick={pick.reform(move |_| index)}>
                                { for filled.iter().map(|&column| cell_view(&table.columns[column], &table.rows[index].cells[column], "cell")) }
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

fn header(index: usize, column: &Column, sort: &UseStateHandle<Option<Sort>>) -> Html {
    let is_numeric = !column.column_type.is_text();
    let descending = sort.filter(|sort| sort.column == index).map(|sort| sort.descending);
    let (sort, next) = (
        sort.setter(),
        Sort { column: index, descending: descending.map_or(is_numeric, |now| !now) },
    );
    html! {
        <div role="columnheader" class={classes!(is_numeric.then_some("numeric"))}
            aria-sort={descending.map(|descending| if descending { "descending" } else { "ascending" })}>
            <button onclick={move |_| sort.set(Some(next))}>{&column.title}</button>
        </div>
    }
}

fn sorted(rows: &[Row], sort: Option<Sort>) -> Vec<usize> {
    let mut order: Vec<usize> = (0..rows.len()).collect();
    if let Some(Sort { column, descending }) = sort {
        // For one frame after the table is replaced, the column is still the old table's.
        let key = |&index: &usize| rows[index].cells.get(column)?.sort_key();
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

fn copy_text(text: String) {
    if window().is_secure_context() {
        _ = window().navigator().clipboard().write_text(&text);
        return;
    }
    // A page that another host serves over plain HTTP has no clipboard API.
    let _supply = EventListener::new_with_options(
        &document(),
        "copy",
        EventListenerOptions::enable_prevent_default(),
        move |event| {
            event.prevent_default();
            _ = event
                .unchecked_ref::<ClipboardEvent>()
                .clipboard_data()
                .map(|data| data.set_data("text/plain", &text));
        },
    );
    _ = document().unchecked_into::<HtmlDocument>().exec_command("copy");
}
