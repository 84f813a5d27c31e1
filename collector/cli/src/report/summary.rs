//! `report summary`.

use crate::load::diagnostic_text;
use crate::table::Column::{Left, Right};
use crate::table::Table;
use crate::terminal::plain;
use ringscope_engine::format::{count, counted, duration, quantity};
use ringscope_engine::model::{EventSettings, Host, Source};
use ringscope_engine::report::SummaryReport;
use ringscope_perf::CpuSet;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::time::{Duration, UNIX_EPOCH};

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
    let mut facts = vec![("File", file_names(&source.files))];
    let mut size = quantity(source.file_bytes as f64, "bytes");
    if source.ring_bytes > 0 {
        let ratio = source.ring_bytes as f64 / source.file_bytes as f64;
        let rings = quantity(source.ring_bytes as f64, "bytes");
        size += &format!(" for {rings} of records, a compression ratio of {ratio:.1}");
    }
    facts.push(("Size", size));
    facts.push(("Written by", source.writer.clone()));
    facts.push(("Command line", shell_line(&source.command_line)));
    facts.extend(source.start_wall_ns.and_then(date).map(|date| ("Started", date)));
    facts.extend(source.host.iter().flat_map(host_facts));
    if !source.settings.is_empty() {
        facts.push(("Lost", losses(source)));
        facts.push(("Throttled", counted(source.throttled, "time")));
    }
    if source.overwritten > 0 {
        facts.push(("Overwritten", counted(source.overwritten, "record")));
    }

    let mut table = Table::without_headings();
    for (label, text) in facts.into_iter().filter(|(_, text)| !text.is_empty()) {
        table.row([label.into(), text]);
    }
    table
}

fn file_names(files: &[String]) -> String {
    match files {
        [first, _, _, .., last] => format!("{first} ... {last} ({} files)", files.len()),
        few => few.join(", "),
    }
}

fn shell_line(words: &[String]) -> String {
    let is_bare = |c: char| c.is_alphanumeric() || "%+,-./:=@_".contains(c);
    let quote = |word: &String| match !word.is_empty() && word.chars().all(is_bare) {
        true => word.clone(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

fn date(wall_ns: i64) -> Option<String> {
    let time = UNIX_EPOCH + Duration::from_nanos(wall_ns.try_into().ok()?);
    Some(humantime::format_rfc3339_seconds(time).to_string())
}

fn host_facts(host: &Host) -> [(&'static str, String); 6] {
    let mut nodes: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
    for place in &host.cpus {
        nodes.entry(place.node).or_default().push(place.cpu);
    }
    let nodes = nodes
        .into_iter()
        .map(|(node, cpus)| format!("node {node}: CPUs {}", cpus.into_iter().collect::<CpuSet>()));
    let cores: BTreeSet<_> = host.cpus.iter().map(|place| (place.socket, place.core)).collect();
    let sockets: BTreeSet<_> = host.cpus.iter().map(|place| place.socket).collect();
    let topology = [(host.cpus.len(), "CPU"), (cores.len(), "core"), (sockets.len(), "socket")];
    [
        ("Host", host.name.clone()),
        ("Kernel", format!("{} ({})", host.kernel, host.arch)),
        ("CPU model", host.cpu_model.clone()),
        ("Topology", topology.map(|(number, noun)| counted(number as u64, noun)).join(", ")),
        ("NUMA", nodes.collect::<Vec<_>>().join("; ")),
        ("Memory", quantity(host.memory_bytes as f64, "bytes")),
    ]
}

fn losses(source: &Source) -> String {
    let by_cpu = source.lost_by_cpu.iter().filter(|(_, lost)| **lost > 0);
    let by_cpu: Vec<_> =
        by_cpu.map(|(cpu, &lost)| format!("{} on CPU {cpu}", count(lost))).collect();
    if by_cpu.is_empty() && source.lost == 0 { "none on any CPU".into() } else { by_cpu.join(", ") }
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
        let text = settings.first().map(|settings| settings_text(settings)).unwrap_or_default();
        table.row([name.into(), count(kept(name)), count(lost), text]);
    }
    table
}

fn settings_text(settings: &EventSettings) -> String {
    let rate = match (settings.frequency_hz, settings.period) {
        (Some(hz), _) => format!("{} Hz", count(hz)),
        (None, Some(period @ 2..)) => format!("1 in {}", count(period)),
        _ => "every hit".into(),
    };
    let mut parts = vec![rate, if settings.all_tasks { "all tasks" } else { "the target" }.into()];
    match (settings.user, settings.kernel) {
        (true, false) => parts.push("user mode".into()),
        (false, true) => parts.push("kernel mode".into()),
        _ => {}
    }
    parts.extend(settings.filter.iter().map(|filter| format!("where {filter}")));
    parts.join(", ")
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
