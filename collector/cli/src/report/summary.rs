//! `report summary`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use ringscope_analysis::report::SummaryReport;
use ringscope_model::format::{count, counted, duration};
use ringscope_model::{EventSettings, Host, Source};

use crate::load::diagnostic_text;
use crate::table::Column::{Left, Right};
use crate::table::Table;
use crate::terminal::plain;

pub fn write(report: &SummaryReport, out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        "{} in {}, {} lost, {}",
        counted(report.total, "event"),
        duration(report.duration_ns),
        count(report.lost),
        if report.complete { "complete" } else { "INCOMPLETE" },
    )?;
    for source in &report.sources {
        write!(out, "\n{}", facts(source))?;
    }
    for table in [events(report).to_string(), records(report).to_string()] {
        if !table.is_empty() {
            write!(out, "\n{table}")?;
        }
    }
    if !report.diagnostics.is_empty() {
        writeln!(out, "\nNotes")?;
    }
    for diagnostic in &report.diagnostics {
        writeln!(out, "  {}", plain(&diagnostic_text(diagnostic)))?;
    }
    Ok(())
}

fn facts(source: &Source) -> Table<2> {
    let mut table = Table::without_headings();
    for (label, text) in source.facts().into_iter().chain(source.host.iter().flat_map(Host::facts))
    {
        table.row([label.into(), text]);
    }
    table
}

/// The events that were kept, most frequent first, then those that never occurred.
fn events(report: &SummaryReport) -> Table<4> {
    let mut events: BTreeMap<&str, Vec<&EventSettings>> =
        report.events.keys().map(|name| (name.as_str(), Vec::new())).collect();
    for settings in report.sources.iter().flat_map(|source| &source.settings) {
        events.entry(&settings.name).or_default().push(settings);
    }
    let kept = |name: &str| report.events.get(name).copied().unwrap_or(0);
    let mut events: Vec<_> = events.into_iter().collect();
    events.sort_by_key(|(name, _)| std::cmp::Reverse(kept(name)));

    let mut table = Table::new([Left("Event"), Right("Kept"), Right("Lost"), Left("Settings")]);
    for (name, settings) in events {
        let lost = settings.iter().fold(0, |sum: u64, settings| sum.saturating_add(settings.lost));
        let text = settings.first().map(|settings| settings.text()).unwrap_or_default();
        table.row([name.into(), count(kept(name)), count(lost), text]);
    }
    table
}

fn records(report: &SummaryReport) -> Table<2> {
    let mut all = Source::default();
    for (kind, &number) in report.sources.iter().flat_map(|source| &source.records) {
        all.count_records(kind, number);
    }
    let mut table = Table::new([Left("Record type"), Right("Count")]);
    for (kind, number) in all.records {
        table.row([kind, count(number)]);
    }
    table
}
