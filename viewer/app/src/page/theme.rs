//! Light and dark. The theme follows the system's until the user picks the other one.

use gloo::events::EventListener;
use gloo::utils::{document_element, window};
use web_sys::{MediaQueryList, Storage};

use super::store;

const STORAGE_KEY: &str = "ringscope.theme";

pub fn start() {
    let follow = || {
        let chosen = storage().and_then(|storage| storage.get_item(STORAGE_KEY).ok()?);
        apply(chosen.map_or_else(system_is_dark, |name| name == "dark"));
    };
    follow();
    if let Some(query) = system_query() {
        EventListener::new(&query, "change", move |_| follow()).forget();
    }
}

pub fn toggle() {
    let dark = !store::read(|state| state.dark);
    apply(dark);
    // Without storage, the choice lasts until the page is closed.
    _ = storage().map(|storage| match dark == system_is_dark() {
        true => storage.remove_item(STORAGE_KEY),
        false => storage.set_item(STORAGE_KEY, name(dark)),
    });
}

fn apply(dark: bool) {
    document_element().set_attribute("data-theme", name(dark)).expect("the name is valid");
    store::update(|state| state.dark = dark);
}

fn name(dark: bool) -> &'static str {
    if dark { "dark" } else { "light" }
}

fn system_is_dark() -> bool {
    system_query().is_some_and(|query| query.matches())
}

fn system_query() -> Option<MediaQueryList> {
    window().match_media("(prefers-color-scheme: dark)").ok()?
}

fn storage() -> Option<Storage> {
    window().local_storage().ok()?
}
