//! The event table: decoded events that match some words, a bounded page at a time.

use std::collections::BTreeSet;

use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{Event, LabelId, Model, Owner, ThreadId, TrackKind, naming};
use serde::{Deserialize, Serialize};

use super::{Found, Query, Scope};

const PAGE_ROWS: usize = 500;
/// The work for one page, in events that are passed over. Decoding one counts as several.
const PAGE_EFFORT: u64 = 200_000;
const DECODE_EFFORT: u64 = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetEvents {
    pub scope: Scope,
    /// Words that must all occur in an event's name, thread or fields.
    pub text: String,
    /// `None` for the first page.
    pub from: Option<EventPlace>,
}

/// Between two events.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventPlace {
    pub time: TimeNs,
    /// How many events of that very time come before it.
    passed: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventPage {
    pub rows: Vec<EventRow>,
    /// `None` at the end of the scope.
    pub next: Option<EventPlace>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventRow {
    pub place: Locate,
    pub name: String,
    pub thread: String,
    pub fields: String,
    /// The names of the fields that can be plotted.
    pub numbers: Vec<String>,
}

/// The item on the timeline that stands for an event: its instant, or what ran then.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Locate {
    pub time: TimeNs,
    pub label: LabelId,
    pub cpu: Option<u32>,
    thread: Option<ThreadId>,
}

struct EventFilter<'a> {
    model: &'a Model,
    words: Vec<String>,
    /// By label. A word such as `sched:sched_wak` names events, which spares decoding the others.
    labels: Vec<bool>,
    /// `None` for events anywhere.
    places: Option<(BTreeSet<ThreadId>, BTreeSet<u32>)>,
    effort: u64,
}

impl Query for GetEvents {
    type Answer = EventPage;

    fn answer(&self, model: &Model) -> EventPage {
        let range = self.scope.time();
        let mut place = self.from.unwrap_or(EventPlace { time: range.start, passed: 0 });
        let (mut filter, mut rows) = (EventFilter::new(model, self), Vec::new());
        for event in model.events.during(TimeRange::new(place.time, range.end)).skip(place.passed) {
            if event.time != place.time {
                place = EventPlace { time: event.time, passed: 0 };
            }
            if rows.len() == PAGE_ROWS || filter.effort >= PAGE_EFFORT {
                return EventPage { rows, next: Some(place) };
            }
            place.passed += 1;
            rows.extend(filter.row(event));
        }
        EventPage { rows, next: None }
    }
}

impl<'a> EventFilter<'a> {
    fn new(model: &'a Model, query: &GetEvents) -> Self {
        let words: Vec<String> = query.text.split_whitespace().map(str::to_lowercase).collect();
        let names: Vec<String> = model
            .labels
            .all()
            .iter()
            .map(|(id, _)| model.full_label_name(id).to_lowercase())
            .collect();
        let is_name =
            |word: &&String| word.contains(':') && names.iter().any(|name| name.starts_with(*word));
        let named = words.iter().find(is_name);
        let labels =
            names.iter().map(|name| named.is_none_or(|word| name.contains(word))).collect();

        let scope = &query.scope;
        let off_cpus = scope
            .tracks(model)
            .into_iter()
            .filter(|(_, track)| !matches!(track.owner, Owner::Cpu(_)));
        let places = (!scope.tracks.is_empty()).then(|| {
            let threads =
                Scope { range: scope.range, tracks: off_cpus.map(|(id, _)| id).collect() }
                    .threads(model);
            (
                threads.unwrap_or_default(),
                scope.cpus(model).into_iter().map(|cpu| model.cpus[cpu].number).collect(),
            )
        });
        Self { model, words, labels, places, effort: 0 }
    }

    fn row(&mut self, event: Event) -> Option<EventRow> {
        let model = self.model;
        self.effort += 1;
        let cpus = self
            .places
            .as_ref()
            .filter(|(threads, _)| event.thread.is_none_or(|id| !threads.contains(&id)))
            .map(|(_, cpus)| cpus);
        if cpus.is_some_and(BTreeSet::is_empty)
            || !self.labels[model.details.label(event.details)?.0 as usize]
        {
            return None;
        }
        self.effort += DECODE_EFFORT;
        let details = model.details.get(event.details)?;
        if cpus.is_some_and(|cpus| details.cpu.is_none_or(|cpu| !cpus.contains(&cpu))) {
            return None;
        }

        let name = model.full_label_name(details.label);
        let thread = event
            .thread
            .map_or(String::new(), |thread| naming::owner_name(model, Owner::Thread(thread)));
        let fields = details
            .fields
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect::<Vec<_>>()
            .join(" ");
        let text = format!("{name} {thread} {fields}").to_lowercase();
        self.words.iter().all(|word| text.contains(word)).then(|| {
            let numbers = details.fields.into_iter().filter(|(_, value)| value.number().is_some());
            let place = Locate {
                time: event.time,
                label: details.label,
                cpu: details.cpu,
                thread: event.thread,
            };
            EventRow {
                place,
                name,
                thread,
                fields,
                numbers: numbers.map(|(name, _)| name).collect(),
            }
        })
    }
}

impl Locate {
    pub(super) fn of(model: &Model, event: Event) -> Option<Self> {
        let details = model.details.get(event.details)?;
        Some(Self {
            time: event.time,
            label: details.label,
            cpu: details.cpu,
            thread: event.thread,
        })
    }
}

impl Query for Locate {
    type Answer = Option<Found>;

    fn answer(&self, model: &Model) -> Option<Found> {
        let tracks = model.tracks.iter().filter(|(_, track)| match track.owner {
            Owner::Thread(thread) => Some(thread) == self.thread,
            Owner::Process(process) => {
                self.thread.is_some_and(|thread| model.tasks[thread].process == process)
            }
            Owner::Cpu(cpu) => Some(model.cpus[cpu].number) == self.cpu,
            Owner::Machine(_) => true,
        });
        let candidates = tracks.filter_map(|(id, track)| {
            let found = Found::at(model, id, 0, self.time)?;
            let fitness = match track.kind {
                TrackKind::Instants if found.item.read(model)?.1.label() == Some(self.label) => 3,
                TrackKind::Spans if found.range.start == self.time => 2,
                TrackKind::ThreadStates => 1,
                TrackKind::Cpu => 0,
                _ => return None,
            };
            Some((fitness, found))
        });
        candidates.max_by_key(|&(fitness, _)| fitness).map(|(_, found)| found)
    }
}
