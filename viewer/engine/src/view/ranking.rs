//! Which processes come first and start open: the recorded command, what it waited for, what
//! delayed it, the busiest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use ringscope_model::store::{Class, Summary};
use ringscope_model::time::TimeRange;
use ringscope_model::{CpuRun, Model, ProcessId, ThreadId, ThreadState, TrackKind};

use super::{Group, GroupKey};

/// Groups open from the top until they hold this many tracks.
const MAX_OPEN_TRACKS: usize = 400;
/// How many processes open besides the recorded ones.
const MAX_OPEN_DELAYERS: usize = 3;
const MAX_OPEN_BUSIEST: usize = 12;
/// A recorded process that ran for less than one part in this many of the busiest is idle.
const IDLE_PARTS: i64 = 50;
/// A process that kept the command waiting for less than this is not singled out.
const MIN_DELAY_NS: i64 = 200_000;
/// The search for delays looks at this many rows, in the worst stretch of this many, of this many threads.
const SAMPLED_ROWS: usize = 256;
const SAMPLED_STRETCHES: usize = 32;
const SAMPLED_THREADS: usize = 64;

/// Sorts groups of processes. Times count by their magnitude only, so that the order holds still
/// while a recording grows.
pub fn order_and_open(model: &Model, groups: &mut [Group]) {
    let delays = delays_by_process(model);
    // The recorder describes the waits of the command and of those that it waited for.
    let partners: BTreeSet<_> =
        model.waits.threads().map(|id| GroupKey::Process(model.tasks[id].process)).collect();
    let delay_ns = |group: &Group| match group.key {
        key if partners.contains(&key) => Some(i64::MAX),
        GroupKey::Process(id) => delays.get(&id).copied().filter(|&ns| ns >= MIN_DELAY_NS),
        _ => None,
    };
    let magnitude = |ns: i64| Reverse(ns.max(1).ilog(4));
    let recorded = groups.iter().filter(|group| group.recorded);
    let busiest_ns = recorded.map(|group| busy_ns(model, group)).max().unwrap_or(0);
    let is_idle = |group: &Group| group.recorded && busy_ns(model, group) < busiest_ns / IDLE_PARTS;
    groups.sort_by_cached_key(|group| match delay_ns(group) {
        _ if group.recorded => (0, magnitude(busy_ns(model, group))),
        Some(i64::MAX) => (1, magnitude(busy_ns(model, group))),
        Some(ns) => (2, magnitude(ns)),
        None => (3, magnitude(busy_ns(model, group))),
    });

    let recorded = groups.iter().filter(|group| group.recorded).count();
    let delayers = groups[recorded..].iter().filter(|group| delay_ns(group).is_some()).count();
    let wanted =
        if recorded > 0 { recorded + delayers.min(MAX_OPEN_DELAYERS) } else { MAX_OPEN_BUSIEST };
    let mut open_tracks = 0;
    for (place, group) in groups.iter_mut().enumerate() {
        let is_recorder = matches!(group.key, GroupKey::Process(id) if model.tasks[id].is_recorder);
        group.open = place < wanted
            && open_tracks < MAX_OPEN_TRACKS
            && (group.recorded || !is_recorder)
            && !is_idle(group);
        open_tracks += group.tracks.len();
    }
}

fn busy_ns(model: &Model, group: &Group) -> i64 {
    let tracks = group
        .tracks
        .iter()
        .filter(|track| matches!(track.kind, TrackKind::ThreadStates | TrackKind::Spans));
    let running =
        tracks.map(|track| model.tracks[track.id].lane().totals(TimeRange::ALL).ns(Class::Running));
    running.fold(0, i64::saturating_add)
}

/// How long each process held a CPU that the command waited for, in the command's worst moments.
fn delays_by_process(model: &Model) -> BTreeMap<ProcessId, i64> {
    let mut delays = BTreeMap::new();
    let recorded =
        model.tasks.threads().iter().filter(|&(id, _)| model.tasks.process_of(id).is_target);
    for (thread, _) in recorded.take(SAMPLED_THREADS) {
        for (holder, ns) in worst_waits(model, thread).into_iter().flatten() {
            let sum: &mut i64 = delays.entry(model.tasks[holder].process).or_default();
            *sum = sum.saturating_add(ns);
        }
    }
    delays
}

fn worst_waits(model: &Model, thread: ThreadId) -> Option<impl Iterator<Item = (ThreadId, i64)>> {
    let (states, range) = (model.states(thread)?, model.range());
    let stretches = states.buckets(
        range.start,
        range.len_ns() / SAMPLED_STRETCHES as i64 + 1,
        SAMPLED_STRETCHES,
    );
    let waited_ns = |stretch: &Summary| stretch.ns(Class::Runnable) + stretch.ns(Class::Preempted);
    let worst =
        stretches.into_iter().filter(|stretch| !stretch.is_empty()).max_by_key(waited_ns)?;
    Some(states.rows(TimeRange::new(worst.start, worst.end)).take(SAMPLED_ROWS).filter_map(|row| {
        let ThreadState::Waiting { cpu, .. } = ThreadState::from_row(&row) else { return None };
        let held =
            model.tracks[model.cpus[cpu?].runs?].lane().row_at(row.start.midpoint(row.end))?;
        Some((CpuRun::from_row(&held)?.thread, held.range().clip(row.range()).len_ns()))
    }))
}
