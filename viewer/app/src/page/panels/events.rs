//! Every event in the selection with its decoded fields, searchable.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use ringscope_analysis::table::ColumnType::{Id, Name, Text, Time};
use ringscope_analysis::table::Table;
use ringscope_engine::view::{EventPage, EventPlace, EventRow, GetEvents, Scope};
use ringscope_model::format;
use web_sys::HtmlSelectElement;
use yew::prelude::*;

use super::panel::Panel;
use crate::page::current_engine;
use crate::page::hooks::{use_kept, use_scope, use_watch};
use crate::page::shared::Shared;
use crate::page::watched_query::WatchedQuery;
use crate::page::widgets::{Rest, ScopeNote, TableView, filter_field};

pub const PANEL: Panel = Panel {
    id: "events",
    title: "Events",
    offered: |state| state.timeline.rows.outline().has_events,
    follows_range: true,
    view: || html! { <Events /> },
};

/// Pages are fetched until there are this many rows. "More" doubles it.
const FIRST_ROWS: usize = 1000;
/// To be sorted or copied, all rows must be in the page.
const MAX_ROWS: usize = 250_000;

/// The pages that have come so far.
struct Listing {
    watched: WatchedQuery<GetEvents>,
    query: GetEvents,
    rows: Vec<EventRow>,
    /// The rows of full pages. The last page is asked for again as the recording grows.
    settled: usize,
    wanted: usize,
    next: Option<EventPlace>,
    /// Counts the changes that are worth showing.
    version: u64,
    shown_rows: usize,
}

#[component]
fn Events() -> Html {
    let text = use_kept("events filter", String::new);
    let picked = use_state_eq(|| None::<EventRow>);
    let zero = use_watch(|state| state.status.extent.start);
    let render = use_force_update();
    let listing = Rc::clone(&use_memo((), |()| Listing::new(render)));
    let scope = use_scope();
    use_effect_with((scope, (*text).clone()), {
        let listing = listing.clone();
        move |(scope, text)| listing.borrow_mut().restart(scope.clone(), text.clone())
    });

    let onpick = Callback::from({
        let (listing, picked) = (listing.clone(), picked.clone());
        move |index: usize| {
            let Some(row) = listing.borrow().rows.get(index).cloned() else { return };
            let time = row.place.time;
            current_engine::ask_then(&row.place, move |state, found| {
                state.timeline.show_moment(time, found)
            });
            picked.set(Some(row));
        }
    });
    let want = Callback::from({
        let listing = listing.clone();
        move |rows: usize| listing.borrow_mut().want(rows)
    });
    let version = listing.borrow().version;
    let table = use_memo((version, zero), |_| {
        Table::of("Events", &listing.borrow().rows)
            .column("Time", Time, |row| row.place.time - zero)
            .column("CPU", Id, |row| row.place.cpu)
            .column("Thread", Text, |row| &row.thread)
            .column("Event", Text, |row| &row.name)
            .column("Fields", Name, |row| &row.fields)
            .finish()
    });
    let shown = listing.borrow();
    let count = shown.rows.len();
    let rest = shown.next.map(|_| match count {
        ..MAX_ROWS => Rest::OnRequest(want.reform(|()| MAX_ROWS)),
        _ => Rest::TooMany,
    });
    let empty = if shown.next.is_some() {
        "Searching…"
    } else {
        "No event matches. Try fewer words, or clear the range with Escape."
    };
    html! {
        <TableView label="Events" table={Shared(table)} {rest} {onpick} {empty}>
            { filter_field("Name, thread or field=value", &text) }
            <ScopeNote />
            if let Some(next) = shown.next {
                <span class="scope">{"up to "}{format::duration(next.time - zero)}</span>
                if count < MAX_ROWS {
                    <button class="link" onclick={want.reform(move |_| 2 * count)}>{"More"}</button>
                }
            }
            { picked.as_ref().filter(|row| !row.numbers.is_empty()).map(plot_menu).unwrap_or_default() }
        </TableView>
    }
}

fn plot_menu(row: &EventRow) -> Html {
    let label = row.place.label;
    let onchange = move |event: Event| {
        let select: HtmlSelectElement = event.target_unchecked_into();
        current_engine::plot(label, &select.value());
        select.set_selected_index(0);
    };
    html! {
        <select key={label.0} aria-label="Plot a field" {onchange}>
            <option selected=true disabled=true>{"Plot a field"}</option>
            for name in &row.numbers { <option>{name}</option> }
        </select>
    }
}

impl Listing {
    fn new(render: UseForceUpdateHandle) -> Rc<RefCell<Self>> {
        Rc::new_cyclic(|listing: &Weak<RefCell<Self>>| {
            let listing = listing.clone();
            let watched = WatchedQuery::new(move |query, page, _| {
                if listing.upgrade().is_some_and(|listing| listing.borrow_mut().take(&query, page))
                {
                    render.force_update();
                }
            });
            let query = GetEvents { scope: Scope::default(), text: String::new(), from: None };
            RefCell::new(Self {
                watched,
                query,
                rows: Vec::new(),
                settled: 0,
                wanted: FIRST_ROWS,
                next: None,
                version: 0,
                shown_rows: 0,
            })
        })
    }

    /// The old rows stay on show until the first new page is there.
    fn restart(&mut self, scope: Scope, text: String) {
        (self.query, self.settled, self.wanted) =
            (GetEvents { scope, text, from: None }, 0, FIRST_ROWS);
        self.watched.restart(self.query.clone());
    }

    /// Returns whether to show the rows now. On the way to many, that is each time they have doubled.
    fn take(&mut self, query: &GetEvents, page: EventPage) -> bool {
        let is_current = *query == self.query;
        // During a drag, each answer is for a range that has just been left. It is still the best.
        if is_current || (query.from.is_none() && self.settled == 0) {
            self.rows.truncate(self.settled);
            self.rows.extend(page.rows);
            self.next = page.next;
        }
        if is_current && self.next.is_some() {
            (self.settled, self.query.from) = (self.rows.len(), self.next);
            self.watched.set((self.settled < self.wanted).then(|| self.query.clone()));
        }
        let count = self.rows.len();
        let is_due = self.next.is_none()
            || count >= self.wanted
            || count <= FIRST_ROWS
            || count >= 2 * self.shown_rows;
        if is_due {
            (self.version, self.shown_rows) = (self.version + 1, count);
        }
        is_due
    }

    fn want(&mut self, rows: usize) {
        self.wanted = self.wanted.max(rows).min(MAX_ROWS);
        self.watched.set(Some(self.query.clone()));
    }
}
