//! How components read the state and ask the engine.

use std::cell::RefCell;
use std::ops::Deref;
use std::rc::Rc;

use ringscope_engine::view::{Query, Scope};
use yew::prelude::*;

use super::standing::Standing;
use super::store::{self, State};

/// A value that is cheap to clone and to compare: it equals only its own clones.
#[derive(Debug, Default)]
pub struct Shared<T>(pub Rc<T>);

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
    let standing = use_memo((), |()| {
        let answer = answer.clone();
        Standing::new(move |_: Q, latest, _| {
            answer.replace(Some(Shared::new(latest)));
            render.force_update();
        })
    });
    use_effect_with(query, move |query| standing.set(Some(query.clone())));
    answer.borrow().clone()
}

impl<T> Shared<T> {
    pub fn new(value: T) -> Self {
        Self(Rc::new(value))
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
