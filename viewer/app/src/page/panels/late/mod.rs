//! The panels about lateness: what was found, why a selection took its time, and a thread's delays.

pub mod delays;
mod explanation;
pub mod findings;
pub mod why;

use ringscope_engine::view::{AboutThread, Focus, GetPath};
use ringscope_model::time::TimeRange;
use ringscope_model::{ThreadId, TrackKind};
use yew::prelude::*;

use crate::page::hooks::{use_scope, use_watch};
use crate::page::recording;
use crate::page::store::{self, State};
use crate::page::widgets::choice;

pub fn has_states(state: &State) -> bool {
    state.timeline.rows.outline().has(TrackKind::ThreadStates)
}

/// Zooms to a stretch of a thread, with the culprits' tracks next to its own, and draws the path.
fn show_on_timeline(thread: ThreadId, start_ns: i64, duration_ns: i64) {
    let start = store::read(|state| state.status.extent.start) + start_ns;
    let range = TimeRange::new(start, start + duration_ns);
    recording::ask_then(&GetPath { thread, range }, move |state, path| {
        state.timeline.show_path(range, path)
    });
}

/// The selection, and the handle with which the user picks one of its threads.
#[hook]
fn use_focus() -> (Focus, UseStateHandle<Option<ThreadId>>) {
    let chosen = use_state_eq(|| None);
    let item = use_watch(|state| state.timeline.item.map(|found| found.item));
    let scope = use_scope();
    (Focus { item: item.filter(|_| scope.range.is_none()), scope, thread: *chosen }, chosen)
}

fn thread_choice<T>(about: &AboutThread<T>, chosen: UseStateHandle<Option<ThreadId>>) -> Html {
    let options: Vec<_> =
        about.candidates.iter().map(|(thread, name)| (*thread, name.as_str())).collect();
    choice("Thread", &options, about.thread, move |thread| chosen.set(Some(thread)))
}
