//! The page: Yew components around one [`store`], which asks the worker for all that it shows.

mod app;
mod asking;
mod collectors;
mod connect;
mod current_engine;
mod drawer;
mod engine;
mod export;
mod exported;
mod files;
mod help;
mod history;
mod hooks;
mod keys;
mod opening;
mod own_files;
mod panel_state;
mod panels;
mod recording;
mod search;
mod shared;
mod start;
mod steady_clock;
mod store;
mod theme;
mod tile_fetcher;
mod timeline;
mod top_bar;
mod watched_query;
mod widgets;

use wasm_bindgen::prelude::wasm_bindgen;

/// Called once by `page.js`, with the files that the page is made of.
#[wasm_bindgen]
pub fn start_page(files: Vec<web_sys::File>) {
    own_files::keep(files);
    let root =
        gloo::utils::document().get_element_by_id("app").expect("index.html has the app's root");
    root.set_text_content(None);
    theme::start();
    recording::start();
    opening::start();
    collectors::hold_memory_level();
    history::start();
    exported::start();
    keys::start();
    yew::Renderer::<app::App>::with_root(root).render();
}
