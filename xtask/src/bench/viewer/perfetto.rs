//! Perfetto UI, timed as our viewer is.

use super::load::Load;
use crate::browser::Browser;
use crate::{cargo, readers, static_files};
use anyhow::{Context, Result};
use std::path::Path;

/// Also returns how many rows Perfetto then has in `table`.
pub fn load(file: &Path, table: &str) -> Result<(Load, u64)> {
    readers::install()?;
    let port = static_files::serve(cargo::target_dir()?.join("readers/perfetto"))?;
    let browser = Browser::start()?;
    browser.open(&format!("http://127.0.0.1:{port}/#!/viewer"))?;
    let call = |expression: &str| {
        browser.script(&format!("{}\nreturn {expression}", include_str!("perfetto.js")))
    };
    call("watchPerfetto()")?;
    let before_bytes = browser.renderer_bytes("VmHWM")? as f64;
    browser.upload_to("input.trace_file", &[file.to_owned()])?;
    let drawn_s = call("perfettoDrawnMs()")?.as_f64().context("Perfetto gave no time")? / 1e3;
    let peak_bytes = browser.renderer_bytes("VmHWM")? as f64;
    let rows = call(&format!("perfettoRows({table:?})"))?.as_u64().context("it gave no count")?;
    Ok((Load { drawn_s, peak_bytes, grown_bytes: peak_bytes - before_bytes }, rows))
}
