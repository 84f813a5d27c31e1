//! Our viewer, timed from within by `page.js`.

use super::load::Load;
use crate::bench::round::Round;
use crate::browser::{self, Background, Browser};
use anyhow::{Context, Result};
use serde_json::Value;
use std::path::Path;

pub struct Page {
    pub browser: Browser,
    pub events: u64,
    /// From choosing the file until the timeline first showed a part of it.
    pub first_picture_s: f64,
    _server: Background,
}

impl Page {
    pub fn load(round: &Round, file: &Path) -> Result<(Self, Load)> {
        let (server, url) = browser::serve(round.binary(), &[])?;
        let browser = Browser::start()?;
        browser.open(&url)?;
        call(&browser, "watchLoading()")?;
        let before_bytes = browser.renderer_bytes("VmHWM")? as f64;
        browser.upload(&[file.to_owned()])?;
        let times = browser.script("return window.loading")?;
        let peak_bytes = browser.renderer_bytes("VmHWM")? as f64;

        let drawn_s = number(&times, "drawnMs")? / 1e3;
        let first_picture_s = number(&times, "firstPictureMs")? / 1e3;
        let events = browser.wait_until_ready()?;
        let load = Load { drawn_s, peak_bytes, grown_bytes: peak_bytes - before_bytes };
        Ok((Self { browser, events, first_picture_s, _server: server }, load))
    }
}

/// Evaluates an expression that may use the functions of `page.js`.
pub fn call(browser: &Browser, expression: &str) -> Result<Value> {
    browser.script(&format!("{}\nreturn {expression}", include_str!("page.js")))
}

pub fn number(object: &Value, key: &str) -> Result<f64> {
    object[key].as_f64().with_context(|| format!("the page gave no {key}, but {object}"))
}
