//! The viewer in Chromium: beside Perfetto UI, at large sizes, and live.

mod chrome_trace;
mod large;
mod live;
mod load;
mod page;
mod perfetto;
mod protobuf;

pub use large::{huge, scaling};
pub use live::live;

use super::cost::measure;
use super::round::Round;
use super::scheduler::{EVENTS, MANY_TASKS, SWITCH_LOAD};
use super::table::{Figure, Table, Target, Unit};
use anyhow::{Result, ensure};
use load::Load;
use page::Page;

const CHROME_TRACE_BYTES: u64 = 200_000_000;

pub fn switch_load(round: &Round, table: &mut Table) -> Result<()> {
    scheduling(SWITCH_LOAD, round, table)
}

pub fn many_tasks(round: &Round, table: &mut Table) -> Result<()> {
    scheduling(MANY_TASKS, round, table)
}

/// Perfetto gets the very same events, in the form that it reads fastest.
fn scheduling(load: &str, round: &Round, table: &mut Table) -> Result<()> {
    measure(&mut round.ringscope(&format!("record {EVENTS} -o r.rscope -- {load}")))?;
    let converted = round.dir.join("r.pftrace");
    let counts = protobuf::write(round.ringscope("stream --json -l r.rscope"), &converted)?;

    let (page, ours) = Page::load(round, &round.dir.join("r.rscope"))?;
    ensure!(page.events == counts.events, "the viewer has {} of {counts:?}", page.events);
    drop(page);
    let (theirs, runs) = perfetto::load(&converted, "sched")?;
    // It cannot know when the first task on a CPU began to run.
    ensure!(runs > counts.switches * 99 / 100, "Perfetto has {runs} runs of {counts:?}");
    compare(table, (&ours, &theirs), [Target::Ratio(0.1), Target::Ratio(0.2)]);

    let (page, ours) = Page::load(round, &converted)?;
    ensure!(page.events >= counts.switches, "the viewer has {} of {counts:?}", page.events);
    let name = "Until drawn, from Perfetto's file";
    let figure =
        Figure { name, unit: Unit::Seconds, peer: "Perfetto UI", target: Target::Ratio(0.2) };
    table.add(figure, ours.drawn_s, theirs.drawn_s);
    Ok(())
}

pub fn chrome_json(round: &Round, table: &mut Table) -> Result<()> {
    let path = round.dir.join("trace.json");
    let spans = chrome_trace::write(&path, CHROME_TRACE_BYTES)?;
    let (page, ours) = Page::load(round, &path)?;
    ensure!(page.events >= spans, "the viewer has {} events of {spans} spans", page.events);
    drop(page);
    let (theirs, slices) = perfetto::load(&path, "slice")?;
    ensure!(slices == spans, "Perfetto has {slices} of {spans} spans");
    compare(table, (&ours, &theirs), [Target::Ratio(0.2), Target::None]);
    Ok(())
}

fn compare(table: &mut Table, (ours, theirs): (&Load, &Load), [time, memory]: [Target; 2]) {
    let figure = |name, unit, target| Figure { name, unit, peer: "Perfetto UI", target };
    table.add(figure("Until drawn", Unit::Seconds, time), ours.drawn_s, theirs.drawn_s);
    let growth = figure("Growth of the renderer", Unit::Bytes, memory);
    table.add(growth, ours.grown_bytes, theirs.grown_bytes);
}
