//! `ringscope diff`: what changed between two recordings, and a gate on it.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use ringscope_analysis::diff::{self, DiffReport, Digest, Kind, Overview};
use ringscope_analysis::gate;
use ringscope_analysis::table::ColumnType::Text;
use ringscope_analysis::table::{Layout, Table};
use ringscope_model::format::{count, counted, duration};

use crate::reading::Naming;
use crate::terminal::{note, write_json};
use crate::{inputs, load, progress, table};

#[derive(clap::Args)]
pub struct Args {
    /// A recording, a directory, or a file of another tool
    before: PathBuf,
    /// The same, of the run to judge
    after: PathBuf,
    /// Print one JSON object with every name, and times in nanoseconds
    #[arg(long)]
    json: bool,
    /// Exit with 1 if anything grew by more than this, such as 10%, and by more than its noise,
    /// or if missing data could hide that
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    fail_over: Option<f64>,
    /// Compare only these
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = kind_parser())]
    only: Vec<Kind>,
    /// Print this many rows of each table
    #[arg(long, value_name = "ROWS", default_value_t = 15)]
    top: usize,
    #[command(flatten, next_help_heading = "Reading")]
    naming: Naming,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let [before, after] = [digest(&args.before, &args.naming)?, digest(&args.after, &args.naming)?];
    let mut report = diff::compare(&before, &after);
    report.changes.retain(|kind, _| args.only.is_empty() || args.only.contains(kind));

    let mut out = BufWriter::new(io::stdout().lock());
    let printed = match args.json {
        true => write_json(&mut out, &report),
        false => table::print(&layout(&report, &args)),
    };
    // A reader that has seen enough, as `head` does, must not turn a failed gate into a pass.
    let printed = printed.and_then(|()| out.flush());
    let judge = |percent| gate::growth_failures(&report, [&before, &after], percent);
    let failures = args.fail_over.map(judge).unwrap_or_default();
    if !failures.is_empty() {
        failures.iter().for_each(|failure| note!("{failure}"));
        return Ok(ExitCode::FAILURE);
    }
    printed?;
    Ok(ExitCode::SUCCESS)
}

fn digest(path: &Path, naming: &Naming) -> Result<Digest> {
    let mut model = load::new_model();
    model.events.set_kept(false);
    let model =
        load::load(model, &inputs::open(&[path.to_owned()])?, naming.binaries(), |_| Ok(()))?;
    load::note_diagnostics(&model);
    let digest = progress::during("analysing", || Digest::new(&model));
    load::check_store(&model)?;
    Ok(digest)
}

fn layout(report: &DiffReport, args: &Args) -> Layout {
    let sides = [("Before", &args.before, report.before), ("After", &args.after, report.after)];
    let sides = Table::of("", sides)
        .column("Side", Text, |(side, ..)| side)
        .column("File", Text, |(_, path, _)| path.display().to_string())
        .column("Recording", Text, |(.., overview)| overview_text(overview));
    let mut layout = Layout::from([sides.headless().finish()]);
    for (&kind, changes) in &report.changes {
        let (shown, rest) = changes.split_at(changes.len().min(args.top));
        layout.table(diff::changes_table(kind, shown));
        if !rest.is_empty() {
            let marked = rest.iter().filter(|change| change.significant).count();
            layout.line(format!(
                "and {} smaller, {marked} of them marked; --top shows more",
                rest.len()
            ));
        }
        layout.gap();
    }
    layout.line(match report.changes.values().all(Vec::is_empty) {
        true => "Nothing to compare: no regions, calls, counters, timers, delays or samples.",
        false => "▲ and ▼ mark what changed by more than its noise.",
    });
    layout
}

fn overview_text(overview: Overview) -> String {
    let Overview { duration_ns, events, lost, complete, .. } = overview;
    let state = if complete { "" } else { ", incomplete" };
    format!("{}, {}, {} lost{state}", duration(duration_ns), counted(events, "event"), count(lost))
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok();
    percent
        .filter(|percent: &f64| percent.is_finite() && *percent >= 0.0)
        .ok_or("expected a percentage, such as 10%")
}

fn kind_parser() -> impl TypedValueParser<Value = Kind> {
    let find = |name: String| Kind::ALL.iter().copied().find(|kind| kind.name() == name);
    PossibleValuesParser::new(Kind::ALL.iter().map(|kind| kind.name()))
        .try_map(move |name| find(name).ok_or("unknown"))
}
