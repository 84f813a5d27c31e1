//! The recording that the page shows: opening it, and keeping the state in step.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use gloo::events::EventListener;
use gloo::utils::{body, document, window};
use ringscope_engine::view::{
    GetActiveRange, GetDetails, GetOutline, Link, Phase, Remote, Status, ToWorker,
};
use web_sys::File;

use super::engine::Engine;
use super::shared::Shared;
use super::store::{self, Failure, State};
use super::watched_query::WatchedQuery;
use super::{current_engine, tile_fetcher};
use crate::timeline::Follow;

/// The queries that the timeline itself needs answered.
struct Followers {
    _outline: WatchedQuery<GetOutline>,
    _details: store::Subscription,
}

/// What it takes to read the recording again.
#[derive(Clone)]
struct Origin {
    feed: Rc<dyn Fn(&Engine)>,
    /// What the user adds to the times of the files with these names.
    shifts: BTreeMap<String, i64>,
}

thread_local! {
    static ORIGIN: RefCell<Option<Origin>> = RefCell::default();
    /// The engine has been given no input. One is kept waiting, so that opening is quick.
    static IS_ENGINE_FRESH: Cell<bool> = Cell::default();
    static FOLLOWERS: RefCell<Option<Followers>> = RefCell::default();
}

pub fn start() {
    start_engine();
    store::subscribe(|| store::read(publish)).forget();
    EventListener::new(&window(), "pagehide", |event| {
        // A page that the browser keeps for Back still needs its scratch file.
        if js_sys::Reflect::get(event, &"persisted".into()).is_ok_and(|kept| kept.is_falsy()) {
            current_engine::with(|engine| engine.send(&ToWorker::Close, &[]));
        }
    })
    .forget();
}

/// Shows `files` as one recording, in place of the present one.
pub fn open(files: &[File]) {
    let files = files.to_vec();
    begin(Origin { feed: Rc::new(move |engine| engine.open(&files)), shifts: BTreeMap::new() });
}

/// Shows what these collectors serve, in place of the present recording.
pub fn connect(remotes: Vec<Remote>) {
    let feed = move |engine: &Engine| engine.send(&ToWorker::Connect(remotes.clone()), &[]);
    begin(Origin { feed: Rc::new(feed), shifts: BTreeMap::new() });
    store::update(|state| state.status.link = Some(Link::Connecting));
}

/// Reads the recording again, with the files called `names` moved later by `shift_ns`.
pub fn shift(names: &[String], shift_ns: i64) {
    if let Some(mut origin) = ORIGIN.take() {
        origin.shifts.extend(names.iter().map(|name| (name.clone(), shift_ns)));
        begin(origin);
    }
}

pub fn shift_of(name: &str) -> i64 {
    ORIGIN.with_borrow(|origin| origin.as_ref()?.shifts.get(name).copied()).unwrap_or(0)
}

fn start_engine() {
    let report = |news: Result<Status, Failure>| {
        // A server that offers only the viewer leaves the engine as good as new.
        if news.as_ref().is_ok_and(|status| status.phase == Phase::Empty) {
            IS_ENGINE_FRESH.set(true);
        }
        store::update(|state| match news {
            Ok(status) => take_status(state, status),
            Err(failure) => state.failure = Some(failure),
        });
        tile_fetcher::fetch_live_tiles();
        // A tab in the background gets no frames.
        store::read(publish);
    };
    current_engine::set(None);
    match Engine::start(report) {
        Ok(engine) => {
            current_engine::set(Some(engine));
            IS_ENGINE_FRESH.set(true);
        }
        Err(failure) => report(Err(failure)),
    }
}

fn begin(origin: Origin) {
    ORIGIN.set(Some(origin.clone()));
    store::update(|state| {
        let mut timeline = std::mem::take(&mut state.timeline);
        // A link's view waits for the first recording. It would mean nothing in a later one.
        if state.status.revision > 0 {
            timeline = Default::default();
        }
        let status = Status { phase: Phase::Loading, ..Status::default() };
        *state = State {
            status,
            timeline,
            dark: state.dark,
            generation: state.generation + 1,
            ..State::default()
        };
    });
    store::read(publish);
    if !IS_ENGINE_FRESH.get() {
        start_engine();
    }
    IS_ENGINE_FRESH.set(false);
    current_engine::with(|engine| {
        engine.send(&ToWorker::Shift(origin.shifts.into_iter().collect()), &[]);
        (origin.feed)(engine);
    });
    FOLLOWERS.set(Some(Followers { _outline: follow_outline(), _details: follow_details() }));
}

fn take_status(state: &mut State, status: Status) {
    let timeline = &mut state.timeline;
    timeline.set_extent(status.extent, status.phase == Phase::Live);
    if status.phase == Phase::Done && state.status.phase != Phase::Done {
        if timeline.follow == Follow::Off {
            timeline.viewport.confine(status.extent);
        }
        current_engine::ask_then(&GetActiveRange, |state, range| {
            state.timeline.set_active_range(range)
        });
    }
    if status.name != state.status.name && !status.name.is_empty() {
        document().set_title(&format!("{} – ringscope", status.name));
    }
    state.status = status;
}

fn follow_outline() -> WatchedQuery<GetOutline> {
    let outline = WatchedQuery::new(|_, outline, revision| {
        store::update(|state| {
            state.outline_revision = revision;
            if **state.timeline.rows.outline() != outline {
                state.timeline.set_outline(Rc::new(outline));
            }
        });
    });
    outline.set(Some(GetOutline));
    outline
}

fn follow_details() -> store::Subscription {
    let selected = |state: &State| state.timeline.item.map(|found| GetDetails(found.item));
    let details = WatchedQuery::new(move |query: GetDetails, details, _| {
        store::update(|state| {
            state.details = details.map(Shared::new);
            if selected(state) == Some(query) {
                state.timeline.arrows =
                    state.details.iter().flat_map(|it| it.arrows.clone()).collect();
            }
        });
    });
    store::subscribe(move || details.set(store::read(selected)))
}

/// Keeps the attributes of `<body>` true, which scripts and tests wait on.
pub fn publish(state: &State) {
    let name = match state.status.phase {
        _ if state.failure.is_some() => "error",
        Phase::Empty => "empty",
        Phase::Live => "live",
        Phase::Done if state.ready => "ready",
        Phase::Loading | Phase::Done => "loading",
    };
    let body = body();
    for (attribute, value) in
        [("data-events", &*state.status.events.to_string()), ("data-state", name)]
    {
        if body.get_attribute(attribute).as_deref() != Some(value) {
            body.set_attribute(attribute, value).expect("the name is valid");
        }
    }
}
