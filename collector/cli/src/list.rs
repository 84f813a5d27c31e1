//! `ringscope list`: the events of this machine, by the names that `-e` and `--counter` take, or what
//! `--span` takes of a file.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use glob::{MatchOptions, Pattern};
use ringscope_analysis::table::ColumnType::{Name, Text};
use ringscope_analysis::table::Table;
use ringscope_perf::{EventKind, list_events};
use ringscope_record::list_probes;

use crate::table;
use crate::terminal::note;

#[derive(clap::Args)]
pub struct Args {
    /// Part of a name, a glob such as 'sched:*', or a kind: software, hardware, pmu, tracepoint.
    /// A program or a library, as ./FILE or FILE:[PATTERN], lists its functions and USDT probes
    #[arg(value_parser = |text: &str| parse_pattern(text).map(|_| text.to_owned()))]
    pattern: Option<String>,
}

const KINDS: [(EventKind, &str); 4] = [
    (EventKind::Software, "software"),
    (EventKind::Hardware, "hardware"),
    (EventKind::Pmu, "pmu"),
    (EventKind::Tracepoint, "tracepoint"),
];

pub fn run(args: Args) -> Result<ExitCode> {
    let any_case = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
    if let Some((file, pattern)) = args.pattern.as_deref().and_then(split_file) {
        return list_file(file, pattern, any_case);
    }
    let pattern = args.pattern.as_deref().map(parse_pattern).transpose()?;
    let mut events = Vec::new();
    for (kind, label) in KINDS {
        let names = list_events(kind).unwrap_or_else(|error| {
            note!("{label} events are left out: {error}");
            Vec::new()
        });
        let wanted = |name: &str| {
            pattern.as_ref().is_none_or(|pattern| {
                pattern.as_str() == format!("*{label}*")
                    || pattern.matches_with(name, any_case)
                    || pattern.matches_with(&name.replacen(':', "/", 1), any_case)
            })
        };
        events.extend(names.into_iter().filter(|name| wanted(name)).map(|name| (name, label)));
    }
    // No event has such a name, but a program on the `PATH` may.
    if let (true, Some(text)) = (events.is_empty(), &args.pattern) {
        let (file, pattern) = text.split_once(':').unwrap_or((text, ""));
        if list_probes(Path::new(file)).is_ok() {
            return list_file(file, pattern, any_case);
        }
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

/// The file and the pattern, if the text begins with a path.
fn split_file(text: &str) -> Option<(&str, &str)> {
    let (file, pattern) = text.split_once(':').unwrap_or((text, ""));
    let is_path = file.starts_with(['/', '.']) || (file.contains('/') && Path::new(file).is_file());
    is_path.then_some((file, pattern))
}

fn list_file(file: &str, pattern: &str, options: MatchOptions) -> Result<ExitCode> {
    let pattern = parse_pattern(if pattern.is_empty() { "*" } else { pattern })?;
    let [functions, probes] = list_probes(Path::new(file))?;
    let named =
        functions.iter().map(|it| (it, "function")).chain(probes.iter().map(|it| (it, "usdt")));
    let is_wanted = |(name, kind): &(&String, &str)| {
        pattern.as_str() == format!("*{kind}*") || pattern.matches_with(name, options)
    };
    let rows: Vec<_> = named.filter(is_wanted).collect();
    ensure!(!rows.is_empty(), "no function or USDT probe of {file} matches");
    let rows = Table::of("Probes", rows).column("Kind", Text, |(_, kind)| kind).column(
        "Name",
        Name,
        |(name, _)| name,
    );
    table::print(&[rows.headless().finish()].into())?;
    Ok(ExitCode::SUCCESS)
}

fn parse_pattern(text: &str) -> Result<Pattern, glob::PatternError> {
    match text.contains(['*', '?', '[']) || text.is_empty() {
        true => Pattern::new(text),
        false => Pattern::new(&format!("*{text}*")),
    }
}
