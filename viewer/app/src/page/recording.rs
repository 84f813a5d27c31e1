//! The recording that the page shows, and the state that is kept in step with it.

use std::cell::RefCell;
use std::rc::Rc;

use gloo::events::EventListener;
use gloo::utils::{body, document, window};
use ringscope_engine::view::{GetActiveRange, GetDetails, GetOutline, Phase, Status, ToWorker};
use ringscope_model::time::TimeRange;

use super::engine::Engine;
use super::panel_state::ProfileSettings;
use super::shared::Shared;
use super::store::{self, Failure, State};
use super::watched_query::WatchedQuery;
use super::{current_engine, tile_fetcher};

/// Two readings of one boot's wall clock differ by less than this.
const SAME_CLOCK_NS: i64 = 1_000_000_000;

/// What becomes of the marks, the view and the panels when a recording replaces another.
#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    /// It is the same timeline, read anew.
    Kept,
    Dropped,
}

/// The queries that the timeline itself needs answered.
struct Followers {
    _outline: WatchedQuery<GetOutline>,
    _details: store::Subscription,
}

thread_local! {
    static FOLLOWERS: RefCell<Option<Followers>> = RefCell::default();
}

pub fn start() {
    store::subscribe(|| store::read(publish)).forget();
    EventListener::new(&window(), "pagehide", |event| {
        // A page that the browser keeps for Back still needs its scratch file.
        if js_sys::Reflect::get(event, &"persisted".into()).is_ok_and(|kept| kept.is_falsy()) {
            current_engine::with(|engine| engine.send(&ToWorker::Close, &[]));
        }
    })
    .forget();
}

/// Puts what `engine` holds in place of the present recording.
pub fn show(engine: Engine, status: Status, work: Work) {
    current_engine::set(Some(engine));
    store::update(|state| {
        let old = std::mem::take(state);
        let new = State {
            dark: old.dark,
            dialog: old.dialog,
            generation: old.generation + 1,
            ..State::default()
        };
        *state = match work {
            // A link's view waits for the first recording.
            _ if old.status.revision == 0 => State {
                timeline: old.timeline,
                finding: old.finding,
                panel: old.panel,
                is_first_screen_due: true,
                ..new
            },
            Work::Kept => with_work(old, &status, new),
            Work::Dropped => State { is_first_screen_due: true, ..new },
        };
    });
    hear(Ok(status));
    FOLLOWERS.set(Some(Followers { _outline: follow_outline(), _details: follow_details() }));
}

/// Leaves behind only what goes by the ids of the old model.
fn with_work(old: State, status: &Status, new: State) -> State {
    let State { mut timeline, mut finding, panel, deadlines, baseline, choices, profile, .. } = old;
    // The timeline has the clock of whichever machine is read first.
    let walls = [old.status.wall_offset_ns, status.wall_offset_ns];
    let later_ns = Some(walls[0].saturating_sub(walls[1]));
    let later_ns = later_ns
        .filter(|ns| !walls.contains(&0) && ns.saturating_abs() > SAME_CLOCK_NS)
        .unwrap_or(0);
    timeline.carry_over(later_ns);
    if let Some(TimeRange { start, end }) = finding.as_mut().map(|it| &mut it.range) {
        (*start, *end) = (start.saturating_add(later_ns), end.saturating_add(later_ns));
    }
    let ProfileSettings { view, inverted, weight, .. } = profile;
    let profile = ProfileSettings { view, inverted, weight, ..ProfileSettings::default() };
    State { timeline, finding, panel, deadlines, baseline, choices, profile, ..new }
}

/// Takes news from the engine on screen.
pub fn hear(news: Result<Status, Failure>) {
    store::update(|state| match news {
        Ok(status) => take_status(state, status),
        Err(failure) => state.failure = Some(failure),
    });
    tile_fetcher::fetch_live_tiles();
    // A tab in the background gets no frames.
    store::read(publish);
}

fn take_status(state: &mut State, status: Status) {
    let timeline = &mut state.timeline;
    timeline.set_extent(status.extent, status.phase == Phase::Live);
    if status.phase == Phase::Live {
        state.is_first_screen_due = false;
        if status.read_bytes >= status.total_bytes {
            timeline.leave_view_outside();
        }
    }
    if status.phase == Phase::Done && state.status.phase != Phase::Done {
        timeline.leave_view_outside();
        timeline.viewport.confine(status.extent);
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
    let status =
        state.opening.as_ref().filter(|_| state.status.revision == 0).unwrap_or(&state.status);
    let name = match status.phase {
        _ if state.failure.is_some() => "error",
        _ if state.opening.is_some() && state.status.revision > 0 => "loading",
        Phase::Empty => "empty",
        Phase::Live => "live",
        Phase::Done if state.ready => "ready",
        Phase::Loading | Phase::Done => "loading",
    };
    let body = body();
    for (attribute, value) in [("data-events", &*status.events.to_string()), ("data-state", name)] {
        if body.get_attribute(attribute).as_deref() != Some(value) {
            body.set_attribute(attribute, value).expect("the name is valid");
        }
    }
}
