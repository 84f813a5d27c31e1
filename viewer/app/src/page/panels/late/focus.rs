//! The thread and the stretch that the panels about lateness describe.

use ringscope_engine::view::{AboutThread, Focus, GetPath};
use ringscope_model::time::TimeRange;
use ringscope_model::{ThreadId, TrackKind};
use yew::prelude::*;

use crate::page::current_engine;
use crate::page::hooks::{use_scope, use_watch};
use crate::page::store::{self, State};
use crate::page::widgets::choice;

pub fn has_states(state: &State) -> bool {
    state.timeline.rows.outline().has(TrackKind::ThreadStates)
}

/// Zooms to a stretch of a thread, with the culprits' tracks next to its own, and draws the path.
pub fn show_on_timeline(thread: ThreadId, start_ns: i64, duration_ns: i64) {
    let start = store::read(|state| state.status.extent.start) + start_ns;
    let range = TimeRange::new(start, start + duration_ns);
    current_engine::ask_then(&GetPath { thread, range }, move |state, path| {
        state.timeline.show_path(range, path)
    });
}

/// The selection, and the handle with which the user picks one of its threads.
#[hook]
pub fn use_focus() -> (Focus, UseStateHandle<Option<ThreadId>>) {
    let chosen = use_state_eq(|| None);
    let item = use_watch(|state| state.timeline.item.map(|found| found.item));
    let scope = use_scope();
    (Focus { item: item.filter(|_| scope.range.is_none()), scope, thread: *chosen }, chosen)
}

pub fn thread_choice<T>(about: &AboutThread<T>, chosen: UseStateHandle<Option<ThreadId>>) -> Html {
    let options: Vec<_> =
        about.candidates.iter().map(|(thread, name)| (*thread, name.as_str())).collect();
    choice("Thread", &options, about.thread, move |thread| chosen.set(Some(thread)))
}
