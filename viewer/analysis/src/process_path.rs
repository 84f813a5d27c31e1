//! The critical path of a command that runs many processes, such as a build.
//!
//! It is walked back from the command's end. A process is on it until the last moment at which another
//! let it go on: a child that ended, or a process that woke it. At its own start, the path goes to its parent.

use ringscope_model::store::Class;
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{Model, ProcessId, ThreadId, ThreadState, WaitReason, Waker};
use rustc_hash::FxHashMap;

/// A shorter sleep is part of the sleeper's own work, unless a child ends it.
const MIN_SLEEP_NS: i64 = 1_000_000;
/// A process that works while a child runs for this long is not waiting for that child.
const MIN_JUDGED_NS: i64 = 20_000_000;

/// A process, as far as it lies in the window.
pub struct ProcessRun {
    pub process: ProcessId,
    pub threads: Vec<ThreadId>,
    pub life: TimeRange,
    /// Indexes of other runs.
    pub parent: Option<usize>,
    pub children: Vec<usize>,
}

/// Another run let this one go on, at the end of `waited`.
struct Release {
    waited: TimeRange,
    by: usize,
}

impl ProcessRun {
    pub fn cpu_ns(&self, model: &Model, range: TimeRange) -> i64 {
        let lanes = self.threads.iter().filter_map(|&thread| model.states(thread));
        lanes.map(|states| states.totals(range).ns(Class::Running)).fold(0, i64::saturating_add)
    }

    /// Whether it had, or wanted, a CPU for most of `range`.
    fn is_busy(&self, model: &Model, range: TimeRange) -> bool {
        let busy_ns = |thread: &ThreadId| {
            let totals = model.states(*thread)?.totals(range);
            Some(
                totals.ns(Class::Running)
                    + totals.ns(Class::Runnable)
                    + totals.ns(Class::Preempted),
            )
        };
        range.len_ns() >= MIN_JUDGED_NS
            && self.threads.iter().filter_map(busy_ns).fold(0, i64::saturating_add)
                > range.len_ns() / 2
    }
}

/// The steps of the path, the last first. Together they are the life of `root`.
pub fn critical_path(model: &Model, runs: &[ProcessRun], root: usize) -> Vec<(usize, TimeRange)> {
    let indexes: FxHashMap<ProcessId, usize> =
        runs.iter().zip(0..).map(|(run, index)| (run.process, index)).collect();
    let mut releases: FxHashMap<usize, Vec<Release>> = FxHashMap::default();
    let (mut steps, mut index, TimeRange { start: first, end: mut time }) =
        (Vec::new(), root, runs[root].life);
    while time > first {
        let run = &runs[index];
        let start = run.life.start.clamp(first, time);
        let releases =
            releases.entry(index).or_insert_with(|| releases_of(model, runs, &indexes, index));
        // Time only goes back, so each release is looked at once.
        let is_cause = |it: &Release| it.waited.end < time && !run.is_busy(model, it.waited);
        while releases.pop_if(|it| it.waited.end > start && !is_cause(it)).is_some() {}
        let (next, since): (usize, TimeNs) =
            match (releases.pop_if(|it| it.waited.end > start), run.parent) {
                (Some(release), _) => (release.by, release.waited.end),
                (None, Some(parent)) => (parent, start),
                (None, None) if index == root => (root, first),
                (None, None) => (root, start),
            };
        if since < time {
            steps.push((index, TimeRange::new(since, time)));
        }
        (index, time) = (next, since);
    }
    steps
}

/// In the order of their ends.
fn releases_of(
    model: &Model,
    runs: &[ProcessRun],
    indexes: &FxHashMap<ProcessId, usize>,
    index: usize,
) -> Vec<Release> {
    let run = &runs[index];
    let ended = run.children.iter().filter(|&&child| runs[child].life.end < run.life.end);
    let mut releases: Vec<_> = ended.map(|&by| Release { waited: runs[by].life, by }).collect();
    for states in run.threads.iter().filter_map(|&thread| model.states(thread)) {
        let mut sleep = TimeRange::default();
        for row in states.rows(run.life) {
            if let ThreadState::Waiting {
                reason: WaitReason::Woken(Some(Waker::Thread(waker))),
                ..
            } = ThreadState::from_row(&row)
                && let Some(&by) = indexes.get(&model.tasks[waker].process)
                && by != index
                && sleep.end == row.start
                && (sleep.len_ns() >= MIN_SLEEP_NS || runs[by].parent == Some(index))
            {
                releases.push(Release { waited: sleep, by });
            }
            // A `vfork`, which a child ends by its `exec`, is part of the parent's own work.
            sleep = if row.class == Class::Sleeping { row.range() } else { TimeRange::default() };
        }
    }
    releases.sort_by_key(|it| (it.waited.end, it.by));
    releases
}
