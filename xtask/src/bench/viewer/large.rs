//! How time and memory grow with the size of a recording.

use super::page::{self, Page, number};
use crate::bench::cost::measure;
use crate::bench::round::Round;
use crate::bench::scheduler::EVENTS;
use crate::bench::table::{Figure, Table, Target, Unit};
use anyhow::{Result, ensure};
use std::path::PathBuf;
use std::process::Command;

const FRAME_MS: f64 = 1000.0 / 60.0;
const RENDERER_BYTES: f64 = 1e9;
/// With its system calls, the switch load gets to a large size in a third of the time.
const SYSTEM_CALLS: &str = "-e raw_syscalls:sys_enter -e raw_syscalls:sys_exit -m 32M";
/// A loop of `perf bench sched pipe` on one CPU then makes at least this many events.
const EVENTS_PER_LOOP: u64 = 11;
/// They make a perf.data of more than 4 GiB.
const PERF_DATA_MILLIONS: u64 = 36;

pub fn scaling(round: &Round, table: &mut Table) -> Result<()> {
    let mut times_s = Vec::new();
    for millions in [2, 20] {
        let file = recording(round, millions)?;
        let report = measure(round.ringscope("report sched").arg(&file))?;
        let (page, load) = Page::load(round, &file)?;
        // The recordings are only about that large.
        let exactly = (millions * 1_000_000) as f64 / page.events as f64;
        times_s.push([report.wall_s * exactly, load.drawn_s * exactly]);
    }
    let names = ["`report sched`, 20 million events", "Until drawn, 20 million events"];
    for (index, name) in names.into_iter().enumerate() {
        let (peer, target) = ("2 million events", Target::Ratio(11.0));
        let figure = Figure { name, unit: Unit::Seconds, peer, target };
        table.add(figure, times_s[1][index], times_s[0][index]);
    }
    Ok(())
}

pub fn huge(round: &Round, table: &mut Table) -> Result<()> {
    let (small, large) = (recording(round, 1)?, recording(round, 200)?);
    let gestures = |page: Page| page::call(&page.browser, "sleep(2000).then(panAndZoom)");
    let in_small = gestures(Page::load(round, &small)?.0)?;

    let (page, load) = Page::load(round, &large)?;
    ensure!(page.events >= 200_000_000, "{} has {} events", large.display(), page.events);
    let (second, gigabyte) = (Target::AtMost(1.0), Target::AtMost(RENDERER_BYTES));
    table.add_alone(
        "200 million events: first picture",
        Unit::Seconds,
        second,
        page.first_picture_s,
    );
    table.add_alone("All drawn", Unit::Seconds, Target::None, load.drawn_s);
    table.add_alone("The renderer's peak", Unit::Bytes, gigabyte, load.peak_bytes);
    let in_large = gestures(page)?;
    for (name, key, target) in [
        ("A frame of a pan or zoom, mean", "meanFrameMs", Target::Ratio(1.5)),
        ("Until all its tiles are exact, p95", "p95ExactMs", Target::None),
    ] {
        let figure = Figure { name, unit: Unit::Milliseconds, peer: "1 million events", target };
        table.add(figure, number(&in_large, key)?, number(&in_small, key)?);
    }
    let p95_ms = number(&in_large, "p95FrameMs")?;
    table.add_alone("A frame, p95", Unit::Milliseconds, Target::AtMost(FRAME_MS), p95_ms);
    let report = measure(round.ringscope("report sched").arg(&large))?;
    let memory_bytes = report.peak_memory_bytes as f64;
    table.add_alone("`report sched` memory", Unit::Bytes, Target::None, memory_bytes);

    let file = round.kept("huge.data", |path| {
        let mut perf = round.perf(&format!("record {EVENTS} {SYSTEM_CALLS} -o"));
        measure(with_load(perf.arg(path), PERF_DATA_MILLIONS)).map(drop)
    })?;
    ensure!(file.metadata()?.len() > 4 << 30, "{} is not over 4 GiB", file.display());
    let (page, load) = Page::load(round, &file)?;
    let samples = round.perf_samples(&file.to_string_lossy())?;
    ensure!(page.events as f64 == samples, "the viewer has {} of {samples} samples", page.events);
    let name = "A perf.data over 4 GiB: first picture";
    table.add_alone(name, Unit::Seconds, second, page.first_picture_s);
    table.add_alone("All of it drawn", Unit::Seconds, Target::None, load.drawn_s);
    table.add_alone("The renderer's peak on it", Unit::Bytes, gigabyte, load.peak_bytes);
    Ok(())
}

/// The switch load, run for long enough to make at least that many events.
fn recording(round: &Round, millions: u64) -> Result<PathBuf> {
    round.kept(&format!("{millions}M.rscope"), |path| {
        let mut record = round.ringscope(&format!("record {EVENTS} {SYSTEM_CALLS} -o"));
        measure(with_load(record.arg(path), millions)).map(drop)
    })
}

fn with_load(recorder: &mut Command, millions: u64) -> &mut Command {
    let loops = (millions * 1_000_000).div_ceil(EVENTS_PER_LOOP);
    recorder.args(format!("-- taskset -c 1 perf bench sched pipe -l {loops}").split(' '))
}
