//! What was late, why a selection took its time, and how long a thread waits for CPUs.

use std::cmp::Reverse;

use ringscope_analysis::late::{
    self, CauseKind, Deadline, DelayProfile, Finder, Incident, LateReport, PathStep,
};
use ringscope_analysis::report::Filter;
use ringscope_model::store::{Class, Lane};
use ringscope_model::time::TimeRange;
use ringscope_model::{
    CpuRun, LabelKind, Model, Owner, PROCESS_TREE_TRACK, ThreadId, TrackId, TrackKind,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Item, Query, Scope};

/// Rows that one query reads: about a frame's worth of time.
const SLICE_ROWS: u64 = 400_000;
/// Lookups after which one query explains no further incident.
const SLICE_WORK: u64 = 50_000;
const MAX_LISTED_MISSES: usize = 200;
/// Of each finding.
const MAX_LISTED_CAUSES: usize = 32;
const MAX_CANDIDATES: usize = 8;
/// Tracks that are brought together. Each culprit needs one part in `NEGLIGIBLE` of the time.
const MAX_TRACKS: usize = 7;
const NEGLIGIBLE: i64 = 30;
const MAX_IDLE_LANES: usize = 4;

/// Until the answer is whole, ask again, with another `round`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetFindings {
    pub deadlines: Vec<Deadline>,
    pub round: u32,
    /// The recording grows no more.
    pub is_final: bool,
    /// Nothing is on screen yet, so the worst finding is wanted as soon as it is known.
    pub is_first: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Findings {
    Searching,
    /// With only its first incident.
    Worst(LateReport),
    Whole(LateReport),
}

impl Findings {
    pub fn report(&self) -> Option<&LateReport> {
        match self {
            Self::Searching => None,
            Self::Worst(report) | Self::Whole(report) => Some(report),
        }
    }
}

/// What the user points at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Focus {
    pub item: Option<Item>,
    pub scope: Scope,
    /// Which of the selection's threads, if not the one that waited most.
    pub thread: Option<ThreadId>,
}

/// An answer about one thread, and the others that the selection offers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AboutThread<T> {
    pub thread: ThreadId,
    pub candidates: Vec<(ThreadId, String)>,
    pub answer: T,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetExplanation(pub Focus);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetDelays(pub Focus);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetPath {
    pub thread: ThreadId,
    pub range: TimeRange,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Path {
    /// The victim's first.
    pub tracks: Vec<TrackId>,
    pub steps: Vec<(TrackId, TimeRange)>,
    /// Trees of processes that mostly just last through the stretch, and would fill the screen.
    pub idle_trees: Vec<TrackId>,
}

impl Query for GetFindings {
    type Answer = Findings;

    fn answer(&self, model: &Model) -> Findings {
        let earlier = model.cache.take::<Finder>();
        let earlier = earlier.filter(|finder| finder.options().deadlines == self.deadlines);
        let mut finder = earlier.unwrap_or_else(|| {
            let (deadlines, max_misses) = (self.deadlines.clone(), MAX_LISTED_MISSES);
            Finder::new(
                Filter::default(),
                late::Options {
                    deadlines,
                    max_misses,
                    max_causes: MAX_LISTED_CAUSES,
                    ..Default::default()
                },
            )
        });
        if self.is_final {
            finder.stop_following();
        }
        let findings = match finder.step(model, SLICE_ROWS, SLICE_WORK) {
            Some(report) => Findings::Whole(report),
            None if self.is_first => {
                finder.worst_so_far(model).map_or(Findings::Searching, Findings::Worst)
            }
            None => Findings::Searching,
        };
        model.cache.put(finder);
        findings
    }
}

impl Query for GetExplanation {
    type Answer = Option<AboutThread<Incident>>;

    fn answer(&self, model: &Model) -> Self::Answer {
        let range = match self.0.item.and_then(|item| item.find(model)) {
            Some(found) => found.range,
            None => self.0.scope.range?.clip(model.range()),
        };
        let explain =
            |thread: ThreadId| late::explain(model, thread, model.tasks[thread].life_in(range));
        self.0.about(model, explain).filter(|about| about.answer.duration_ns > 0)
    }
}

impl Query for GetDelays {
    type Answer = Option<AboutThread<DelayProfile>>;

    fn answer(&self, model: &Model) -> Self::Answer {
        self.0.about(model, |thread| late::delays(model, thread, self.0.scope.time()))
    }
}

impl Focus {
    fn about<T>(&self, model: &Model, ask: impl FnOnce(ThreadId) -> T) -> Option<AboutThread<T>> {
        let threads = self
            .thread_of_item(model)
            .map_or_else(|| self.threads_in_scope(model), |only| vec![only]);
        let thread =
            self.thread.filter(|thread| threads.contains(thread)).or(threads.first().copied())?;
        let named =
            |thread| (thread, format!("{} {}", model.thread_name(thread), model.tasks[thread].tid));
        Some(AboutThread {
            thread,
            candidates: threads.into_iter().map(named).collect(),
            answer: ask(thread),
        })
    }

    fn thread_of_item(&self, model: &Model) -> Option<ThreadId> {
        let (track, row) = self.item?.read(model)?;
        match track.owner {
            Owner::Thread(thread) => Some(thread),
            Owner::Cpu(_) if track.kind == TrackKind::Cpu => Some(CpuRun::from_row(&row)?.thread),
            Owner::Process(process) => model
                .tasks
                .threads()
                .iter()
                .find(|(_, thread)| thread.process == process)
                .map(|(id, _)| id),
            Owner::Cpu(_) | Owner::Machine(_) => None,
        }
    }

    /// The recorded command's first, and then by how long they waited for a CPU.
    fn threads_in_scope(&self, model: &Model) -> Vec<ThreadId> {
        let (chosen, range) = (self.scope.threads(model), self.scope.time());
        let threads = model.tasks.threads().iter().filter(|(id, thread)| {
            chosen.as_ref().is_none_or(|chosen| chosen.contains(id))
                && !thread.life_in(range).is_empty()
        });
        let ranked = threads.filter_map(|(id, _)| {
            let totals = model.states(id)?.totals(range);
            let waited_ns = totals.ns(Class::Runnable) + totals.ns(Class::Preempted);
            Some((!model.tasks.process_of(id).is_target, Reverse(waited_ns), id))
        });
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort_unstable();
        ranked.into_iter().take(MAX_CANDIDATES).map(|(.., id)| id).collect()
    }
}

impl Query for GetPath {
    type Answer = Path;

    fn answer(&self, model: &Model) -> Path {
        let Some(victim) = model.tasks.threads().get(self.thread) else { return Path::default() };
        let steps = late::critical_path(model, self.thread, self.range);
        let mut tracks: Vec<TrackId> =
            victim.states.into_iter().chain(self.span_tracks(model)).collect();
        let causes = late::explain(model, self.thread, self.range).causes;
        // The main cause's chain is shown whole, however long it is.
        for thread in causes
            .iter()
            .take(1)
            .flat_map(|it| it.chain.iter().map(|task| task.thread).chain(it.thread))
        {
            tracks.extend(model.tasks[thread].states.filter(|track| !tracks.contains(track)));
        }
        let max_tracks = MAX_TRACKS.max(tracks.len());
        let least_ns = self.range.len_ns() / NEGLIGIBLE;
        let mut add = |track: Option<TrackId>| {
            let has_room = tracks.len() < max_tracks;
            tracks.extend(track.filter(|track| has_room && !tracks.contains(track)));
        };
        for cause in causes.iter().take_while(|cause| cause.ns > least_ns) {
            let threads = cause.chain.iter().map(|task| task.thread).chain(cause.thread);
            threads.for_each(|thread| add(model.tasks[thread].states));
        }
        // The CPUs come last: they show who else was there.
        let mut on_cpus: FxHashMap<TrackId, i64> = FxHashMap::default();
        for step in steps.iter().filter(|step| step.kind != CauseKind::Running) {
            let runs = step.cpu.and_then(|cpu| model.cpus[cpu].runs);
            if let Some(track) = interrupt_track(model, step).or(runs) {
                *on_cpus.entry(track).or_default() += step.range.len_ns();
            }
        }
        let mut on_cpus: Vec<_> = on_cpus.into_iter().filter(|&(_, ns)| ns > least_ns).collect();
        on_cpus.sort_unstable();
        on_cpus.into_iter().for_each(|(track, _)| add(Some(track)));

        // What happened on a track that is not shown stays with the step before.
        let mut path = Path { tracks, steps: Vec::new(), idle_trees: self.idle_trees(model) };
        for step in &steps {
            let track = interrupt_track(model, step).or(model.tasks[step.thread].states);
            let shown = track.filter(|track| path.tracks.contains(track));
            match (path.steps.last_mut(), shown) {
                (Some((last, range)), _) if shown.is_none_or(|track| track == *last) => {
                    range.end = step.range.end
                }
                _ => path.steps.extend(
                    shown.or(path.tracks.first().copied()).map(|track| (track, step.range)),
                ),
            }
        }
        path
    }
}

impl GetPath {
    fn idle_trees(&self, model: &Model) -> Vec<TrackId> {
        let lasts = |lane: &&Lane| {
            lane.row_at(self.range.start).is_some_and(|row| row.end >= self.range.end)
        };
        let trees =
            model.tracks.iter().filter(|(_, it)| &model.strings[it.name] == PROCESS_TREE_TRACK);
        let idle = trees.filter(|(_, tree)| {
            tree.lanes().iter().filter(lasts).count() > MAX_IDLE_LANES.max(tree.lanes().len() / 2)
        });
        idle.map(|(id, _)| id).collect()
    }

    /// The victim's tracks that have a span of just this range.
    fn span_tracks(&self, model: &Model) -> impl Iterator<Item = TrackId> {
        let is_it = |row: ringscope_model::store::Row| {
            row.range() == self.range
                && row.label().is_some_and(|label| model.labels[label].kind != LabelKind::Syscall)
        };
        let tracks = model.tracks.iter().filter(move |(_, track)| {
            (track.kind, track.owner) == (TrackKind::Spans, Owner::Thread(self.thread))
                && track.lanes().iter().any(|lane| lane.row_at(self.range.start).is_some_and(is_it))
        });
        tracks.map(|(id, _)| id)
    }
}

fn interrupt_track(model: &Model, step: &PathStep) -> Option<TrackId> {
    let is_interrupt = matches!(step.kind, CauseKind::Irq | CauseKind::Softirq);
    model.cpus[step.cpu.filter(|_| is_interrupt)?].interrupts
}
