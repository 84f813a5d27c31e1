//! How components read the state and ask the engine.

use std::cell::RefCell;

use ringscope_engine::view::{Query, Scope};
use yew::prelude::*;

use super::shared::Shared;
use super::store::{self, State};
use super::watched_query::WatchedQuery;

/// A part of the state. The component renders again when that part changes, and only then.
#[hook]
pub fn use_watch<T>(part: fn(&State) -> T) -> T
where
    T: Clone + PartialEq + 'static,
{
    let current = store::read(part);
    let rendered = use_mut_ref(|| current.clone());
    rendered.replace(current.clone());
    let render = use_force_update();
    use_effect_with((), move |()| {
        let subscription = store::subscribe(move || {
            if store::read(part) != *rendered.borrow() {
                render.force_update();
            }
        });
        move || drop(subscription)
    });
    current
}

/// The selected range and its tracks, or everything. It changes throughout a drag.
#[hook]
pub fn use_scope() -> Scope {
    Scope::clone(&use_watch(|state| Shared(state.timeline.scope().clone())))
}

/// The answer to `query`, kept current as the recording grows. After `query` changes, the previous
/// answer stays until the new one is there, so that a panel does not flicker.
#[hook]
pub fn use_query<Q>(query: Q) -> Option<Shared<Q::Answer>>
where
    Q: Query,
{
    let answer = use_memo((), |()| RefCell::new(None));
    let render = use_force_update();
    let watched = use_memo((), |()| {
        let answer = answer.clone();
        WatchedQuery::new(move |_: Q, latest, _| {
            answer.replace(Some(Shared::new(latest)));
            render.force_update();
        })
    });
    use_effect_with(query, move |query| watched.set(Some(query.clone())));
    answer.borrow().clone()
}

/// As `use_state_eq`, but it outlasts a look at another panel, and a new reading of the same
/// timeline. So it must not hold the model's ids.
#[hook]
pub fn use_kept<T, F>(key: &str, first: F) -> UseStateHandle<T>
where
    T: Clone + PartialEq + 'static,
    F: FnOnce() -> T,
{
    let recall = || store::read(|state| state.choices.get(key)?.downcast_ref::<T>().cloned());
    let value = use_state_eq(|| recall().unwrap_or_else(first));
    let generation = *use_memo((), |()| store::read(|state| state.generation));
    store::update_quietly(|state| {
        if state.generation == generation {
            state.choices.insert(key.to_owned(), Box::new(T::clone(&value)));
        }
    });
    value
}
