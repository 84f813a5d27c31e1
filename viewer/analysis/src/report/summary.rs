//! What a recording holds, and what it lacks.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ringscope_model::format::{count, counted, duration};
use ringscope_model::{Diagnostic, EventSettings, Host, LabelId, Model, Source};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::kind::{Report, ReportKind};
use super::request::Request;
use crate::filter::Filter;
use crate::table::ColumnType::{Count, Id, Name, Text, Time};
use crate::table::{Layout, Table};

pub const KIND: ReportKind = ReportKind {
    needs_events: |request| request.filter != Filter::default(),
    ..ReportKind::new("summary", "The machine, the events and what was lost", |model, request| {
        Ok(Box::new(summary(model, &request.filter)))
    })
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SummaryReport {
    pub duration_ns: i64,
    /// False if a file is cut short, damaged or missing.
    pub complete: bool,
    /// In the whole recording: a lost event has no time and no thread.
    pub lost: u64,
    /// Kept events by name.
    pub events: BTreeMap<String, u64>,
    pub total: u64,
    /// Their ranges count from the start of the recording.
    pub diagnostics: Vec<Diagnostic>,
    pub sources: Vec<Source>,
}

/// A filter other than the default needs a model that [keeps events](Model::keeps_events).
pub fn summary(model: &Model, filter: &Filter) -> SummaryReport {
    let events = if *filter == Filter::default() {
        all_events(model)
    } else {
        filtered_events(model, filter)
    };
    let mut diagnostics = model.diagnostics.all().to_vec();
    for range in diagnostics.iter_mut().filter_map(|diagnostic| diagnostic.range.as_mut()) {
        (range.start, range.end) =
            (range.start - model.range().start, range.end - model.range().start);
    }
    SummaryReport {
        duration_ns: filter.window(model).len_ns(),
        complete: !model.sources.values().any(|source| source.is_broken),
        lost: model.sources.values().fold(0, |sum, source| sum.saturating_add(source.lost)),
        total: events.values().fold(0, |sum, &count| sum.saturating_add(count)),
        events,
        diagnostics,
        sources: model.sources.values().cloned().collect(),
    }
}

fn all_events(model: &Model) -> BTreeMap<String, u64> {
    let mut all = Source::default();
    for (name, &count) in model.sources.values().flat_map(|source| &source.events) {
        all.count_events(name, count);
    }
    all.events
}

fn filtered_events(model: &Model, filter: &Filter) -> BTreeMap<String, u64> {
    let allowed: Vec<bool> = model
        .tasks
        .threads()
        .iter()
        .map(|(thread, _)| filter.allows_thread(model, thread))
        .collect();
    let mut counts: FxHashMap<LabelId, u64> = FxHashMap::default();
    for event in model.events.during(filter.search_range(model)) {
        if event.thread.map_or(!filter.narrows_tasks(), |thread| allowed[thread.0 as usize])
            && let Some(label) = model.details.label(event.details)
        {
            *counts.entry(label).or_default() += 1;
        }
    }
    let mut found = Source::default();
    for (label, count) in counts {
        found.count_events(&model.full_label_name(label), count);
    }
    found.events
}

impl Report for SummaryReport {
    fn layout(&self, _: &Model, _: &Request) -> Layout {
        let mut layout = Layout::default();
        layout.line(format!(
            "{} in {}, {} lost, {}",
            counted(self.total, "event"),
            duration(self.duration_ns),
            count(self.lost),
            if self.complete { "complete" } else { "INCOMPLETE" },
        ));
        for source in &self.sources {
            let host = source.host.iter().flat_map(Host::facts);
            let facts: Vec<_> = source.facts().into_iter().chain(host).collect();
            let facts = Table::of("", &facts).column("Fact", Text, |(heading, _)| *heading).column(
                "Value",
                Name,
                |(_, text)| text,
            );
            layout.gap().table(facts.headless().finish());
        }
        for table in [self.events_table(), self.records_table(), self.notes_table()] {
            layout.gap().table(table);
        }
        layout
    }
}

impl SummaryReport {
    /// The events that were kept, most frequent first, then those that never occurred.
    fn events_table(&self) -> Table {
        let mut events: BTreeMap<&str, Vec<&EventSettings>> =
            self.events.keys().map(|name| (name.as_str(), Vec::new())).collect();
        for settings in self.sources.iter().flat_map(|source| &source.settings) {
            events.entry(&settings.name).or_default().push(settings);
        }
        let kept = |name: &str| self.events.get(name).copied().unwrap_or(0);
        let mut events: Vec<_> = events.iter().map(|(&name, all)| (name, &all[..])).collect();
        events.sort_by_key(|(name, _)| Reverse(kept(name)));
        let hex = |number: u64| format!("{number:#x}");
        Table::of("Events", events)
            .column("Event", Text, |(name, _)| name)
            .column("Kept", Count, |(name, _)| kept(name))
            .column("Lost", Count, |(_, all)| {
                all.iter().map(|it| it.lost).fold(0, u64::saturating_add)
            })
            .column("Settings", Name, |(_, all)| {
                let mut texts: Vec<_> = all.iter().map(|it| it.text()).collect();
                texts.dedup();
                texts.join("; ")
            })
            .extra_column("Type", Id, |(_, all)| all.first().map(|it| it.event_type))
            .extra_column("Config", Text, |(_, all)| all.first().map(|it| hex(it.config)))
            .extra_column("Sample type", Text, |(_, all)| all.first().map(|it| hex(it.sample_type)))
            .finish()
    }

    fn records_table(&self) -> Table {
        let mut all = Source::default();
        for (kind, &number) in self.sources.iter().flat_map(|source| &source.records) {
            all.count_records(kind, number);
        }
        Table::of("Records", &all.records)
            .column("Record type", Text, |(kind, _)| kind)
            .column("Count", Count, |(_, &number)| number)
            .finish()
    }

    fn notes_table(&self) -> Table {
        Table::of("Notes", &self.diagnostics)
            .column("Count", Count, |it| (it.count > 1).then_some(it.count))
            .extra_column("From", Time, |it| it.range.map(|range| range.start))
            .extra_column("To", Time, |it| it.range.map(|range| range.end))
            .column("Note", Name, |it| &it.message)
            .finish()
    }
}
