//! The engine that holds the recording on screen, and the questions that go to it.

use std::cell::RefCell;

use ringscope_engine::view::{Export, Query};
use ringscope_model::LabelId;
use wasm_bindgen_futures::spawn_local;

use super::engine::{Engine, Exported};
use super::store::{self, State};

thread_local! {
    static ENGINE: RefCell<Option<Engine>> = RefCell::default();
}

/// Ends the present engine, if there is one.
pub fn set(engine: Option<Engine>) {
    ENGINE.set(engine);
}

/// Does nothing while no recording is shown.
pub fn with(action: impl FnOnce(&Engine)) {
    ENGINE.with_borrow(|engine| engine.as_ref().map(action));
}

/// Asks once. For an answer that stays current, see `use_query`.
pub fn ask<Q: Query>(query: &Q) -> impl Future<Output = Option<Q::Answer>> + use<Q> {
    let answer = ENGINE.with_borrow(|engine| Some(engine.as_ref()?.ask(query)));
    async { answer?.await }
}

/// Asks once, and changes the state by the answer.
pub fn ask_then<Q: Query>(query: &Q, apply: impl FnOnce(&mut State, Q::Answer) + 'static) {
    let answer = ask(query);
    spawn_local(async {
        if let Some(answer) = answer.await {
            store::update(|state| apply(state, answer));
        }
    });
}

pub async fn export(export: Export) -> Option<Exported> {
    ENGINE.with_borrow(|engine| Some(engine.as_ref()?.export(export)))?.await
}

/// Pins a new counter track for a numeric field of the events with this label.
pub fn plot(label: LabelId, field: &str) {
    let Some(track) = ENGINE.with_borrow(|engine| Some(engine.as_ref()?.plot(label, field))) else {
        return;
    };
    spawn_local(async {
        if let Some(track) = track.await {
            store::timeline(|timeline| timeline.pin(&[track]));
        }
    });
}
