//! Asks the worker for the tiles that the canvas lacks.
//!
//! One request is on its way at a time: when it is answered, a pan may want other tiles.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use gloo::utils::document;
use ringscope_engine::view::{GetTiles, Phase};
use ringscope_model::time::TimeNs;
use web_sys::HtmlCanvasElement;

use super::steady_clock::now_ms;
use super::{current_engine, store};

/// How long after it last needed a tile the view counts as moving.
const SETTLING_MS: f64 = 500.0;

#[derive(Default)]
pub struct TileFetcher {
    is_busy: Cell<bool>,
    /// How far the recording had been read when the tracks' tiles were last made.
    until: Cell<Option<TimeNs>>,
}

thread_local! {
    static OF_THE_CANVAS: RefCell<Weak<TileFetcher>> = RefCell::default();
    static SETTLED_AT_MS: Cell<f64> = const { Cell::new(0.0) };
}

/// While it is, work that can wait should leave the worker to the tiles.
pub fn is_view_moving() -> bool {
    now_ms() < SETTLED_AT_MS.get()
}

/// Live data is asked for at once, so that it is there for the next frame and not the one after.
pub fn fetch_live_tiles() {
    let is_due = store::read(|state| state.status.phase == Phase::Live) && !document().hidden();
    if let Some(fetcher) = OF_THE_CANVAS.with_borrow(Weak::upgrade).filter(|_| is_due) {
        fetcher.fetch();
    }
}

impl TileFetcher {
    pub fn start() -> Rc<Self> {
        let fetcher = Rc::default();
        OF_THE_CANVAS.set(Rc::downgrade(&fetcher));
        fetcher
    }

    pub fn is_busy(&self) -> bool {
        self.is_busy.get()
    }

    pub fn fetch(self: &Rc<Self>) {
        if self.is_busy() {
            return;
        }
        let (revision, has_tracks) =
            store::read(|state| (state.status.revision, state.outline_revision > 0));
        let query = GetTiles(store::update_quietly(|state| state.timeline.missing_tiles(revision)));
        let covered_until = store::read(|state| state.timeline.tiled_until());
        let until = move |state: &store::State| {
            has_tracks.then_some(state.status.extent.end.min(covered_until))
        };
        if query.0.is_empty() {
            return self.until.set(store::read(until));
        }
        self.is_busy.set(true);
        SETTLED_AT_MS.set(now_ms() + SETTLING_MS);
        let fetcher = self.clone();
        current_engine::ask_then(&query.clone(), move |state, tiles| {
            // The worker's messages keep their order, so the answer is as new as the last status.
            state.timeline.tiles.receive(&query.0, tiles, state.status.revision);
            fetcher.is_busy.set(false);
            fetcher.until.set(until(state));
        });
    }

    /// Tells scripts whether any tile is a stand-in, and the newest moment in the picture.
    pub fn publish(&self, canvas: &HtmlCanvasElement, state: &store::State) {
        _ = canvas.set_attribute("data-exact", &(!self.is_busy()).to_string());
        if let Some(until) = self.until.get() {
            let until = until.min(state.timeline.viewport.range().end);
            let wall_ms = until.saturating_add(state.status.wall_offset_ns) / 1_000_000;
            _ = canvas.set_attribute("data-painted-until", &wall_ms.to_string());
        }
    }
}
