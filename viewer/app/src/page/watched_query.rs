//! A query that is kept answered while it changes and while the recording grows.
//!
//! It has one request on its way at most, so a drag skips the states that the worker has no time for.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use gloo::timers::future::TimeoutFuture;
use ringscope_engine::view::{Phase, Query};
use wasm_bindgen_futures::spawn_local;

use super::steady_clock::now_ms;
use super::{current_engine, store};

/// While the recording grows, the same query is asked again only after this many times the time
/// that its answer took, which leaves most of the worker to reading.
const REST_FACTOR: f64 = 8.0;
const MIN_REST_MS: f64 = 100.0;

pub struct WatchedQuery<Q: Query> {
    inner: Rc<RefCell<Inner<Q>>>,
    _subscription: store::Subscription,
}

struct Inner<Q: Query> {
    wanted: Option<Q>,
    /// The last query that was asked, and the revision of the recording then.
    asked: Option<(Q, u64)>,
    busy: bool,
    rested_at_ms: f64,
    deliver: Rc<dyn Fn(Q, Q::Answer, u64)>,
}

impl<Q: Query> WatchedQuery<Q> {
    /// `deliver` gets each answer, with its query and the revision that it is right for.
    pub fn new(deliver: impl Fn(Q, Q::Answer, u64) + 'static) -> Self {
        let inner = Inner {
            wanted: None,
            asked: None,
            busy: false,
            rested_at_ms: 0.0,
            deliver: Rc::new(deliver),
        };
        let inner = Rc::new(RefCell::new(inner));
        let weak = Rc::downgrade(&inner);
        Self { inner, _subscription: store::subscribe(move || poll(&weak)) }
    }

    /// Asks even if this very query was the last one.
    pub fn restart(&self, query: Q) {
        self.inner.borrow_mut().asked = None;
        self.set(Some(query));
    }

    pub fn set(&self, query: Option<Q>) {
        let mut inner = self.inner.borrow_mut();
        // Whoever comes back to a query may have dropped its answer.
        inner.asked.take_if(|_| query.is_none());
        inner.wanted = query;
        drop(inner);
        poll(&Rc::downgrade(&self.inner));
    }
}

fn poll<Q: Query>(weak: &Weak<RefCell<Inner<Q>>>) {
    let Some(strong) = weak.upgrade() else { return };
    let mut inner = strong.borrow_mut();
    let (revision, phase) = store::read(|state| (state.status.revision, state.status.phase));
    let Some(wanted) = inner.wanted.as_ref().filter(|_| !inner.busy) else { return };
    let resting = phase != Phase::Done && now_ms() < inner.rested_at_ms;
    if inner
        .asked
        .as_ref()
        .is_some_and(|(asked, then)| asked == wanted && (*then == revision || resting))
    {
        return;
    }

    let query = wanted.clone();
    (inner.asked, inner.busy) = (Some((query.clone(), revision)), true);
    let (weak, answer, asked_at_ms) = (weak.clone(), current_engine::ask(&query), now_ms());
    spawn_local(async move {
        let (Some(answer), Some(strong)) = (answer.await, weak.upgrade()) else { return };
        let rest_ms = match revision {
            // There was nothing to ask about yet: that time went into starting the worker.
            0 => 0.0,
            _ => MIN_REST_MS.max(REST_FACTOR * (now_ms() - asked_at_ms)),
        };
        let deliver = {
            let mut inner = strong.borrow_mut();
            (inner.busy, inner.rested_at_ms) = (false, now_ms() + rest_ms);
            inner.deliver.clone()
        };
        drop(strong);
        deliver(query, answer, revision);
        poll(&weak);
        if phase != Phase::Done {
            TimeoutFuture::new(rest_ms as u32 + 1).await;
            poll(&weak);
        }
    });
}
