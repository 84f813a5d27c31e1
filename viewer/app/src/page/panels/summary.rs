//! What the recording holds and lacks, and where and how it was made.

use std::collections::{BTreeMap, BTreeSet};

use ringscope_engine::model::{CpuPlace, Diagnostic, EventSettings, Host, Source};
use ringscope_engine::view::GetSummary;
use yew::prelude::*;

use super::Panel;
use crate::format;
use crate::page::hooks::use_query;

pub const PANEL: Panel = Panel {
    id: "summary",
    title: "Summary",
    offered: |_| true,
    follows_range: false,
    view: || html! { <Summary /> },
};

#[component]
fn Summary() -> Html {
    let Some(report) = use_query(GetSummary) else { return html! {} };
    let overall = [
        ("Duration", format::duration(report.duration_ns)),
        ("Events", format::count(report.total)),
        ("Lost", format::count(report.lost)),
        ("Complete", if report.complete { "yes" } else { "no" }.into()),
    ];
    html! {
        <div class="sections">
            { facts("Recording", overall) }
            if !report.diagnostics.is_empty() {
                { table("Notes", &["Count", "When", "What"], report.diagnostics.iter().map(diagnostic)) }
            }
            { for report.sources.iter().map(origin) }
            { counts("Events", &report.events) }
            { for report.sources.iter().map(contents) }
        </div>
    }
}

fn origin(source: &Source) -> Html {
    let unless_zero = |count: u64| if count == 0 { String::new() } else { format::count(count) };
    let size = |bytes: u64| format::quantity(bytes as f64, "bytes");
    let ratio = source.ring_bytes as f64 / source.file_bytes.max(1) as f64;
    let started = source
        .start_wall_ns
        .map(|ns| js_sys::Date::new(&(ns as f64 / 1e6).into()).to_iso_string().into());
    let file = [
        ("Name", file_names(&source.files)),
        ("Format", source.format.clone()),
        ("Written by", source.writer.clone()),
        ("Command line", source.command_line.join(" ")),
        ("Started", started.unwrap_or_default()),
        ("Size", size(source.file_bytes)),
        (
            "Compression",
            if ratio > 0.0 {
                format!("{ratio:.1} to 1, from {}", size(source.ring_bytes))
            } else {
                String::new()
            },
        ),
        ("Throttled", format::counted(source.throttled, "time")),
        ("Overwritten", unless_zero(source.overwritten)),
    ];
    html! { <>{ source.host.as_ref().map(host) }{ facts("File", file) }</> }
}

fn file_names(files: &[String]) -> String {
    match files {
        [first, _, _, .., last] => format!("{first} to {last}, {} files", files.len()),
        few => few.join("\n"),
    }
}

fn contents(source: &Source) -> Html {
    let lost =
        source.lost_by_cpu.iter().map(|(cpu, &count)| (format!("CPU {cpu}"), format::count(count)));
    let titles = ["Event", "Type", "Config", "Sampled", "Sample type", "Of", "Filter", "Lost"];
    html! { <>
        { facts("Lost events", lost) }
        { counts("Records", &source.records) }
        if !source.settings.is_empty() {
            { table("Event settings", &titles, source.settings.iter().map(settings)) }
        }
    </> }
}

fn host(host: &Host) -> Html {
    let distinct = |key: fn(&CpuPlace) -> (u32, u32), noun| {
        format::counted(host.cpus.iter().map(key).collect::<BTreeSet<_>>().len() as u64, noun)
    };
    let topology = [
        distinct(|place| (place.cpu, 0), "CPU"),
        distinct(|place| (place.core, place.socket), "core"),
        distinct(|place| (place.socket, 0), "socket"),
    ];
    let mut nodes: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
    host.cpus.iter().for_each(|place| nodes.entry(place.node).or_default().push(place.cpu));
    let nodes =
        nodes.into_iter().map(|(node, cpus)| format!("node {node}: CPUs {}", format::ranges(cpus)));
    facts(
        "Host",
        [
            ("Name", host.name.clone()),
            ("Kernel", format!("{} {}", host.kernel, host.arch)),
            ("CPU model", host.cpu_model.clone()),
            ("Topology", topology.join(", ")),
            ("NUMA", nodes.collect::<Vec<_>>().join("\n")),
            ("Memory", format::quantity(host.memory_bytes as f64, "bytes")),
        ],
    )
}

fn settings(event: &EventSettings) -> Vec<String> {
    let sampled = match (event.frequency_hz, event.period) {
        (Some(hz), _) => format!("at {hz} Hz"),
        (_, Some(1)) => "each".into(),
        (_, Some(period)) => format!("1 in {}", format::count(period)),
        (None, None) => String::new(),
    };
    let tasks = if event.all_tasks { "all tasks" } else { "the target" };
    let modes = match (event.user, event.kernel) {
        (true, false) => ", user mode",
        (false, true) => ", kernel mode",
        _ => "",
    };
    vec![
        event.name.clone(),
        event.event_type.to_string(),
        format!("{:#x}", event.config),
        sampled,
        format!("{:#x}", event.sample_type),
        format!("{tasks}{modes}"),
        event.filter.clone().unwrap_or_default(),
        format::count(event.lost),
    ]
}

fn diagnostic(diagnostic: &Diagnostic) -> Vec<String> {
    let when = diagnostic.range.map(|range| {
        format!("{} to {}", format::duration(range.start), format::duration(range.end))
    });
    vec![format::count(diagnostic.count), when.unwrap_or_default(), diagnostic.message.clone()]
}

fn counts(heading: &str, counts: &BTreeMap<String, u64>) -> Html {
    facts(heading, counts.iter().map(|(name, &count)| (name, format::count(count))))
}

/// Leaves out the facts that are empty, and the section if all are.
fn facts(heading: &str, facts: impl IntoIterator<Item = (impl AsRef<str>, String)>) -> Html {
    let facts: Vec<_> = facts.into_iter().filter(|(_, value)| !value.is_empty()).collect();
    html! {
        if !facts.is_empty() {
            <section>
                <h3>{heading}</h3>
                <dl>for (name, value) in facts { <dt>{name.as_ref()}</dt><dd>{value}</dd> }</dl>
            </section>
        }
    }
}

fn table(heading: &str, titles: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Html {
    html! {
        <section>
            <h3>{heading}</h3>
            <table class="plain">
                <thead><tr>for title in titles { <th>{*title}</th> }</tr></thead>
                <tbody>for row in rows { <tr>for cell in row { <td>{cell}</td> }</tr> }</tbody>
            </table>
        </section>
    }
}
