//! Ties the canvas to the state: it is painted after each change, fetches the tiles that it
//! lacks, and turns the pointer's events into gestures.

use std::cell::RefCell;

use gloo::events::{EventListener, EventListenerOptions};
use gloo::utils::window;
use ringscope_engine::view::Phase;
use wasm_bindgen::JsCast;
use wasm_bindgen::closure::Closure;
use web_sys::{Element, HtmlCanvasElement, MouseEvent, PointerEvent, ResizeObserver, WheelEvent};

use super::painter::Painter;
use crate::page::store::{self, Subscription};
use crate::page::tile_fetcher::TileFetcher;
use crate::page::{current_engine, panels, recording};
use crate::timeline::Drag;

/// A notch of a wheel is about 100 pixels, and a step of a pinch about one.
const WHEEL_PX_PER_DOUBLING: f64 = 70.0;
const MAX_WHEEL_ZOOM_PX: f64 = 40.0;
const WHEEL_LINE_PX: f64 = 24.0;
const MIDDLE_BUTTON: i16 = 1;

/// The canvas works for as long as this lives.
pub struct Attached {
    observer: ResizeObserver,
    _on_resize: Closure<dyn Fn()>,
    _frames: Subscription,
    _listeners: Vec<EventListener>,
}

pub fn attach(root: &Element, canvas: HtmlCanvasElement) -> Option<Attached> {
    let measure = {
        let canvas = canvas.clone();
        move || {
            let rect = canvas.get_bounding_client_rect();
            store::timeline(|timeline| {
                timeline.resize(rect.width(), rect.height(), window().device_pixel_ratio())
            });
        }
    };
    measure();
    let on_resize = Closure::<dyn Fn()>::new(measure.clone());
    let observer = ResizeObserver::new(on_resize.as_ref().unchecked_ref()).ok()?;
    observer.observe(&canvas);

    let listeners = listen(root, &canvas);
    let painter = RefCell::new(Painter::new(canvas.clone())?);
    let fetcher = TileFetcher::start();
    let frames = store::subscribe(move || {
        // Moving the window to another screen changes the ratio, and resizes nothing.
        if store::read(|state| state.timeline.pixel_ratio) != window().device_pixel_ratio() {
            measure();
        }
        fetcher.fetch();
        store::read(|state| {
            _ = canvas.style().set_property("cursor", state.timeline.cursor());
            if let Err(error) = painter.borrow_mut().paint(&state.timeline, state.dark) {
                gloo::console::error!("cannot paint the timeline:", error);
            }
            fetcher.publish(&canvas, state);
        });
        let settled = |state: &store::State| {
            !state.ready
                && state.status.phase == Phase::Done
                && state.outline_revision == state.status.revision
                && !panels::awaits_first_screen(state)
        };
        if !fetcher.is_busy() && store::read(settled) {
            store::update(|state| state.ready = true);
            store::read(recording::publish);
        }
    });
    Some(Attached { observer, _on_resize: on_resize, _frames: frames, _listeners: listeners })
}

impl Drop for Attached {
    fn drop(&mut self) {
        self.observer.disconnect();
    }
}

fn listen(root: &Element, canvas: &HtmlCanvasElement) -> Vec<EventListener> {
    let on = |target: &Element, name: &'static str, handle: fn(&Element, &MouseEvent, f64, f64)| {
        let canvas = canvas.clone();
        EventListener::new_with_options(
            target,
            name,
            EventListenerOptions::enable_prevent_default(),
            move |event| {
                let (event, rect) =
                    (event.unchecked_ref::<MouseEvent>(), canvas.get_bounding_client_rect());
                handle(
                    &canvas,
                    event,
                    f64::from(event.client_x()) - rect.left(),
                    f64::from(event.client_y()) - rect.top(),
                );
            },
        )
    };
    vec![
        on(canvas, "pointerdown", press),
        on(canvas, "pointermove", |_, event, x, y| {
            store::update(|state| {
                if state.timeline.move_finger(finger(event), x, y) {
                    return;
                }
                state.timeline.point_at(x, y);
                if matches!(state.timeline.drag, Some(Drag::Select { .. })) {
                    panels::show_range(state);
                }
            });
        }),
        on(canvas, "pointerup", |_, event, _, _| release(event)),
        on(canvas, "pointercancel", |_, event, _, _| {
            store::timeline(|timeline| {
                timeline.lift_finger(finger(event));
                timeline.end_drag();
            })
        }),
        on(canvas, "pointerleave", |_, _, _, _| {
            store::timeline(|timeline| timeline.pointer = None)
        }),
        on(canvas, "dblclick", |_, _, x, y| store::timeline(|timeline| timeline.zoom_to_hit(x, y))),
        on(root, "wheel", |_, event, x, _| wheel(event.unchecked_ref(), x)),
    ]
}

fn press(canvas: &Element, event: &MouseEvent, x: f64, y: f64) {
    let event: &PointerEvent = event.unchecked_ref();
    if event.button() <= MIDDLE_BUTTON {
        _ = canvas.set_pointer_capture(event.pointer_id());
        let pans = event.shift_key() || event.button() == MIDDLE_BUTTON;
        store::timeline(|timeline| {
            timeline.press(x, y, pans);
            if event.pointer_type() == "touch" {
                timeline.put_finger(event.pointer_id(), x, y);
            }
        });
    }
}

fn finger(event: &MouseEvent) -> i32 {
    event.unchecked_ref::<PointerEvent>().pointer_id()
}

fn release(event: &MouseEvent) {
    store::timeline(|timeline| timeline.lift_finger(finger(event)));
    if let Some(pick) = store::timeline(|timeline| timeline.release()) {
        current_engine::ask_then(&pick, |state, found| {
            state.timeline.select_item(found);
            if found.is_some() {
                panels::show_item(state);
            }
        });
    }
}

fn wheel(event: &WheelEvent, x: f64) {
    event.prevent_default();
    let unit_px =
        if event.delta_mode() == WheelEvent::DOM_DELTA_PIXEL { 1.0 } else { WHEEL_LINE_PX };
    let (dx, dy) = (event.delta_x() * unit_px, event.delta_y() * unit_px);
    store::timeline(|timeline| {
        // Browsers report a pinch on a touchpad as the wheel with Ctrl.
        if event.ctrl_key() || event.meta_key() {
            let doublings = dy.clamp(-MAX_WHEEL_ZOOM_PX, MAX_WHEEL_ZOOM_PX) / WHEEL_PX_PER_DOUBLING;
            timeline.zoom(doublings.exp2(), x.max(0.0));
        } else if dx.abs() > dy.abs() {
            timeline.navigate(|view| view.pan(dx));
        } else if event.shift_key() {
            timeline.navigate(|view| view.pan(dy));
        } else {
            timeline.scroll_to(timeline.scroll_px() + dy);
        }
    });
}
