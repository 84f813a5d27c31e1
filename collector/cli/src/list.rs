//! `ringscope list`: the events of this machine, by the names that `-e` and `--counter` take.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use glob::{MatchOptions, Pattern};
use ringscope_analysis::table::ColumnType::Text;
use ringscope_analysis::table::Table;
use ringscope_perf::{EventKind, list_events};

use crate::table;
use crate::terminal::note;

#[derive(clap::Args)]
pub struct Args {
    /// Part of a name, a glob such as 'sched:*', or a kind: software, hardware, pmu, tracepoint
    #[arg(value_parser = parse_pattern)]
    pattern: Option<Pattern>,
}

const KINDS: [(EventKind, &str); 4] = [
    (EventKind::Software, "software"),
    (EventKind::Hardware, "hardware"),
    (EventKind::Pmu, "pmu"),
    (EventKind::Tracepoint, "tracepoint"),
];

pub fn run(args: Args) -> Result<ExitCode> {
    let any_case = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
    let mut events = Vec::new();
    for (kind, label) in KINDS {
        let names = list_events(kind).unwrap_or_else(|error| {
            note!("{label} events are left out: {error}");
            Vec::new()
        });
        let wanted = |name: &str| {
            args.pattern.as_ref().is_none_or(|pattern| {
                pattern.as_str() == format!("*{label}*")
                    || pattern.matches_with(name, any_case)
                    || pattern.matches_with(&name.replacen(':', "/", 1), any_case)
            })
        };
        events.extend(names.into_iter().filter(|name| wanted(name)).map(|name| (name, label)));
    }
    ensure!(!events.is_empty(), "no event matches; `ringscope list` prints them all");
    let events = Table::of("Events", &events).column("Event", Text, |(name, _)| name).column(
        "Kind",
        Text,
        |(_, label)| *label,
    );
    table::print(&[events.headless().finish()].into())?;
    Ok(ExitCode::SUCCESS)
}

fn parse_pattern(text: &str) -> Result<Pattern, glob::PatternError> {
    match text.contains(['*', '?', '[']) || text.is_empty() {
        true => Pattern::new(text),
        false => Pattern::new(&format!("*{text}*")),
    }
}
