//! What the recording holds and lacks, and where and how it was made.

use std::collections::BTreeMap;

use ringscope_engine::view::GetSummary;
use ringscope_model::{Diagnostic, EventSettings, Source};
use yew::prelude::*;

use super::panel::Panel;
use crate::page::hooks::use_query;
use ringscope_model::format;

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
    let host = source.host.as_ref().map(|host| facts("Machine", host.facts()));
    html! { <>{ host }{ facts("Source", source.facts()) }</> }
}

fn contents(source: &Source) -> Html {
    let titles = ["Event", "Type", "Config", "Sample type", "Settings", "Lost"];
    html! { <>
        { counts("Records", &source.records) }
        if !source.settings.is_empty() {
            { table("Event settings", &titles, source.settings.iter().map(settings)) }
        }
    </> }
}

fn settings(event: &EventSettings) -> Vec<String> {
    vec![
        event.name.clone(),
        event.event_type.to_string(),
        format!("{:#x}", event.config),
        format!("{:#x}", event.sample_type),
        event.text(),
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
