//! `ringscope export`: any input, or a part of it, in a format for another tool or in our own.

mod destination;
mod parquet;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::error::ErrorKind;
pub use destination::Destination;
pub use parquet::write_report_tables;
use ringscope_analysis::profile::{Profile, Weight, weigh};
use ringscope_analysis::report::Filter;
use ringscope_export::{write_chrome, write_folded, write_pprof, write_rscope};
use ringscope_model::Model;
use ringscope_model::format;

use crate::load;
use crate::narrowing::{Narrowing, SampleArgs};
use crate::reading::Reading;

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
    /// A profile for pprof
    Pprof,
    /// Tables for DuckDB, Spark or ClickHouse
    Parquet,
    /// One recording that stands alone, with the names of its functions
    Rscope,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let Args { files, format, output, narrowing, samples, reading } = args;
    let filter = narrowing.into_filter()?;
    if samples != SampleArgs::default() && !matches!(format, Format::Folded | Format::Pprof) {
        let message = "--event and --weight are for --format folded and pprof\n";
        return Err(clap::Error::raw(ErrorKind::ArgumentConflict, message).into());
    }
    let inputs = reading.open(&files)?;
    let read = || {
        let mut model = load::new_model();
        // Without events, the kernel's spans and instants have no fields either.
        model.events.set_kept(!matches!(format, Format::Folded | Format::Pprof));
        let model = load::load(model, &inputs, reading.binaries(), |_| Ok(()))?;
        load::note_diagnostics(&model);
        let is_past_end = filter.from_ns.is_some() && filter.window(&model).is_empty();
        let end = format::duration(model.range().len_ns());
        ensure!(!is_past_end, "--from is past the end, at {end}");
        Ok(model)
    };
    if format == Format::Parquet {
        parquet::export(&output, &inputs, &filter, read)?;
        return Ok(ExitCode::SUCCESS);
    }

    let destination = Destination::create(&output, &inputs)?;
    let model = read()?;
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
        Format::Rscope => destination.write(&model, |out| write_rscope(&model, &filter, out)),
        _ => destination.write(&model, |out| write_chrome(&model, &filter, out)),
    }?;
    Ok(ExitCode::SUCCESS)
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
