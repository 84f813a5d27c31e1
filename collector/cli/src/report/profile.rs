//! `report profile`.

use std::io::{self, Write};

use anyhow::{Result, bail};
use ringscope_analysis::profile::{Selection, Weight, WeightUnit};
use ringscope_analysis::report::{self, Filter, FunctionShare, ProfileParts, ProfileReport};
use ringscope_model::format::{count, counted, duration};
use ringscope_model::{Measure, Model};

use crate::table::Column::{Left, Right};
use crate::table::Table;

/// Deeper levels of the tree get no more indentation, and a number instead.
const MAX_INDENT: u32 = 60;

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Profile")]
pub struct ProfileArgs {
    /// Print the call tree
    #[arg(long)]
    tree: bool,
    /// Print the call tree from the functions that ran up to their callers
    #[arg(long, conflicts_with = "lines")]
    inverted: bool,
    /// Print the hottest source lines
    #[arg(long, conflicts_with = "tree")]
    lines: bool,
    #[command(flatten)]
    samples: SampleArgs,
    /// Leave out of tables what has a smaller share [default: 0.1, and 0.5 in a tree]
    #[arg(long, value_name = "PERCENT")]
    percent_limit: Option<f64>,
}

/// Which samples count, and for how much.
#[derive(clap::Args, Default, PartialEq)]
pub struct SampleArgs {
    /// Use the samples of this event, where there are several
    #[arg(short, long, value_name = "NAME")]
    event: Option<String>,
    /// What a stack counts for [default: samples]
    #[arg(long)]
    weight: Option<WeightArg>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum WeightArg {
    /// One for each sample
    Samples,
    /// The time, cycles or other events that a sample stands for
    OnCpu,
    /// The time until the thread ran again; needs `record --off-cpu`
    OffCpu,
    /// Time on and off the CPU
    Wall,
}

impl SampleArgs {
    pub fn selection(&self, model: &Model, filter: &Filter, default: Weight) -> Result<Selection> {
        let events = model.samples.events();
        let weight = match self.weight {
            None => default,
            Some(WeightArg::Samples) => Weight::Samples,
            Some(WeightArg::OnCpu) => Weight::OnCpu,
            Some(WeightArg::OffCpu) => Weight::OffCpu,
            Some(WeightArg::Wall) => Weight::Wall,
        };
        if matches!(weight, Weight::OffCpu | Weight::Wall)
            && !events.values().any(|event| event.measure == Measure::OffCpu)
        {
            bail!("the recording has no stacks for time off the CPU; record with --off-cpu");
        }
        let mut selection = Selection::new(filter.clone(), weight);
        if let Some(wanted) = &self.event {
            let names: Vec<&str> =
                events.values().map(|event| &model.strings[event.name]).collect();
            let found = events.iter().find(|(_, event)| model.strings[event.name] == **wanted);
            let Some((id, event)) = found else {
                bail!("`{wanted}` was not sampled; the recording has [{}]", names.join(", "));
            };
            selection.event = Some(id);
            if event.measure == Measure::OffCpu && self.weight.is_none() {
                selection.weight = Weight::OffCpu;
            }
        }
        Ok(selection)
    }
}

impl ProfileArgs {
    pub fn report(&self, model: &Model, filter: &Filter) -> Result<ProfileReport> {
        let selection = self.samples.selection(model, filter, Weight::Samples)?;
        let mut parts = ProfileParts::default();
        (parts.tree, parts.inverted) = (self.tree || self.inverted, self.inverted);
        parts.lines = self.lines;
        Ok(report::profile(model, &selection, parts))
    }

    pub fn write(&self, report: &ProfileReport, out: &mut dyn Write) -> io::Result<()> {
        let Some(event) = &report.event else {
            return writeln!(out, "No samples. Record without -e, or with -e cpu-clock.");
        };
        let samples = counted(report.samples, "sample");
        match (self.samples.weight, report.unit) {
            (Some(WeightArg::Wall), _) => {
                writeln!(
                    out,
                    "{} on and off the CPU, from {samples}",
                    duration(report.weight as i64)
                )?;
            }
            (_, WeightUnit::Samples) if event == "samples" => writeln!(out, "{samples}")?,
            (_, WeightUnit::Samples) => writeln!(out, "{samples} of {event}")?,
            _ => writeln!(out, "{} of {event}, from {samples}", amount(report, report.weight))?,
        }
        if report.samples > 0 {
            writeln!(out)?;
            self.write_table(report, out)?;
        }
        let others: Vec<&str> =
            report.events.iter().filter(|other| *other != event).map(String::as_str).collect();
        if !others.is_empty() && self.samples.weight != Some(WeightArg::Wall) {
            writeln!(out, "Also sampled, and shown with --event: {}", others.join(", "))?;
        }
        Ok(())
    }

    fn write_table(&self, report: &ProfileReport, out: &mut dyn Write) -> io::Result<()> {
        let limit = self.percent_limit.unwrap_or(if report.tree.is_some() { 0.5 } else { 0.1 });
        let percent = |weight: u64| 100.0 * weight as f64 / report.weight.max(1) as f64;
        let mut table = Table::new([
            Right("Children"),
            Right("Self"),
            Right(if report.unit == WeightUnit::Samples { "Samples" } else { "Total" }),
            Left("Module"),
            Left(if report.lines.is_some() { "Line" } else { "Function" }),
        ]);
        let mut left_out = 0;
        let mut add = |share: &FunctionShare, ranked_by: u64, text: String| {
            if percent(ranked_by) < limit {
                return left_out += 1;
            }
            let [total, own] =
                [share.total, share.self_weight].map(|w| format!("{:.2}%", percent(w)));
            table.row([total, own, amount(report, share.total), share.module.clone(), text]);
        };
        match (&report.tree, &report.lines) {
            (Some(tree), _) => {
                for node in tree {
                    let indent = match node.depth {
                        ..=MAX_INDENT => " ".repeat(node.depth as usize * 2),
                        depth => format!("{depth:>0$} ", MAX_INDENT as usize * 2 - 1),
                    };
                    let note = if node.inlined { " (inlined)" } else { "" };
                    add(
                        &node.share,
                        node.share.total,
                        format!("{indent}{}{note}", node.share.name),
                    );
                }
            }
            (_, Some(lines)) if lines.is_empty() => {
                return writeln!(out, "No source lines are known. Build the program with -g.");
            }
            (_, Some(lines)) => {
                for line in lines {
                    let text = format!("{}:{} in {}", line.file, line.line, line.share.name);
                    add(&line.share, line.share.self_weight, text);
                }
            }
            _ => report
                .functions
                .iter()
                .for_each(|share| add(share, share.total, share.name.clone())),
        }
        writeln!(out, "{table}")?;
        if left_out > 0 {
            writeln!(
                out,
                "{} more, each under {limit}%; --percent-limit 0 shows all.",
                count(left_out)
            )?;
        }
        Ok(())
    }
}

fn amount(report: &ProfileReport, weight: u64) -> String {
    match report.unit {
        WeightUnit::Nanoseconds => duration(weight.try_into().unwrap_or(i64::MAX)),
        _ => count(weight),
    }
}
