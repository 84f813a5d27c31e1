//! The page's one state.
//!
//! It is not Yew's: a pan or a hover changes it many times a frame, and renders nothing but the
//! canvas. Listeners run once for each animation frame in which something changed.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use gloo::render::{AnimationFrame, request_animation_frame};
use ringscope_engine::view::{FindingPlace, ItemDetails, Status};

use super::panel_state::{Baseline, Choices, ExportOffer, ProfileSettings};
use super::shared::Shared;
use crate::timeline::TimelineState;

#[derive(Default)]
pub struct State {
    /// The worker's latest word on the recording.
    pub status: Status,
    /// That of the recording that is being read to replace it.
    pub opening: Option<Status>,
    /// Why a recording cannot be shown, or cannot be read any further.
    pub failure: Option<Failure>,
    pub timeline: TimelineState,
    /// The revision of the recording that the timeline's rows describe.
    pub outline_revision: u64,
    /// Whether all of the input has been read, and the visible tracks painted from it.
    pub ready: bool,
    /// Of the timeline's selected item.
    pub details: Option<Shared<ItemDetails>>,
    /// The id of the panel that was chosen for the drawer.
    pub panel: Option<&'static str>,
    pub profile: ProfileSettings,
    pub choices: Choices,
    /// The one that the user reads.
    pub finding: Option<FindingPlace>,
    /// The view has yet to go to the worst finding.
    pub is_first_screen_due: bool,
    /// As typed into the findings.
    pub deadlines: String,
    /// The recording that this one is compared with.
    pub baseline: Option<Shared<Baseline>>,
    pub dialog: Option<Dialog>,
    /// While the dialog is open.
    pub export: Option<Shared<ExportOffer>>,
    pub dark: bool,
    /// Counts the recordings that were opened. Components start afresh with each.
    pub generation: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    Input(String),
    WorkerDied(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialog {
    Connect,
    Help,
}

/// A listener is called for as long as this lives.
pub struct Subscription {
    _listener: Rc<dyn Fn()>,
}

thread_local! {
    static STATE: RefCell<State> = RefCell::default();
    static LISTENERS: RefCell<Vec<Weak<dyn Fn()>>> = RefCell::default();
    static FRAME: Cell<Option<AnimationFrame>> = Cell::default();
}

pub fn read<T>(look: impl FnOnce(&State) -> T) -> T {
    STATE.with_borrow(look)
}

/// Changes the state, and tells the listeners with the next frame.
pub fn update<T>(change: impl FnOnce(&mut State) -> T) -> T {
    let frame = FRAME.take().unwrap_or_else(|| request_animation_frame(|_| notify()));
    FRAME.set(Some(frame));
    update_quietly(change)
}

/// For bookkeeping that nothing on screen depends on.
pub fn update_quietly<T>(change: impl FnOnce(&mut State) -> T) -> T {
    STATE.with_borrow_mut(change)
}

/// Runs a command on the timeline, such as `zoom_to`, `show_item`, `reveal` or `pin`.
pub fn timeline<T>(command: impl FnOnce(&mut TimelineState) -> T) -> T {
    update(|state| command(&mut state.timeline))
}

pub fn subscribe(listener: impl Fn() + 'static) -> Subscription {
    let listener: Rc<dyn Fn()> = Rc::new(listener);
    LISTENERS.with_borrow_mut(|listeners| listeners.push(Rc::downgrade(&listener)));
    update(|_| ());
    Subscription { _listener: listener }
}

impl Subscription {
    /// Keeps listening for as long as the page lives.
    pub fn forget(self) {
        std::mem::forget(self);
    }
}

fn notify() {
    // The frame owns the closure that is running, so it has to outlive this call.
    let _running = FRAME.take();
    let listeners = LISTENERS.with_borrow_mut(|listeners| {
        listeners.retain(|listener| listener.strong_count() > 0);
        listeners.clone()
    });
    listeners.iter().filter_map(Weak::upgrade).for_each(|listener| listener());
}
