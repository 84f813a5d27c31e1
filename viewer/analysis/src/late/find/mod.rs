//! Looks for what was late. Each row is read once, in slices of the caller's choosing, so a live
//! view pays only for what is new.

mod interest;
mod known;
mod merge;
mod rhythm;
mod spans;
mod suspect;
mod thread;

use std::cmp::Reverse;

use interest::Interest;
use known::Known;
use ringscope_model::store::{Lane, Rows};
use ringscope_model::time::TimeRange;
use ringscope_model::{Id, Model, Owner, ProcessId, ThreadId, TrackId, TrackKind};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use spans::SpanWatch;
use suspect::{Score, Suspect};
use thread::ThreadWatch;

use super::explain::{Walker, answer, blind_spot};
use super::{Deadline, DeadlineResult, Incident, words};
use crate::filter::Filter;

const MAX_MOST_DELAYED: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Options {
    pub deadlines: Vec<Deadline>,
    /// From how long a wait for a CPU is a finding. `None` chooses for each thread.
    pub min_delay_ns: Option<i64>,
    /// How many incidents to explain, apart from missed deadlines.
    pub max_incidents: usize,
    /// How many missed deadlines to explain.
    pub max_misses: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            deadlines: Vec::new(),
            min_delay_ns: None,
            max_incidents: 100,
            max_misses: usize::MAX,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LateReport {
    /// Missed deadlines, then the recorded command's incidents, then the rest; each longest first.
    pub incidents: Vec<Incident>,
    pub deadlines: Vec<DeadlineResult>,
    /// About the recording as a whole.
    pub notes: Vec<String>,
    /// Of the recorded command's threads, or else of all, those that waited longest for a CPU.
    pub most_delayed: Vec<ThreadId>,
}

/// All findings in one go.
pub fn report(model: &Model, filter: &Filter, options: &Options) -> LateReport {
    let mut finder = Finder::new(filter.clone(), options.clone());
    finder.stop_following();
    loop {
        if let Some(report) = finder.step(model, u64::MAX, u64::MAX) {
            return report;
        }
    }
}

/// Keeps up with a model that grows.
pub struct Finder {
    filter: Filter,
    options: Options,
    threads: FxHashMap<ThreadId, ThreadWatch>,
    spans: SpanWatch,
    /// For each deadline, how its spans fared.
    span_scores: Vec<Score>,
    /// By track and depth, the first row that was not read yet.
    cursors: FxHashMap<(TrackId, usize), u64>,
    /// Where the last slice stopped.
    next_track: usize,
    /// The first thread of each process, among the first `threads_seen`.
    leaders: FxHashMap<ProcessId, ThreadId>,
    threads_seen: usize,
    draft: Option<Draft>,
    /// `None` once the model grows no more.
    known: Option<Known>,
}

/// A report whose incidents are being explained.
struct Draft {
    report: LateReport,
    unexplained: std::vec::IntoIter<Suspect>,
    /// The lookups that explaining has taken so far.
    work: u64,
}

impl Finder {
    pub fn new(filter: Filter, options: Options) -> Self {
        Self {
            span_scores: vec![Score::default(); options.deadlines.len()],
            filter,
            options,
            threads: FxHashMap::default(),
            spans: SpanWatch::default(),
            cursors: FxHashMap::default(),
            next_track: 0,
            leaders: FxHashMap::default(),
            threads_seen: 0,
            draft: None,
            known: Some(Known::default()),
        }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The model grows no more, so what was explained on less of it is dropped.
    pub fn stop_following(&mut self) {
        if self.known.take().is_some() {
            (self.next_track, self.draft) = (0, None);
        }
    }

    /// Reads up to `max_rows` new rows, or explains incidents until that has taken `max_work`
    /// lookups. Gives the report once it is whole.
    pub fn step(&mut self, model: &Model, max_rows: u64, max_work: u64) -> Option<LateReport> {
        let interest = Interest::new(model, &self.filter);
        let mut draft = match self.draft.take() {
            Some(draft) => draft,
            None if self.advance(model, max_rows) => {
                self.known.iter_mut().for_each(Known::begin_report);
                self.conclude(model, &interest)
            }
            None => return None,
        };
        let mut walker = Walker::after(model, draft.work);
        while let Some(suspect) = draft.unexplained.next() {
            let incident = match &mut self.known {
                Some(known) => known.answer(&mut walker, suspect.question(model)),
                None => answer(&mut walker, suspect.question(model)),
            };
            draft.report.incidents.extend(Some(incident).filter(|it| !interest.is_idling(it)));
            if walker.work() - draft.work > max_work {
                self.draft = Some(Draft { work: walker.work(), ..draft });
                return None;
            }
        }
        let notes = notes(model, &interest, &draft.report.incidents);
        Some(LateReport { notes, ..draft.report })
    }

    /// Returns whether it has been through all tracks.
    fn advance(&mut self, model: &Model, mut max_rows: u64) -> bool {
        for (id, thread) in model.threads.iter().skip(self.threads_seen) {
            self.leaders.entry(thread.process).or_insert(id);
        }
        self.threads_seen = model.threads.len();
        while self.next_track < model.tracks.len() {
            self.read_track(model, TrackId::from_index(self.next_track), &mut max_rows);
            if max_rows == 0 {
                return false;
            }
            self.next_track += 1;
        }
        self.next_track = 0;
        true
    }

    fn read_track(&mut self, model: &Model, id: TrackId, max_rows: &mut u64) {
        let track = &model.tracks[id];
        let thread = match track.owner {
            Owner::Thread(thread) => Some(thread),
            Owner::Process(process) => self.leaders.get(&process).copied(),
            Owner::Machine(_) | Owner::Cpu(_) => None,
        };
        let Some(thread) = thread.filter(|&thread| self.filter.allows_thread(model, thread)) else {
            return;
        };
        let Options { deadlines, min_delay_ns, .. } = &self.options;
        let window = self.filter.search_range(model);
        match track.kind {
            TrackKind::ThreadStates => {
                let deadlines = ThreadWatch::deadlines_of(model, thread, deadlines);
                if self.threads.get(&thread).is_some_and(|watch| !watch.has_deadlines(&deadlines)) {
                    self.threads.remove(&thread);
                    self.cursors.remove(&(id, 0));
                }
                let new_watch = || ThreadWatch::new(thread, deadlines, *min_delay_ns);
                let watch = self.threads.entry(thread).or_insert_with(new_watch);
                let cursor = self.cursors.entry((id, 0)).or_default();
                unread(track.lane(), window, cursor, max_rows)
                    .for_each(|row| watch.take(model, row));
            }
            TrackKind::Spans => {
                for (depth, lane) in track.lanes().iter().enumerate() {
                    let cursor = self.cursors.entry((id, depth)).or_default();
                    for row in unread(lane, window, cursor, max_rows) {
                        self.spans.take(model, thread, row, deadlines, &mut self.span_scores);
                    }
                }
            }
            _ => {}
        }
    }

    /// Chooses the worst of what has been read.
    fn conclude(&self, model: &Model, interest: &Interest<'_>) -> Draft {
        let (mut suspects, mut scores) = (Vec::new(), self.span_scores.clone());
        let mut others = vec![Score::default(); scores.len()];
        for (&thread, watch) in &self.threads {
            let (is_bystander, min_ns) = (interest.is_bystander(thread), self.options.min_delay_ns);
            let is_target = model.process_of(thread).is_target || !interest.has_target;
            let scores = if is_target { &mut scores } else { &mut others };
            watch.conclude(model, is_bystander, min_ns, &mut suspects, scores);
        }
        // A name means the recorded command's threads, and others only if it has none of that name.
        for (score, other) in scores.iter_mut().zip(&others).filter(|pair| pair.0.checked == 0) {
            score.add(other);
        }
        self.spans.conclude(model, &mut suspects);
        suspects.retain(|suspect| interest.is_watched(suspect.thread));
        suspects.extend(scores.iter().flat_map(|score| score.missed.longest()));

        let report = LateReport {
            incidents: Vec::new(),
            deadlines: self.options.deadlines.iter().zip(&scores).map(result).collect(),
            notes: Vec::new(),
            most_delayed: self.most_delayed(interest),
        };
        let unexplained = interest.choose(merge::merge(suspects), &self.options).into_iter();
        Draft { report, unexplained, work: 0 }
    }

    fn most_delayed(&self, interest: &Interest<'_>) -> Vec<ThreadId> {
        let delays =
            self.threads.iter().map(|(&thread, watch)| (Reverse(watch.longest_delay_ns), thread));
        let mut delays: Vec<_> = delays
            .filter(|&(ns, thread)| {
                ns.0 > 0 && interest.is_watched(thread) && !interest.is_bystander(thread)
            })
            .collect();
        delays.sort_unstable();
        delays.into_iter().take(MAX_MOST_DELAYED).map(|(_, thread)| thread).collect()
    }
}

fn notes(model: &Model, interest: &Interest<'_>, incidents: &[Incident]) -> Vec<String> {
    let mut notes = Vec::new();
    if interest.has_target && !incidents.is_empty() && incidents.iter().all(|it| !it.target) {
        notes.push(
            "Nothing in the recorded command was late: these are other tasks of the machine.",
        );
    }
    if !model.gaps.is_empty() {
        notes.push("The recording has gaps, and nothing can be found inside them.");
    }
    notes.into_iter().chain(blind_spot(model)).map(str::to_owned).collect()
}

/// The finished rows that start in `window`, from `cursor` on, which moves past them.
fn unread<'a>(lane: &'a Lane, window: TimeRange, cursor: &mut u64, max_rows: &mut u64) -> Rows<'a> {
    let mut end = lane.len() - u64::from(lane.open_row().is_some());
    if *cursor < end && lane.end() >= window.end {
        end = end.min(lane.indices(window).end);
    }
    if *cursor == 0 && end > 0 {
        let is_cut = lane.row_at(window.start).is_some_and(|row| row.start < window.start);
        *cursor = (lane.index_at(window.start) + u64::from(is_cut)).min(end);
    }
    let count = end.saturating_sub(*cursor).min(*max_rows);
    *max_rows -= count;
    *cursor += count;
    lane.rows_by_index(*cursor - count..*cursor)
}

fn result((deadline, score): (&Deadline, &Score)) -> DeadlineResult {
    let Deadline { name, limit_ns } = deadline.clone();
    let Score { checked, misses, worst_ns, .. } = *score;
    let (limit, worst) = (words::duration(limit_ns), words::duration(worst_ns));
    let text = match (checked, misses) {
        (0, _) => format!("No thread, region or function named {name} was seen to run."),
        (_, 0) => format!(
            "{name} met its {limit} deadline {checked} of {checked} times; the longest took {worst}."
        ),
        _ => format!(
            "{name} missed its {limit} deadline {misses} of {checked} times; the longest took {worst}."
        ),
    };
    DeadlineResult { name, limit_ns, checked, misses, worst_ns, text }
}
