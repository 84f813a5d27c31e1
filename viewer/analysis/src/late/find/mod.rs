//! Looks for what was late. Each row is read once, in slices of the caller's choosing, so a live
//! view pays only for what is new.

mod cache;
mod draft;
mod merge;
mod notes;
mod patterns;
mod period;
mod spans;
mod stalls;
mod thread;
mod victims;
mod worst;

use std::cmp::Reverse;

use cache::ExplanationCache;
use draft::Draft;
use ringscope_model::store::{Lane, Rows};
use ringscope_model::time::TimeRange;
use ringscope_model::{Id, Model, Owner, ProcessId, ThreadId, TrackId, TrackKind};
use rustc_hash::FxHashMap;
use spans::SpanWatch;
use stalls::StallWatch;
use thread::ThreadWatch;
use victims::Victims;
use worst::Score;

use super::{Deadline, DeadlineResult, IncidentKind, LateReport, Options};
use crate::evidence::SleepReader;
use crate::filter::Filter;
use crate::words;

const MAX_MOST_DELAYED: usize = 10;

/// While a recording grows, the evidence about a sleep arrives up to this long after its end.
const EVIDENCE_LAG_NS: i64 = 1_000_000_000;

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
    stalls: StallWatch,
    /// By thread, the first state that the search for stalls has not read yet.
    stall_cursors: FxHashMap<ThreadId, u64>,
    rows_read: u64,
    /// The report whose incidents are being explained.
    draft: Option<(Draft, LateReport)>,
    /// `None` once the model grows no more.
    cache: Option<ExplanationCache>,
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
            stalls: StallWatch::default(),
            stall_cursors: FxHashMap::default(),
            rows_read: 0,
            draft: None,
            cache: Some(ExplanationCache::default()),
        }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The model grows no more, so what was explained on less of it is dropped.
    pub fn stop_following(&mut self) {
        if self.cache.take().is_some() {
            (self.next_track, self.draft) = (0, None);
        }
    }

    /// Reads up to `max_rows` new rows, or explains incidents until that has taken `max_work`
    /// lookups. Gives the report once it is whole.
    pub fn step(&mut self, model: &Model, max_rows: u64, max_work: u64) -> Option<LateReport> {
        let filter = self.filter.clone();
        let victims = Victims::new(model, &filter);
        let (mut draft, mut report) = match self.draft.take() {
            Some(draft) => draft,
            None if self.advance(model, &victims, max_rows) => {
                self.cache.iter_mut().for_each(ExplanationCache::begin_report);
                self.conclude(model, &victims)
            }
            None => return None,
        };
        if !draft.explain(model, (&victims, &self.stalls), self.cache.as_mut(), max_work) {
            self.draft = Some((draft, report));
            return None;
        }
        (report.incidents, report.patterns) = draft.finish(model, &victims, &self.options);
        report.examined = notes::examined(model, &filter, &self.stalls, &report.incidents);
        report.notes = notes::about_recording(model, &victims, &self.stalls, &report.incidents);
        Some(report)
    }

    /// A report with only the worst incident, if that is known while others are still explained.
    pub fn worst_so_far(&self, model: &Model) -> Option<LateReport> {
        let (draft, report) = self.draft.as_ref()?;
        let worst = draft.worst(model, &Victims::new(model, &self.filter), &self.options)?;
        Some(LateReport { incidents: vec![worst], ..report.clone() })
    }

    /// Returns whether it has been through all tracks.
    fn advance(&mut self, model: &Model, victims: &Victims<'_>, mut max_rows: u64) -> bool {
        let mut sleeps = SleepReader::new(model);
        for (id, thread) in model.tasks.threads().iter().skip(self.threads_seen) {
            self.leaders.entry(thread.process).or_insert(id);
        }
        self.threads_seen = model.tasks.threads().len();
        while self.next_track < model.tracks.len() {
            let (track, allowed) = (TrackId::from_index(self.next_track), max_rows);
            self.read_track(model, track, &mut max_rows);
            self.read_for_stalls(&mut sleeps, victims, track, &mut max_rows);
            self.rows_read += allowed - max_rows;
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

    /// What is usual is learnt from all threads and all of the recording, whatever the filter says.
    fn read_for_stalls(
        &mut self,
        sleeps: &mut SleepReader<'_>,
        victims: &Victims<'_>,
        track: TrackId,
        max_rows: &mut u64,
    ) {
        let (model, track) = (sleeps.model, &sleeps.model.tracks[track]);
        let (TrackKind::ThreadStates, Owner::Thread(thread)) = (track.kind, track.owner) else {
            return;
        };
        if model.tasks.process_of(thread).is_recorder
            || (victims.is_kernel(thread) && !victims.may_stall(thread))
        {
            return;
        }
        let (lane, cursor) = (track.lane(), self.stall_cursors.entry(thread).or_default());
        let end = match self.cache {
            Some(_) if *cursor + 1 >= lane.len() => return,
            Some(_) => lane.index_at(model.range().end - EVIDENCE_LAG_NS).min(lane.len() - 1),
            None => lane.len(),
        };
        self.stalls.read(sleeps, victims, thread, take_rows(lane, cursor, end, max_rows));
    }

    /// Chooses the worst of what has been read.
    fn conclude(&self, model: &Model, victims: &Victims<'_>) -> (Draft, LateReport) {
        let (mut candidates, mut scores) = (Vec::new(), self.span_scores.clone());
        let mut others = vec![Score::default(); scores.len()];
        let floor_ns = self.stalls.delay_floor_ns(victims);
        for (&thread, watch) in &self.threads {
            let (is_bystander, min_ns) = (victims.is_bystander(thread), self.options.min_delay_ns);
            let is_target = model.tasks.process_of(thread).is_target || !victims.has_target;
            let scores = if is_target { &mut scores } else { &mut others };
            watch.conclude(
                model,
                (is_bystander, floor_ns(thread)),
                min_ns,
                &mut candidates,
                scores,
            );
        }
        // A name means the recorded command's threads, and others only if it has none of that name.
        for (score, other) in scores.iter_mut().zip(&others).filter(|pair| pair.0.checked == 0) {
            score.add(other);
        }
        self.spans.conclude(model, &mut candidates);
        self.stalls.conclude(model, victims, &mut candidates);
        let window = self.filter.search_range(model);
        candidates.retain(|it| {
            let is_asked_for =
                self.filter.allows_thread(model, it.thread) && window.contains(it.range.start);
            victims.is_watched(it.thread) && (is_asked_for || it.kind() != IncidentKind::Stall)
        });
        candidates.extend(scores.iter().flat_map(|score| score.missed.longest()));

        let report = LateReport {
            incidents: Vec::new(),
            patterns: Vec::new(),
            examined: String::new(),
            deadlines: self.options.deadlines.iter().zip(&scores).map(result).collect(),
            notes: Vec::new(),
            most_delayed: self.most_delayed(victims),
        };
        let chosen = victims.choose(merge::merge(candidates), &self.options);
        (Draft::new(model, chosen, self.options.max_incidents, self.rows_read), report)
    }

    fn most_delayed(&self, victims: &Victims<'_>) -> Vec<ThreadId> {
        let delays =
            self.threads.iter().map(|(&thread, watch)| (Reverse(watch.longest_delay_ns), thread));
        let mut delays: Vec<_> = delays
            .filter(|&(ns, thread)| {
                ns.0 > 0 && victims.is_watched(thread) && !victims.is_bystander(thread)
            })
            .collect();
        delays.sort_unstable();
        delays.into_iter().take(MAX_MOST_DELAYED).map(|(_, thread)| thread).collect()
    }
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
    take_rows(lane, cursor, end, max_rows)
}

fn take_rows<'a>(lane: &'a Lane, cursor: &mut u64, end: u64, max_rows: &mut u64) -> Rows<'a> {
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
