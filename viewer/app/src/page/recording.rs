//! The recording that the page shows: opening it, asking about it, and keeping the state in step.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use gloo::events::EventListener;
use gloo::utils::{body, document, window};
use ringscope_engine::view::{
    Export, GetDetails, GetEventful, GetOutline, Link, Phase, Query, Remote, Status, ToWorker,
};
use ringscope_model::LabelId;
use wasm_bindgen_futures::spawn_local;
use web_sys::{Blob, File};

use super::engine::Engine;
use super::hooks::Shared;
use super::standing::Standing;
use super::store::{self, Failure, State};
use crate::timeline::Follow;

struct Recording {
    engine: Engine,
    /// Whether the engine has been given an input. A fresh one waits, so that opening is quick.
    used: bool,
}

/// The queries that the timeline itself needs answered.
struct Followers {
    _outline: Standing<GetOutline>,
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
    static RECORDING: RefCell<Option<Recording>> = RefCell::default();
    static FOLLOWERS: RefCell<Option<Followers>> = RefCell::default();
}

pub fn start() {
    start_engine();
    super::collectors::hold_memory_level();
    store::subscribe(|| store::read(publish)).forget();
    EventListener::new(&window(), "pagehide", |event| {
        // A page that the browser keeps for Back still needs its scratch file.
        if js_sys::Reflect::get(event, &"persisted".into()).is_ok_and(|kept| kept.is_falsy()) {
            RECORDING.with_borrow(|recording| {
                recording.iter().for_each(|open| open.engine.send(&ToWorker::Close, &[]))
            });
        }
    })
    .forget();
}

/// Shows `files` as one recording, in place of the present one.
pub fn open(files: &[File]) {
    super::connect::forget_collector();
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

/// Asks once. For an answer that stays current, see [`super::hooks::use_query`].
pub fn ask<Q: Query>(query: &Q) -> impl Future<Output = Option<Q::Answer>> + use<Q> {
    let answer = RECORDING.with_borrow(|recording| Some(recording.as_ref()?.engine.ask(query)));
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

/// The file, or why there is none.
pub async fn export(export: Export) -> Option<Result<Blob, String>> {
    RECORDING.with_borrow(|recording| Some(recording.as_ref()?.engine.export(export)))?.await
}

/// Pins a new counter track for a numeric field of the events with this label.
pub fn plot(label: LabelId, field: &str) {
    let Some(track) =
        RECORDING.with_borrow(|recording| Some(recording.as_ref()?.engine.plot(label, field)))
    else {
        return;
    };
    spawn_local(async {
        if let Some(track) = track.await {
            store::timeline(|timeline| timeline.pin(&[track]));
        }
    });
}

fn start_engine() {
    let report = |news: Result<Status, Failure>| {
        // A server that offers only the viewer leaves the engine as good as new.
        if news.as_ref().is_ok_and(|status| status.phase == Phase::Empty) {
            RECORDING.with_borrow_mut(|recording| {
                recording.iter_mut().for_each(|recording| recording.used = false)
            });
        }
        store::update(|state| match news {
            Ok(status) => take_status(state, status),
            Err(failure) => state.failure = Some(failure),
        });
        super::timeline::fetch_live_tiles();
        // A tab in the background gets no frames.
        store::read(publish);
    };
    RECORDING.set(None);
    match Engine::start(report) {
        Ok(engine) => RECORDING.set(Some(Recording { engine, used: false })),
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
    if RECORDING.with_borrow(|recording| recording.as_ref().is_none_or(|recording| recording.used))
    {
        start_engine();
    }
    RECORDING.with_borrow_mut(|recording| {
        if let Some(recording) = recording {
            recording.used = true;
            recording.engine.send(&ToWorker::Shift(origin.shifts.into_iter().collect()), &[]);
            (origin.feed)(&recording.engine);
        }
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
        ask_then(&GetEventful, |state, range| state.timeline.set_eventful(range));
    }
    if status.name != state.status.name && !status.name.is_empty() {
        document().set_title(&format!("{} – ringscope", status.name));
    }
    state.status = status;
}

fn follow_outline() -> Standing<GetOutline> {
    let outline = Standing::new(|_, outline, revision| {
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
    let details = Standing::new(move |query: GetDetails, details, _| {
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
