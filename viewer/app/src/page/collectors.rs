//! The collectors that the page shows, and what is known of their clocks.
//!
//! Their tokens stay in the tab's session storage.

use std::cell::{Cell, RefCell};

use futures::future::join_all;
use gloo::timers::callback::Interval;
use ringscope_engine::view::{Link, Remote, StartCheckpoint, ToWorker};
use ringscope_protocol::request::{Answer, Recorder, Request};
use wasm_bindgen_futures::spawn_local;
use web_sys::Storage;

use super::asking::Line;
use super::recording::Work;
use super::{current_engine, opening, store};
use crate::clock::Offset;

const LEVEL_CHECK_MS: u32 = 1000;
const STORAGE_KEY: &str = "ringscope.collector";

#[derive(Clone, PartialEq)]
pub struct Collector {
    /// Of its WebSocket.
    pub url: String,
    pub token: String,
    /// With its clock less the browser's; `None` for a server of files, or until it has answered.
    pub recorder: Option<(Recorder, Offset)>,
}

/// Where reading begins.
#[derive(Clone, Copy, PartialEq)]
pub enum Beginning {
    Oldest,
    Newest,
}

thread_local! {
    static SHOWN: RefCell<Vec<Collector>> = RefCell::default();
    /// Counts what the user has asked to see, so that a late answer replaces nothing newer.
    static WISH: Cell<u32> = Cell::default();
    static LACKS_PAST: Cell<bool> = Cell::default();
}

impl Collector {
    pub fn new(url: String, token: String) -> Self {
        Self { url, token, recorder: None }
    }

    /// Its address and port.
    pub fn address(&self) -> &str {
        self.url.split('/').nth(2).unwrap_or_default()
    }

    pub async fn ask(&self, request: Request) -> Result<Answer, String> {
        Line::open(&self.url, &self.token).await?.ask(request).await
    }

    async fn visit(
        mut self,
        beginning: Beginning,
    ) -> Result<(Self, Option<StartCheckpoint>), String> {
        let failed = |cause| format!("Cannot connect to {}: {cause}.", self.address());
        let mut line = Line::open(&self.url, &self.token).await.map_err(failed)?;
        self.recorder = line.describe().await;
        if beginning == Beginning::Newest
            && self.recorder.is_some()
            && let Ok(Answer::NewestCheckpoint { input, offset, header }) =
                line.ask(Request::NewestCheckpoint).await
        {
            return Ok((self, Some(StartCheckpoint { input, offset, header })));
        }
        Ok((self, None))
    }
}

pub fn shown() -> Vec<Collector> {
    SHOWN.with_borrow(Vec::clone)
}

pub fn any_records() -> bool {
    SHOWN.with_borrow(|shown| shown.iter().any(|collector| collector.recorder.is_some()))
}

/// Gives up connecting.
pub fn cancel() {
    WISH.set(WISH.get() + 1);
    opening::abandon(None);
    remember(&shown());
}

/// Stops waiting for a collector. What it has sent stays until the timeline is read anew.
pub fn remove(url: &str) {
    current_engine::with(|engine| engine.send(&ToWorker::Leave(url), &[]));
    store::update(|_| SHOWN.with_borrow_mut(|shown| shown.retain(|other| other.url != url)));
    remember(&shown());
}

pub fn forget() {
    SHOWN.take();
    LACKS_PAST.set(false);
    if let Some(storage) = storage() {
        _ = storage.remove_item(STORAGE_KEY);
    }
}

/// Those that this tab showed before it was reloaded.
pub fn remembered() -> Option<Vec<Collector>> {
    let stored = storage()?.get_item(STORAGE_KEY).ok()??;
    let pairs = stored.lines().filter_map(|line| line.split_once(' '));
    let all: Vec<_> = pairs.map(|(url, token)| Collector::new(url.into(), token.into())).collect();
    (!all.is_empty()).then_some(all)
}

fn remember(collectors: &[Collector]) {
    let lines: Vec<_> = collectors.iter().map(|one| format!("{} {}", one.url, one.token)).collect();
    if let Some(storage) = storage() {
        // Without storage, only a reload loses the connection.
        _ = storage.set_item(STORAGE_KEY, &lines.join("\n"));
    }
}

fn storage() -> Option<Storage> {
    gloo::utils::window().session_storage().ok()?
}

/// Whether reading began at what was then the present.
pub fn lacks_past() -> bool {
    LACKS_PAST.get() && !shown().is_empty()
}

/// A view that is left following begins again at the present whenever its worker is full. One
/// whose user is looking at the past keeps it.
pub fn hold_memory_level() {
    let renewed_in = Cell::new(None);
    let renew = move || {
        let (is_due, generation) = store::read(|state| {
            let is_free = state.opening.is_none() && state.export.is_none();
            (
                state.status.is_full && state.timeline.is_following() && is_free,
                Some(state.generation),
            )
        });
        if is_due && any_records() && renewed_in.replace(generation) != generation {
            show(shown(), Beginning::Newest);
        }
    };
    // Not with each frame, since a tab in the background gets none.
    Interval::new(LEVEL_CHECK_MS, renew).forget();
}

/// Shows `collectors` on one timeline, in place of the present recording.
pub fn show(collectors: Vec<Collector>, beginning: Beginning) {
    let wish = WISH.get() + 1;
    WISH.set(wish);
    if store::read(|state| state.status.revision == 0) {
        remember(&collectors);
    }
    // One collector's past needs no answers first, so the worker keeps trying if it is away.
    if collectors.len() == 1 && beginning == Beginning::Oldest {
        return read(collectors, vec![None]);
    }
    opening::announce(Some(Link::Connecting));
    spawn_local(async move {
        let visits = join_all(collectors.into_iter().map(|one| one.visit(beginning))).await;
        match visits.into_iter().collect::<Result<(Vec<_>, Vec<_>), _>>() {
            _ if WISH.get() != wish => {}
            Ok((collectors, presents)) => read(collectors, presents),
            Err(message) => opening::abandon(Some(message)),
        }
    });
}

async fn describe(collector: Collector) {
    let Ok((collector, _)) = collector.visit(Beginning::Oldest).await else { return };
    SHOWN.with_borrow_mut(|shown| {
        shown
            .iter_mut()
            .filter(|it| it.url == collector.url)
            .for_each(|it| *it = collector.clone());
    });
    store::update(|_| ());
}

/// Asks a collector for its state again. Its clock stays where the timeline has it.
pub async fn refresh(collector: &Collector) {
    let Ok(Answer::Recorder(now)) = collector.ask(Request::Describe).await else { return };
    SHOWN.with_borrow_mut(|shown| {
        let same = shown.iter_mut().filter(|other| other.url == collector.url);
        same.filter_map(|other| other.recorder.as_mut()).for_each(|known| known.0 = now.clone());
    });
    store::update(|_| ());
}

/// The clock of `collector` less that of the first recorder in `all`. `None` if it is that clock,
/// or if it shows files, which are placed by the wall clock that they were recorded with.
pub fn offset(all: &[Collector], collector: &Collector) -> Option<Offset> {
    let mut recorders = all.iter().filter_map(|other| other.recorder.as_ref());
    let (first, first_offset) = recorders.clone().next()?;
    let boot_id = &collector.recorder.as_ref()?.0.boot_id;
    let (_, offset) = recorders.find(|(other, _)| other.boot_id == *boot_id)?;
    (first.boot_id != *boot_id).then(|| offset.less(*first_offset))
}

fn read(collectors: Vec<Collector>, presents: Vec<Option<StartCheckpoint>>) {
    let lacks_past = presents.iter().any(Option::is_some);
    let remote = |(collector, present): (&Collector, _)| Remote {
        url: collector.url.clone(),
        token: collector.token.clone(),
        shift_ns: offset(&collectors, collector).map_or(0, |offset| offset.ns.saturating_neg()),
        present,
    };
    let remotes = collectors.iter().zip(presents).map(remote).collect();
    let is_same = shown().iter().any(|old| collectors.iter().any(|new| new.url == old.url));
    opening::connect(remotes, if is_same { Work::Kept } else { Work::Dropped }, move || {
        LACKS_PAST.set(lacks_past);
        remember(&collectors);
        if let [alone] = &collectors[..] {
            spawn_local(describe(alone.clone()));
        }
        SHOWN.set(collectors);
    });
}
