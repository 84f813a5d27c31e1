//! The ringscope viewer: one wasm module that runs twice, as the page and as its worker.
//!
//! `timeline` and `draw` are plain Rust and are tested natively. `page` (Yew and the canvas) and
//! `worker` (the engine's host) need a browser, and talk only in `ringscope_engine::view` messages.
#![cfg(any(test, target_arch = "wasm32"))]
#![cfg_attr(not(target_arch = "wasm32"), allow(dead_code, unused_imports))]

mod clock;
mod draw;
mod flame;
#[cfg(target_arch = "wasm32")]
mod page;
mod source_path;
#[cfg(test)]
mod tests;
mod timeline;
#[cfg(target_arch = "wasm32")]
mod worker;
