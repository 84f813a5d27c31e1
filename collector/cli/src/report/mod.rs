//! `ringscope report`: the engine's analyses as tables or JSON.
//!
//! Each kind is a module that lays out one of the engine's reports. The JSON is the report itself.

mod calls;
mod counters;
mod late;
mod profile;
mod regions;
mod sched;
mod summary;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;
pub use profile::SampleArgs;
use ringscope_analysis::report::{self, Filter};
use ringscope_model::format;
use serde::Serialize;

use crate::reading::Reading;
use crate::record::values;
use crate::terminal::{note, write_json};
use crate::{load, progress};

#[derive(clap::Args)]
pub struct Args {
    kind: Kind,
    /// Files or directories that form one timeline; `-` is standard input
    #[arg(value_name = "FILE", default_value = "recording.rscope")]
    files: Vec<PathBuf>,
    /// Print one JSON object, with times in nanoseconds
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    narrowing: Narrowing,
    #[command(flatten)]
    profile: profile::ProfileArgs,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    late: late::Args,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Kind {
    /// The machine, the events and what was lost
    Summary,
    /// Each thread's time: running, waiting for a CPU and blocked
    Sched,
    /// What was late, and why
    Late,
    /// Totals of counters and timers
    Counters,
    /// Time in each named region
    Regions,
    /// The functions in which samples fell, or their call tree
    Profile,
    /// Each traced function's calls, times, callers and callees
    Calls,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Narrowing")]
pub struct Narrowing {
    /// Begin this long after the start of the recording, such as 1.5s or 200ms
    #[arg(long, value_name = "TIME", value_parser = parse_offset_ns)]
    from: Option<i64>,
    /// End this long after the start of the recording
    #[arg(long, value_name = "TIME", value_parser = parse_offset_ns)]
    to: Option<i64>,
    /// Only these processes
    #[arg(long, value_delimiter = ',')]
    pid: Vec<u32>,
    /// Only the threads with this name or id; repeatable
    #[arg(long, value_name = "NAME|TID")]
    thread: Vec<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.kind != Kind::Profile && args.profile != profile::ProfileArgs::default() {
        let message = "the options under Profile are for `report profile`\n";
        return Err(clap::Error::raw(ErrorKind::ArgumentConflict, message).into());
    }
    let filter = args.narrowing.into_filter()?;
    args.late.check(args.kind == Kind::Late)?;
    let mut model = load::new_model();
    model.keeps_events = args.kind == Kind::Summary && filter != Filter::default();
    let inputs = args.reading.open(&args.files)?;
    let model = load::load(model, &inputs, args.reading.binaries(), |_| Ok(()))?;

    let json = args.json;
    let mut status = ExitCode::SUCCESS;
    match args.kind {
        Kind::Summary => {
            print(json, &analyse(|| report::summary(&model, &filter)), summary::write)?
        }
        Kind::Sched => print(json, &analyse(|| report::sched(&model, &filter)), sched::write)?,
        Kind::Late => status = late::run(&args.late, json, &model, &filter)?,
        Kind::Counters => {
            print(json, &analyse(|| report::counters(&model, &filter)), counters::write)?
        }
        Kind::Regions => {
            print(json, &analyse(|| report::regions(&model, &filter)), regions::write)?
        }
        Kind::Profile => {
            let report = analyse(|| args.profile.report(&model, &filter))?;
            print(json, &report, |report, out| args.profile.write(report, out))?;
        }
        Kind::Calls => print(json, &analyse(|| report::calls(&model, &filter)), calls::write)?,
    }
    if args.kind != Kind::Summary {
        load::note_diagnostics(&model);
    }
    if filter.from_ns.is_some() && filter.window(&model).is_empty() {
        note!("--from is past the end, at {}", format::duration(model.range().len_ns()));
    }
    load::check_store(&model)?;
    Ok(status)
}

fn analyse<R>(work: impl FnOnce() -> R) -> R {
    progress::during("analysing", work)
}

fn print<R: Serialize>(
    json: bool,
    report: &R,
    write_text: impl FnOnce(&R, &mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match json {
        true => write_json(&mut out, report)?,
        false => write_text(report, &mut out)?,
    }
    out.flush()
}

impl Narrowing {
    pub fn into_filter(self) -> Result<Filter, clap::Error> {
        if self.from.zip(self.to).is_some_and(|(from, to)| from >= to) {
            return Err(clap::Error::raw(
                ErrorKind::ValueValidation,
                "--from must be before --to\n",
            ));
        }
        let mut filter = Filter::default();
        (filter.from_ns, filter.to_ns) = (self.from, self.to);
        (filter.pids, filter.threads) = (self.pid, self.thread);
        Ok(filter)
    }
}

fn parse_offset_ns(text: &str) -> Result<i64, String> {
    let offset = values::time(text)?;
    Ok(offset.as_nanos().try_into().unwrap_or(i64::MAX))
}

/// A time in a column. All have one unit, so that their sizes show at a glance.
fn milliseconds(ns: i64) -> String {
    let microseconds = (ns.unsigned_abs() + 500) / 1000;
    match ns {
        0 => "-".into(),
        _ => format!("{}.{:03}", format::count(microseconds / 1000), microseconds % 1000),
    }
}
