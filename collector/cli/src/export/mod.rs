//! `ringscope export`: any input, or a part of it, in a format for another tool or in our own.

mod destination;
mod parquet;

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::error::ErrorKind;
pub use destination::Destination;
pub use parquet::write_report_tables;
use ringscope_analysis::late;
use ringscope_analysis::profile::{Profile, Weight, weigh};
use ringscope_analysis::report::Filter;
use ringscope_engine::handover;
use ringscope_export::{
    FindingPlace, FirstView, Redaction, RedactionRules, write_chrome, write_excerpt, write_folded,
    write_html, write_pprof,
};
use ringscope_model::Model;
use ringscope_model::format;

use crate::load;
use crate::narrowing::{Narrowing, SampleArgs};
use crate::reading::Reading;
use crate::serve::VIEWER_FILES;
use crate::terminal::note;

#[derive(clap::Args)]
pub struct Args {
    /// Files or directories that form one timeline; `-` is standard input
    #[arg(value_name = "FILE", default_value = "recording.rscope")]
    files: Vec<PathBuf>,
    /// What to write
    #[arg(short, long)]
    format: Format,
    /// The file to write, or `-` for standard output; for parquet, a directory
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Leave out what would identify the machine, its users and its other programs
    #[arg(long)]
    redact: bool,
    /// With --redact, take out this word too, wherever it stands; repeatable
    #[arg(long, value_name = "WORD", requires = "redact")]
    hide: Vec<String>,
    /// With --redact, leave this other program its name; repeatable
    #[arg(long, value_name = "PROGRAM", requires = "redact")]
    keep: Vec<String>,
    /// Only the range and the threads of this incident of `report late`; 1 is the worst
    #[arg(long, value_name = "NUMBER", value_parser = clap::value_parser!(u32).range(1..))]
    finding: Option<u32>,
    #[command(flatten)]
    narrowing: Narrowing,
    #[command(flatten, next_help_heading = "Folded and pprof")]
    samples: SampleArgs,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// JSON for Perfetto UI and chrome://tracing: scheduling, spans, counters and flows
    Chrome,
    /// A line for each sampled stack, for flame graph tools
    Folded,
    /// One page with the viewer and the data, which opens from disk
    Html,
    /// A profile for pprof
    Pprof,
    /// Tables for DuckDB, Spark or ClickHouse
    Parquet,
    /// One recording that stands alone, with the names of its functions
    Rscope,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let Args {
        files,
        format,
        output,
        redact,
        mut hide,
        keep,
        finding,
        narrowing,
        samples,
        reading,
    } = args;
    let filter = narrowing.into_filter()?;
    if samples != SampleArgs::default() && !matches!(format, Format::Folded | Format::Pprof) {
        let message = "--event and --weight are for --format folded and pprof\n";
        return Err(clap::Error::raw(ErrorKind::ArgumentConflict, message).into());
    }
    let inputs = reading.open(&files)?;
    let users = ["USER", "SUDO_USER"].into_iter().filter_map(|name| env::var(name).ok());
    hide.extend(users.filter(|user| user != "root"));
    let rules = RedactionRules { hidden_words: hide, kept_programs: keep };
    let (mut redaction, mut place) = (None, None);
    let mut read = || {
        let mut model = load::new_model();
        // Without events, the kernel's spans and instants have no fields either.
        model.events.set_kept(!matches!(format, Format::Folded | Format::Pprof));
        let model = load::load(model, &inputs, reading.binaries(), |_| Ok(()))?;
        load::note_diagnostics(&model);
        let is_past_end = filter.from_ns.is_some() && filter.window(&model).is_empty();
        let end = format::duration(model.range().len_ns());
        ensure!(!is_past_end, "--from is past the end, at {end}");
        redaction = redact.then(|| Redaction::new(&model, &rules));
        let mut filter = filter.clone();
        if let Some(number) = finding {
            let found = find(&model, &filter, number)?;
            (filter, place) = (found.0, Some(found.1));
        }
        match &mut redaction {
            // Those two redact as they write.
            Some(redaction) if !matches!(format, Format::Html | Format::Rscope) => {
                let redacted = handover::redacted(&model, &filter, redaction, load::new_model())?;
                load::check_store(&model).map(|()| redacted)
            }
            _ => Ok((model, filter)),
        }
    };
    if format == Format::Parquet {
        parquet::export(&output, &inputs, read)?;
    } else {
        let destination = Destination::create(&output, &inputs)?;
        let (model, filter) = read()?;
        let redaction = redaction.as_mut();
        match format {
            Format::Folded => {
                let (profile, _) = profile(&model, &filter, &samples, Weight::Samples)?;
                destination.write(&model, |out| write_folded(&model, &profile, out))
            }
            Format::Pprof => {
                let (profile, weight) = profile(&model, &filter, &samples, Weight::OnCpu)?;
                let window = filter.window(&model);
                destination.write(&model, |out| write_pprof(&model, &profile, weight, window, out))
            }
            Format::Html => {
                let page = (VIEWER_FILES, FirstView { finding: place, ..FirstView::default() });
                destination.write(&model, |out| write_html(&model, &filter, redaction, page, out))
            }
            Format::Rscope => {
                destination.write(&model, |out| write_excerpt(&model, &filter, redaction, out))
            }
            _ => destination.write(&model, |out| write_chrome(&model, &filter, out)),
        }?;
    }
    redaction.iter().flat_map(|it| it.kept().lines()).for_each(|line| note!("{line}"));
    Ok(ExitCode::SUCCESS)
}

/// The part of the recording that one finding needs, and where that finding is.
fn find(model: &Model, filter: &Filter, number: u32) -> Result<(Filter, FindingPlace)> {
    let incidents = late::report(model, filter, &late::Options::default()).incidents;
    let incident = incidents.get(number as usize - 1).with_context(|| {
        let count = format::counted(incidents.len() as u64, "finding");
        format!("there is no finding {number}; `report late --json` lists {count}")
    })?;
    let place = FindingPlace::of(incident, model.range().start);
    let (range, tracks) = handover::part_for(model, incident.thread, place.range);
    Ok((handover::filter_of(model, Some(range), &tracks), place))
}

fn profile(
    model: &Model,
    filter: &Filter,
    samples: &SampleArgs,
    default: Weight,
) -> Result<(Profile, Weight)> {
    ensure!(
        !model.samples.is_empty(),
        "there are no sampled stacks to export; record without -e, or with -e cpu-clock"
    );
    let selection = samples.choice().selection(model, filter, default)?;
    Ok((weigh(model, &selection), selection.weight))
}
