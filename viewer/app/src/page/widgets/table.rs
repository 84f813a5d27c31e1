//! A table that sorts, copies as CSV, and renders only the rows in view.

use std::cmp::Reverse;

use gloo::events::{EventListener, EventListenerOptions};
use gloo::timers::callback::Timeout;
use gloo::utils::{document, window};
use wasm_bindgen::JsCast;
use web_sys::{ClipboardEvent, Element, HtmlDocument};
use yew::prelude::*;

use super::controls::when;
use super::text::hint;
use crate::cell::{self, Cell};
use crate::page::shared::Shared;
use ringscope_model::format;

/// As in `table.css`.
const ROW_HEIGHT_PX: usize = 23;
/// Enough to fill the tallest drawer.
const RENDERED_ROWS: usize = 80;
/// The rendered rows change in steps of this many, and start this far above the view.
const SCROLL_STEP_ROWS: usize = 8;
const COPIED_NOTE_MS: u32 = 1500;

#[derive(Clone, PartialEq)]
pub struct Column {
    title: AttrValue,
    numeric: bool,
    width_px: Option<u32>,
}

#[derive(PartialEq, Properties)]
pub struct Props {
    /// What a screen reader calls the table.
    pub label: AttrValue,
    pub columns: Vec<Column>,
    pub rows: Shared<Vec<Vec<Cell>>>,
    /// The column by which it is sorted, largest first, until the user picks another.
    #[prop_or_default]
    pub sort_by: Option<usize>,
    /// Told the index in `rows` of a row that is clicked, or reached with the arrow keys.
    #[prop_or_default]
    pub onpick: Option<Callback<usize>>,
    /// Shown when there are no rows.
    #[prop_or(AttrValue::Static("Nothing here. Select another range, or clear it with Escape."))]
    pub empty: AttrValue,
    /// The panel's own controls, for the toolbar.
    #[prop_or_default]
    pub children: Html,
}

#[derive(Clone, Copy, PartialEq)]
struct Sort {
    column: usize,
    descending: bool,
}

impl Column {
    /// Shares the width that the other columns leave.
    pub fn text(title: impl Into<AttrValue>) -> Self {
        Self { title: title.into(), numeric: false, width_px: None }
    }

    pub fn number(title: impl Into<AttrValue>) -> Self {
        Self { title: title.into(), numeric: true, width_px: Some(96) }
    }

    pub fn width(self, px: u32) -> Self {
        Self { width_px: Some(px), ..self }
    }
}

#[component]
pub fn Table(props: &Props) -> Html {
    let first_sort = props.sort_by.map(|column| Sort { column, descending: true });
    let sort = use_state_eq(|| first_sort);
    let titles: Vec<_> = props.columns.iter().map(|column| column.title.clone()).collect();
    let order = use_memo((props.rows.clone(), *sort), |(rows, sort)| sorted(rows, *sort));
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
        let (rows, columns, order, copied) =
            (props.rows.clone(), props.columns.clone(), order.clone(), copied.setter());
        move |_| {
            let titles: Vec<_> = columns.iter().map(|column| &*column.title).collect();
            copy_text(cell::csv(
                &titles,
                &order.iter().map(|&index| &rows[index][..]).collect::<Vec<_>>(),
            ));
            copied.set(true);
            let copied = copied.clone();
            Timeout::new(COPIED_NOTE_MS, move || copied.set(false)).forget();
        }
    };

    let first = (*scrolled_rows).min(order.len().saturating_sub(RENDERED_ROWS));
    let end = (first + RENDERED_ROWS).min(order.len());
    let padding =
        format!("padding: {}px 0 {}px", first * ROW_HEIGHT_PX, (order.len() - end) * ROW_HEIGHT_PX);
    let widths = props
        .columns
        .iter()
        .map(|column| column.width_px.map_or("minmax(140px, 1fr)".into(), |px| format!("{px}px")));
    let least_px: u32 = props.columns.iter().map(|column| column.width_px.unwrap_or(140)).sum();
    let layout =
        format!("--columns: {}; min-width: {least_px}px", widths.collect::<Vec<_>>().join(" "));
    html! {
        <div class="table">
            <div class="toolbar">
                { props.children.clone() }
                <span class="row-count">{format::counted(order.len() as u64, "row")}</span>
                <button class="quiet copy" onclick={copy}>{if *copied { "Copied" } else { "Copy CSV" }}</button>
            </div>
            <div ref={scroller} class="scroller" tabindex="0" role="group" aria-label={&props.label} {onscroll} {onkeydown}>
                <div role="table" aria-label={&props.label} aria-rowcount={(order.len() + 1).to_string()} style={layout}>
                    <div role="row" class="header">
                        { for props.columns.iter().enumerate().map(|(index, column)| header(index, column, &sort)) }
                    </div>
                    <div role="rowgroup" class={classes!(props.onpick.is_some().then_some("pickable"))} style={padding}>
                        for (place, &index) in (first..).zip(&order[first..end]) {
                            <div key={place} role="row" aria-rowindex={(place + 2).to_string()}
                                class={classes!((*picked == Some(index)).then_some("picked"))} onclick={pick.reform(move |_| index)}>
                                { for props.columns.iter().zip(&props.rows[index]).map(|(column, cell)| cell_view(column, cell)) }
                            </div>
                        }
                    </div>
                </div>
                if order.is_empty() {
                    { hint(&props.empty) }
                }
            </div>
        </div>
    }
}

fn header(index: usize, column: &Column, sort: &UseStateHandle<Option<Sort>>) -> Html {
    let descending = sort.filter(|sort| sort.column == index).map(|sort| sort.descending);
    let (sort, next) = (
        sort.setter(),
        Sort { column: index, descending: descending.map_or(column.numeric, |now| !now) },
    );
    html! {
        <div role="columnheader" class={classes!(column.numeric.then_some("numeric"))}
            aria-sort={descending.map(|descending| if descending { "descending" } else { "ascending" })}>
            <button onclick={move |_| sort.set(Some(next))}>{&column.title}</button>
        </div>
    }
}

fn cell_view(column: &Column, cell: &Cell) -> Html {
    let text = AttrValue::from(cell.shown());
    let (bar, title) = match cell {
        Cell::Share(share) => (Some(format!("--share: {:.1}%", share * 100.0)), None),
        Cell::Text(_) => (None, Some(text.clone())),
        _ => (None, None),
    };
    let zero = matches!(cell, Cell::Count(0) | Cell::Duration(0));
    let class = classes!(
        column.numeric.then_some("numeric"),
        bar.is_some().then_some("share"),
        zero.then_some("zero")
    );
    html! { <div role="cell" {class} style={bar} {title}>{text}</div> }
}

fn sorted(rows: &[Vec<Cell>], sort: Option<Sort>) -> Vec<usize> {
    let mut order: Vec<usize> = (0..rows.len()).collect();
    if let Some(Sort { column, descending }) = sort {
        let key = |&index: &usize| rows[index].get(column).unwrap_or(&Cell::Empty).sort_key();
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
