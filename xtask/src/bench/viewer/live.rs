//! From an event in the kernel to its pixel in a live view.

use super::page::{self, number};
use crate::bench::round::Round;
use crate::bench::table::{Table, Target, Unit};
use crate::browser::{self, Browser};
use crate::process::Run;
use anyhow::{Result, ensure};
use std::fs;

const EVENTS_PER_S: f64 = 100_000.0;
const WATCHED_MS: u32 = 20_000;
/// Small enough to be reached before the first look at the memory.
const BUDGET_MIB: u32 = 8;

pub fn live(round: &Round, table: &mut Table) -> Result<()> {
    fs::write(round.dir.join("paced.c"), include_str!("../workloads/paced.c"))?;
    round.command("cc", "-O2 paced.c -pthread -o paced").read()?;
    let browser = Browser::start()?;
    let mut live =
        round.ringscope("live --no-open --listen 127.0.0.1:0 -o r -- taskset -c 1 ./paced");
    let (server, url) = browser::start_server(live.arg((3 * WATCHED_MS / 1000 + 5).to_string()))?;
    browser.open(&url.replace('#', &format!("?memory={BUDGET_MIB}#")))?;

    let seen = page::call(&browser, &format!("sleep(2000).then(() => followLive({WATCHED_MS}))"))?;
    let before_bytes = browser.renderer_bytes("VmRSS")? as f64;
    page::call(&browser, &format!("sleep({})", 2 * WATCHED_MS))?;
    let grown_bytes = browser.renderer_bytes("VmRSS")? as f64 - before_bytes;
    page::call(&browser, "sleep(4000)")?;
    server.interrupt()?;

    let rate = number(&seen, "eventsPerS")?;
    ensure!(rate >= EVENTS_PER_S, "the viewer got only {rate:.0} events a second");
    table.add_alone("Events a second", Unit::Count, Target::None, rate);
    table.add_alone("Events lost", Unit::Count, Target::Zero, round.summary("r", "lost")?);
    let (unit, target) = (Unit::Milliseconds, Target::AtMost(150.0));
    table.add_alone("From event to pixel, p95", unit, target, number(&seen, "p95Ms")?);
    table.add_alone("Behind at the end", unit, Target::None, number(&seen, "lastMs")?);
    table.add_alone(
        "Growth of the renderer in the next 40 s",
        Unit::Bytes,
        Target::None,
        grown_bytes,
    );
    Ok(())
}
