//! Finding text: in the names of threads and counters first, then in items, in the order of time.

use std::cell::OnceCell;

use ringscope_model::store::{Lane, Row};
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{
    Event, LabelKind, LogId, Model, Owner, StackId, Track, TrackId, TrackKind, naming,
};
use serde::{Deserialize, Serialize};

use super::{Found, Item, Locate, Query};

/// Stands for the logs of events, each of which is searched as one of its lanes.
const LOGS: TrackId = TrackId(u32::MAX);

/// With more rows than this, a search stops at the first match instead of counting them all.
const MAX_COUNTED_ROWS: u64 = 4_000_000;

/// The match after or before `from`, wrapping around at the ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Search {
    pub text: String,
    pub from: Option<Match>,
    pub backwards: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Match {
    Track(TrackId),
    Item(Found),
    /// One that is on no track, such as a context switch, after its place in the logs.
    Event(Item, Locate),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SearchResult {
    pub found: Option<Match>,
    /// How many matches come before it, and how many there are, if they were counted.
    pub position: Option<(u64, u64)>,
}

/// Sorts matches.
type SearchOrder = (TimeNs, Item);

struct Matcher<'a> {
    model: &'a Model,
    tracks: Vec<TrackId>,
    /// Whether each label, and each stack, matches.
    labels: Vec<bool>,
    stacks: Vec<bool>,
    lanes: Vec<(TrackId, u32, &'a Lane)>,
    /// By label: whether its events are instants too, and so are found on their tracks.
    is_on_tracks: Vec<OnceCell<bool>>,
}

impl Query for Search {
    type Answer = SearchResult;

    fn answer(&self, model: &Model) -> SearchResult {
        let matcher = Matcher::new(model, &self.text.trim().to_lowercase());
        let found =
            matcher.next(self.from, self.backwards).or_else(|| matcher.next(None, self.backwards));
        SearchResult { found, position: found.and_then(|found| matcher.position(found)) }
    }
}

impl Match {
    fn order(self) -> SearchOrder {
        match self {
            Self::Track(track) => (TimeNs::MIN, Item { track, lane: 0, index: 0 }),
            Self::Item(found) => (found.range.start, found.item),
            Self::Event(item, event) => (event.time, item),
        }
    }
}

impl<'a> Matcher<'a> {
    fn new(model: &'a Model, text: &str) -> Self {
        let matches = |name: &str| name.to_lowercase().contains(text);
        let mut named = vec![false; model.tasks.threads().len()];
        let is_named = |&(_, track): &(TrackId, &Track)| match (track.kind, track.owner) {
            _ if track.lane().is_empty() => false,
            (TrackKind::Counter { .. }, _) => matches(&model.strings[track.name]),
            // Only the first track of a thread stands for it.
            (_, Owner::Thread(thread)) => {
                !std::mem::replace(&mut named[thread.0 as usize], true)
                    && matches(&naming::owner_name(model, track.owner))
            }
            _ => false,
        };
        let tracks = model.tracks.iter().filter(is_named).map(|(id, _)| id).collect();
        let labels: Vec<bool> = model
            .labels
            .all()
            .iter()
            .map(|(label, _)| matches(&model.full_label_name(label)))
            .collect();
        let functions: Vec<bool> = model
            .stacks
            .functions()
            .iter()
            .map(|(id, _)| matches(model.function_name(id)))
            .collect();
        let mut stacks = vec![false; model.stacks.id_count()];
        for id in 0..stacks.len() {
            if let Some((caller, frame)) = model.stacks.split(StackId(id as u32)) {
                let mut frames = model.stacks.walk_inlined(frame);
                stacks[id] = stacks[caller.0 as usize]
                    || frames.any(|frame| functions[frame.function.0 as usize]);
            }
        }

        let (any_label, any_stack) = (labels.contains(&true), stacks.contains(&true));
        let searched = model.tracks.iter().filter(|(_, track)| match track.kind {
            TrackKind::Spans | TrackKind::Instants => any_label,
            TrackKind::Samples => any_stack,
            _ => false,
        });
        let lanes = searched.flat_map(|(id, track)| {
            (0..).zip(track.lanes()).map(move |(depth, lane)| (id, depth, lane))
        });
        let any_event = model
            .labels
            .all()
            .iter()
            .any(|(id, label)| label.kind == LabelKind::Event && labels[id.0 as usize]);
        let logs = model.events.logs().iter().filter(|_| any_event);
        let lanes = lanes.chain(logs.map(|(LogId(log), rows)| (LOGS, log, rows))).collect();
        let is_on_tracks = vec![OnceCell::new(); labels.len()];
        Self { model, tracks, labels, stacks, lanes, is_on_tracks }
    }

    fn next(&self, from: Option<Match>, backwards: bool) -> Option<Match> {
        let from = from.map(Match::order);
        let precedes = |a: SearchOrder, b: SearchOrder| if backwards { a > b } else { a < b };
        let is_ahead = |found: &Match| from.is_none_or(|from| precedes(from, found.order()));
        let mut tracks = self.tracks.iter().map(|&track| Match::Track(track)).filter(is_ahead);
        let mut best = if backwards { tracks.next_back() } else { tracks.next() };
        for &(track, lane, rows) in &self.lanes {
            // Each lane is read only between the starting point and the best match so far.
            let (near, far) = (from.map(|from| from.0), best.map(|best| best.order().0));
            let (start, end) = if backwards { (far, near) } else { (near, far) };
            let indices = rows.indices(TimeRange::new(
                start.unwrap_or(TimeNs::MIN),
                end.map_or(TimeNs::MAX, |end| end + 1),
            ));
            let as_match = |index: u64, row: Row| {
                let item =
                    Some(Item { track, lane, index }).filter(|_| self.matches(track, &row))?;
                let found = match track {
                    LOGS => Match::Event(item, Locate::of(self.model, Event::from_row(&row)?)?),
                    _ => Match::Item(Found { item, range: row.range() }),
                };
                is_ahead(&found).then_some(found)
            };
            let rows = rows.rows_by_index(indices.clone());
            let first = match backwards {
                true => indices.rev().zip(rows.rev()).find_map(|(index, row)| as_match(index, row)),
                false => indices.zip(rows).find_map(|(index, row)| as_match(index, row)),
            };
            best = first
                .filter(|first| best.is_none_or(|best| precedes(first.order(), best.order())))
                .or(best);
        }
        best
    }

    fn position(&self, found: Match) -> Option<(u64, u64)> {
        if self.lanes.iter().map(|(_, _, lane)| lane.len()).sum::<u64>() > MAX_COUNTED_ROWS {
            return None;
        }
        let items = self.lanes.iter().flat_map(|&(track, lane, rows)| {
            let rows = (0..)
                .zip(rows.rows_by_index(0..u64::MAX))
                .filter(move |(_, row)| self.matches(track, row));
            rows.map(move |(index, row)| (row.start, Item { track, lane, index }))
        });
        let all = self.tracks.iter().map(|&track| Match::Track(track).order()).chain(items);
        Some(all.fold((0, 0), |(before, total), order| {
            (before + u64::from(order < found.order()), total + 1)
        }))
    }

    fn matches_event(&self, event: Event) -> Option<bool> {
        let (model, label) = (self.model, self.model.details.label(event.details)?);
        let index = label.0 as usize;
        let is_instant = || {
            let found = Locate::of(model, event).and_then(|event| event.answer(model));
            found.is_some_and(|found| model.tracks[found.item.track].kind == TrackKind::Instants)
        };
        Some(
            self.labels[index]
                && model.labels[label].kind == LabelKind::Event
                && !self.is_on_tracks[index].get_or_init(is_instant),
        )
    }

    fn matches(&self, track: TrackId, row: &Row) -> bool {
        if track == LOGS {
            return Event::from_row(row).and_then(|event| self.matches_event(event)) == Some(true);
        }
        match self.model.tracks[track].kind {
            TrackKind::Samples => self.stacks[row.stack().0 as usize],
            _ => row.label().is_some_and(|label| self.labels[label.0 as usize]),
        }
    }
}
