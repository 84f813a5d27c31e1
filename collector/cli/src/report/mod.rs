//! `ringscope report`: any of the [`REPORTS`] as text, JSON, CSV or Parquet.

mod options;
mod output;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use options::RequestArgs;
use output::OutputArgs;
use ringscope_analysis::report::{self, REPORTS, ReportKind};
use ringscope_model::format;

use crate::reading::Reading;
use crate::terminal::{is_closed_pipe, note};
use crate::{load, progress};

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = kind_parser())]
    kind: ReportKind,
    /// Files or directories that form one timeline; `-` is standard input
    #[arg(value_name = "FILE", default_value = "recording.rscope")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    request: RequestArgs,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (kind, is_gate) = (args.kind, args.request.is_gate());
    let mut request = args.request.into_request(kind.name)?;
    if !args.output.is_json() {
        request.late.max_causes = report::MAX_TOLD_CAUSES;
    }
    let mut model = load::new_model();
    model.events.set_kept((kind.needs_events)(&request));
    let inputs = args.reading.open(&args.files)?;
    let model = load::load(model, &inputs, args.reading.binaries(), |_| Ok(()))?;

    let report = progress::during("analysing", || (kind.run)(&model, &request))?;
    let failures = if is_gate { report.failures(&model, &request) } else { Vec::new() };
    match args.output.write(&*report, &model, &request, &inputs) {
        // A reader that stops early, as `head` does, must not turn a miss into success.
        Err(error) if !failures.is_empty() && is_closed_pipe(&error) => {}
        written => written?,
    }
    failures.iter().for_each(|failure| note!("{failure}"));
    // A summary has them in its text and its JSON.
    if kind.name != "summary" || args.output.is_one_table() {
        load::note_diagnostics(&model);
    }
    if request.filter.from_ns.is_some() && request.filter.window(&model).is_empty() {
        note!("--from is past the end, at {}", format::duration(model.range().len_ns()));
    }
    load::check_store(&model)?;
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn kind_parser() -> impl TypedValueParser<Value = ReportKind> {
    let values = REPORTS.iter().map(|kind| PossibleValue::new(kind.name).help(kind.about));
    PossibleValuesParser::new(values).try_map(|name| report::find(&name).ok_or("unknown"))
}
