//! Opens each file in a folder of other tools' files, natively and in Chromium, and checks what it
//! holds against what the folder says.

mod expected;

use crate::browser::{self, Browser};
use crate::process::{Run, command};
use crate::{cargo, programs};
use anyhow::{Context, Result, ensure};
use expected::Expected;
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// `perf sched latency` prints microseconds.
const DELAY_TOLERANCE_NS: f64 = 1000.0;

struct Checker {
    ringscope: PathBuf,
    browser: Browser,
    start_page: String,
}

pub fn run(corpus: &Path) -> Result<()> {
    let corpus =
        corpus.canonicalize().with_context(|| format!("cannot open {}", corpus.display()))?;
    let files = expected::read(&corpus)?;
    ensure!(
        !files.is_empty(),
        "{} has no MANIFEST.tsv or README.md that lists files",
        corpus.display()
    );
    programs::install(programs::FOR_CORPUS)?;
    let given = env::var_os("RINGSCOPE_CORPUS_BINARY").map(PathBuf::from);
    let ringscope = given.map_or_else(cargo::build_tests, Ok)?;
    let (_server, start_page) = browser::serve(&ringscope, &[])?;
    let checker = Checker { ringscope, browser: Browser::start()?, start_page };
    let mut failures = 0;
    for file in &files {
        let name = file.path.strip_prefix(&corpus)?.display();
        match checker.check(file) {
            Ok(total) => println!("ok     {total:>6}  {name}"),
            Err(error) => {
                failures += 1;
                println!("FAILED         {name}: {error:#}");
            }
        }
    }
    ensure!(failures == 0, "{failures} of {} files are not read as expected", files.len());
    Ok(())
}

impl Checker {
    /// Returns the number of events.
    fn check(&self, file: &Expected) -> Result<u64> {
        let summary = self.report("summary", &file.path)?;
        let total = summary["total"].as_u64().context("the summary has no total")?;
        same("events", total, file.total)?;
        let events = summary["events"].as_object().into_iter().flatten();
        let switches = events.filter(|(name, _)| name.ends_with("sched_switch"));
        same("switches", switches.filter_map(|(_, count)| count.as_u64()).sum(), file.switches)?;
        for (function, count) in &file.calls {
            let report = self.report("calls", &file.path)?;
            let found = rows(&report["functions"]).find(|row| row["name"] == **function);
            same(function, found.and_then(|row| row["calls"].as_u64()).unwrap_or(0), Some(*count))?;
        }
        self.check_delays(file)?;
        self.check_blame(file)?;
        self.check_deadlines(file)?;

        self.browser.open(&self.start_page)?;
        self.browser.upload(&files_of(&file.path)?)?;
        same("events when uploaded", self.browser.wait_until_ready()?, Some(total))?;
        // Only perf's files are read out of order, and are prepared by the server.
        if rows(&summary["sources"]).any(|source| source["format"] == "perf.data") {
            let (_server, url) = browser::serve(&self.ringscope, &[&file.path])?;
            self.browser.open(&url)?;
            same("events when served", self.browser.wait_until_ready()?, Some(total))?;
        }
        Ok(total)
    }

    /// A file with a stated delay has the output of `perf sched latency` in `NAME.latency.txt.xz`.
    fn check_delays(&self, file: &Expected) -> Result<()> {
        let Some(longest_ms) = file.longest_delay_ms else { return Ok(()) };
        let report = self.report("sched", &file.path)?;
        let delays = rows(&report["threads"]).filter_map(|thread| thread["max_delay_ns"].as_f64());
        let longest_ns = delays.fold(0.0, f64::max);
        ensure!(
            (longest_ns - longest_ms * 1e6).abs() <= DELAY_TOLERANCE_NS,
            "the longest delay is {longest_ns} ns"
        );
        let latency = file.path.components().as_path().with_extension("latency.txt.xz");
        let text = command("xz", "--decompress --stdout").arg(&latency).read()?;
        let delays: Vec<_> = text.lines().filter_map(longest_delay).collect();
        ensure!(!delays.is_empty(), "{} lists no thread", latency.display());
        for (tid, perf_ns) in delays {
            let thread = rows(&report["threads"]).find(|thread| thread["tid"] == tid);
            let our_ns = thread.and_then(|thread| thread["max_delay_ns"].as_f64()).unwrap_or(0.0);
            // perf misses the wait after a switch in the state `R+`.
            let was_preempted = thread.is_some_and(|thread| thread["preemptions"] != 0);
            let agrees =
                (our_ns - perf_ns).abs() <= DELAY_TOLERANCE_NS || was_preempted && our_ns > perf_ns;
            ensure!(
                agrees,
                "the longest delay of thread {tid} is {our_ns} ns, and {perf_ns} ns to perf"
            );
        }
        Ok(())
    }

    /// Where a file has a stated delay, `hog` has preempted `periodic` for that long.
    fn check_blame(&self, file: &Expected) -> Result<()> {
        if file.longest_delay_ms.is_none() {
            return Ok(());
        }
        let worst = &self.report("late", &file.path)?["incidents"][0];
        let is_right = worst["name"] == "periodic" && worst["causes"][0]["name"] == "hog";
        ensure!(is_right, "the first finding is {}", worst["text"]);
        Ok(())
    }

    /// In `sched.data`, the timer of `periodic` often fires inside a soft interrupt.
    fn check_deadlines(&self, file: &Expected) -> Result<()> {
        if !file.path.ends_with("guest/sched.data") {
            return Ok(());
        }
        for (limit, misses) in [("60ms", 0), ("5ms", 31)] {
            let report = self.report(&format!("late --deadline periodic={limit}"), &file.path)?;
            let found = report["deadlines"][0]["misses"].as_u64().context("no deadline")?;
            same(&format!("misses of {limit}"), found, Some(misses))?;
        }
        Ok(())
    }

    fn report(&self, kind: &str, file: &Path) -> Result<Value> {
        let json = command(&self.ringscope, &format!("report {kind} --json")).arg(file).read()?;
        Ok(serde_json::from_str(&json)?)
    }
}

/// From `name:tid | ... | max: 53.951 ms | ...`, in nanoseconds.
fn longest_delay(line: &str) -> Option<(u64, f64)> {
    let tid = line.split('|').next()?.trim().rsplit(':').next()?.parse().ok()?;
    let delay_ms: f64 = line.split_once("max:")?.1.split_whitespace().next()?.parse().ok()?;
    Some((tid, delay_ms * 1e6))
}

fn rows(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn same(what: &str, found: u64, expected: Option<u64>) -> Result<()> {
    let expected = expected.unwrap_or(found);
    ensure!(found == expected, "{found} {what}, where {expected} are expected");
    Ok(())
}

fn files_of(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect()
}
