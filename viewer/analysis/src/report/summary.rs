//! What a recording holds, and what it lacks.

use std::collections::BTreeMap;

use ringscope_model::{Diagnostic, LabelId, Model, Source};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Filter;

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
    let allowed: Vec<bool> =
        model.threads.iter().map(|(thread, _)| filter.allows_thread(model, thread)).collect();
    let mut counts: FxHashMap<LabelId, u64> = FxHashMap::default();
    for event in model.events(filter.search_range(model)) {
        if event.thread.map_or(!filter.narrows_tasks(), |thread| allowed[thread.0 as usize])
            && let Some(label) = model.details_label(event.details)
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
