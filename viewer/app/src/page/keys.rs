//! The keyboard. One table both runs the keys and lists them in the help.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use gloo::events::{EventListener, EventListenerOptions};
use gloo::utils::{document, window};
use ringscope_engine::view::Neighbour;
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement, HtmlInputElement, KeyboardEvent};

use super::steady_clock::now_ms;
use super::store::{self, Dialog};
use super::{current_engine, files, panels, search, theme, timeline};
use crate::timeline::{RowKey, TimelineState};

/// A tap moves the view as far as holding the key for this long does. Holding starts after it.
const TAP_MS: f64 = 120.0;
const PAN_SCREENS_PER_S: f64 = 1.0;
const ZOOM_DOUBLINGS_PER_S: f64 = 5.0;
const RESIZE_STEP_PX: f64 = 16.0;

pub struct Binding {
    /// As [`name`] gives them. `run` is told the index of the one that was pressed.
    pub keys: &'static [&'static str],
    pub does: &'static str,
    run: fn(usize),
}

/// These work wherever the user is not typing.
pub const EVERYWHERE: &[Binding] = &[
    Binding { keys: &["W", "S"], does: "Zoom in, out", run: |key| hold(Motion::Zoom, key) },
    Binding { keys: &["A", "D"], does: "Pan left, right", run: |key| hold(Motion::Pan, key) },
    Binding {
        keys: &["F"],
        does: "Fit the selection, then everything",
        run: |_| store::timeline(TimelineState::fit),
    },
    Binding {
        keys: &["M"],
        does: "Mark the selection or the pointer",
        run: |_| store::timeline(TimelineState::toggle_mark),
    },
    Binding {
        keys: &["R"],
        does: "Select the item's range",
        run: |_| select_range(TimelineState::select_range_of_item),
    },
    Binding {
        keys: &["V"],
        does: "Select the range in view",
        run: |_| select_range(TimelineState::select_range_in_view),
    },
    Binding {
        keys: &["Escape"],
        does: "Clear the selection, then the finding",
        run: |_| store::timeline(TimelineState::dismiss),
    },
    Binding { keys: &["/"], does: "Search", run: |_| focus(search::INPUT_ID) },
    Binding { keys: &["\\"], does: "Filter the tracks", run: |_| focus(timeline::FILTER_ID) },
    Binding { keys: &["O"], does: "Open files", run: |_| files::choose_files() },
    Binding { keys: &["T"], does: "Switch the theme", run: |_| theme::toggle() },
    Binding {
        keys: &["?"],
        does: "This help",
        run: |_| store::update(|state| state.dialog = Some(Dialog::Help)),
    },
];

/// These work unless a button, a table or another control has the keyboard.
pub const ON_TRACKS: &[Binding] = &[
    Binding {
        keys: &["Space"],
        does: "Follow a live recording",
        run: |_| store::timeline(TimelineState::toggle_following),
    },
    Binding {
        keys: &["↑", "↓"],
        does: "Previous, next track",
        run: |key| move_focus([-1, 1][key]),
    },
    Binding {
        keys: &["PageUp", "PageDown"],
        does: "Twenty tracks up, down",
        run: |key| move_focus([-20, 20][key]),
    },
    Binding {
        keys: &["Home", "End"],
        does: "First, last track",
        run: |key| move_focus([isize::MIN, isize::MAX][key]),
    },
    Binding {
        keys: &["←", "→"],
        does: "Previous, next item",
        run: |key| step([(-1, 0), (1, 0)][key]),
    },
    Binding {
        keys: &["[", "]"],
        does: "Enclosing, nested span",
        run: |key| step([(0, -1), (0, 1)][key]),
    },
    Binding {
        keys: &["Enter"],
        does: "Collapse or open",
        run: |_| on_focused(TimelineState::toggle_open),
    },
    Binding { keys: &["P"], does: "Pin or unpin", run: |_| on_focused(TimelineState::toggle_pin) },
    Binding { keys: &["H"], does: "Hide", run: |_| on_focused(TimelineState::hide) },
    Binding {
        keys: &["C"],
        does: "A counter's value or rate",
        run: |_| on_focused(TimelineState::toggle_rate),
    },
    Binding {
        keys: &["Shift+↑", "Shift+↓"],
        does: "Move up, down",
        run: |key| reorder([-1, 1][key]),
    },
    Binding { keys: &["+", "-"], does: "Taller, shorter", run: |key| resize([1.0, -1.0][key]) },
];

#[derive(Clone, Copy, PartialEq)]
enum Motion {
    Zoom,
    Pan,
}

/// A key that moves the view for as long as it is down.
struct Held {
    motion: Motion,
    sign: f64,
    _frames: store::Subscription,
}

thread_local! {
    static HELD: RefCell<Vec<Held>> = RefCell::default();
}

pub fn start() {
    let active = EventListenerOptions::enable_prevent_default();
    EventListener::new_with_options(&document(), "keydown", active, |event| {
        event.dyn_ref().into_iter().for_each(key_down);
    })
    .forget();
    EventListener::new(&document(), "keyup", |event| {
        let released = match event.dyn_ref().map(name).as_deref() {
            Some("W") => (Motion::Zoom, -1.0),
            Some("S") => (Motion::Zoom, 1.0),
            Some("A") => (Motion::Pan, -1.0),
            Some("D") => (Motion::Pan, 1.0),
            // Some systems report no other key's release while Meta is down.
            Some("Meta") => return HELD.set(Vec::new()),
            _ => return,
        };
        HELD.with_borrow_mut(|held| held.retain(|key| (key.motion, key.sign) != released));
    })
    .forget();
    EventListener::new(&window(), "blur", |_| HELD.set(Vec::new())).forget();
}

fn key_down(event: &KeyboardEvent) {
    let target = event.target().and_then(|target| target.dyn_into::<Element>().ok());
    let is_in = |selector| {
        target.as_ref().is_some_and(|target| matches!(target.closest(selector), Ok(Some(_))))
    };
    let modified = (event.ctrl_key() || event.alt_key() || event.meta_key())
        && !event.get_modifier_state("AltGraph");
    // A button that is disabled while it has the focus leaves that outside its dialog.
    let is_in_dialog = matches!(document().query_selector("dialog[open]"), Ok(Some(_)));
    if modified || event.default_prevented() || is_in_dialog {
        return;
    }
    let name = name(event);
    if is_in("input:not([type=checkbox], [type=radio], [type=file]), select, textarea") {
        if name == "Escape" {
            // The browser would empty a search field, and not tell of it.
            event.prevent_default();
            focus(timeline::TRACKS_ID);
        }
        return;
    }
    let on_tracks =
        if is_in("button, input:not([type=file]), a, .drawer") { &[] } else { ON_TRACKS };
    for binding in EVERYWHERE.iter().chain(on_tracks) {
        if let Some(index) = binding.keys.iter().position(|key| *key == name) {
            event.prevent_default();
            (binding.run)(index);
        }
    }
}

fn name(event: &KeyboardEvent) -> String {
    let shift = if event.shift_key() { "Shift+" } else { "" };
    match &*event.key() {
        " " => "Space".into(),
        "=" => "+".into(),
        "ArrowUp" => format!("{shift}↑"),
        "ArrowDown" => format!("{shift}↓"),
        "ArrowLeft" => "←".into(),
        "ArrowRight" => "→".into(),
        letter if letter.len() == 1 => letter.to_uppercase(),
        other => other.into(),
    }
}

fn hold(motion: Motion, key: usize) {
    let sign = [-1.0, 1.0][key];
    if HELD.with_borrow(|held| held.iter().any(|key| (key.motion, key.sign) == (motion, sign))) {
        return;
    }
    let advance = move |ms: f64| {
        let seconds = sign * ms.clamp(0.0, TAP_MS) / 1000.0;
        store::timeline(|timeline| match motion {
            Motion::Zoom => {
                timeline.zoom((seconds * ZOOM_DOUBLINGS_PER_S).exp2(), timeline.anchor_px())
            }
            Motion::Pan => {
                timeline.navigate(|view| view.pan(seconds * PAN_SCREENS_PER_S * view.width_px()))
            }
        });
    };
    advance(TAP_MS);
    let moved_until_ms = Rc::new(Cell::new(now_ms() + TAP_MS));
    let frames = store::subscribe(move || {
        let now = now_ms();
        advance(now - moved_until_ms.replace(now.max(moved_until_ms.get())));
    });
    HELD.with_borrow_mut(|held| held.push(Held { motion, sign, _frames: frames }));
}

fn focus(id: &str) {
    let Some(element) = document().get_element_by_id(id) else { return };
    _ = element.unchecked_ref::<HtmlElement>().focus();
    element.dyn_ref().into_iter().for_each(HtmlInputElement::select);
}

fn select_range(select: fn(&mut TimelineState)) {
    store::update(|state| {
        select(&mut state.timeline);
        panels::show_range(state);
    });
}

fn move_focus(rows_down: isize) {
    store::timeline(|timeline| timeline.move_focus(rows_down));
}

fn on_focused(command: impl FnOnce(&mut TimelineState, RowKey)) {
    store::timeline(|timeline| timeline.focus.map(|key| command(timeline, key)));
}

fn reorder(rows_down: isize) {
    on_focused(|timeline, key| {
        let siblings = timeline.rows.siblings(key);
        let index = siblings.iter().position(|&sibling| sibling == key);
        if let Some(&target) =
            index.and_then(|index| siblings.get(index.checked_add_signed(rows_down)?))
        {
            timeline.move_row(key, target);
            timeline.focus_row(key);
        }
    });
}

fn resize(sign: f64) {
    on_focused(|timeline, key| timeline.grow(key, sign * RESIZE_STEP_PX));
}

/// Selects an item beside the selected one, or the first in view on the track that has the keyboard.
fn step((later, deeper): (i8, i8)) {
    let query = store::read(|state| {
        let timeline = &state.timeline;
        let Some(RowKey::Track(track)) = timeline.focus else { return None };
        Some(match timeline.item.filter(|found| found.item.track == track) {
            Some(found) => Neighbour::Of { item: found.item, later, deeper },
            None => Neighbour::From { track, time: timeline.viewport.range().start },
        })
    });
    if let Some(query) = query {
        current_engine::ask_then(&query, |state, found| {
            if let Some(found) = found {
                state.timeline.show_item(found);
                state.panel = Some("details");
            }
        });
    }
}
