//! Keeps the view in the URL. Each zoom that the user rests on becomes a step for Back.

use std::cell::RefCell;
use std::rc::Rc;

use gloo::events::EventListener;
use gloo::timers::callback::Timeout;
use gloo::utils::{history, window};
use wasm_bindgen::JsValue;

use super::{connect, store};
use crate::timeline::Address;

/// How long the view has to hold still to count as a step.
const SETTLE_MS: u32 = 400;

pub fn start() {
    let token = connect::token_in(&fragment());
    store::timeline(|timeline| timeline.go_to(Address::parse(&fragment())));
    write();
    connect::resume(token);

    let pending: Rc<RefCell<(Address, Option<Timeout>)>> = Rc::default();
    store::subscribe(move || {
        let address = store::read(|state| state.timeline.address());
        if address != pending.borrow().0 {
            pending.replace((address, Some(Timeout::new(SETTLE_MS, write))));
        }
    })
    .forget();

    EventListener::new(&window(), "popstate", |_| {
        let (token, address) = (connect::token_in(&fragment()), Address::parse(&fragment()));
        // Our own entries have a state. One without was typed or pasted.
        let is_link = history().state().is_ok_and(|state| state.is_null());
        if token.is_some() {
            connect::resume(token);
        }
        store::timeline(|timeline| {
            if is_link { timeline.go_to(address) } else { timeline.return_to(&address) }
        });
        write_as(false);
    })
    .forget();
}

fn fragment() -> String {
    window().location().hash().unwrap_or_default()
}

fn write() {
    write_as(
        store::read(|state| state.timeline.address().view) != Address::parse(&fragment()).view,
    );
}

/// Writes the URL anew, which also takes a token out of it.
fn write_as(new_step: bool) {
    let fragment = store::read(|state| state.timeline.address().fragment());
    let location = window().location();
    let page = location.pathname().unwrap_or_default() + &location.search().unwrap_or_default();
    let url = if fragment.is_empty() { page } else { format!("{page}#{fragment}") };
    // A browser may refuse when it is asked too often. The next change tries again.
    _ = match new_step {
        true => history().push_state_with_url(&JsValue::TRUE, "", Some(&url)),
        false => history().replace_state_with_url(&JsValue::TRUE, "", Some(&url)),
    };
}
