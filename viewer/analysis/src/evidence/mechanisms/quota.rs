//! Runnable, while a cgroup has used up its CPU quota.

use ringscope_model::time::TimeRange;
use ringscope_model::{Model, ThreadId, Throttling};

use crate::evidence::{Cause, CauseKind, Mechanism, Phrase, Resource};
use crate::words;

/// A process that has begun this recently may not be listed yet, and is where its parent is.
const UNLISTED_NS: i64 = 1_000_000_000;
const MAX_ANCESTORS: usize = 16;

/// No throttling is shorter than the scheduler's ordinary delays.
const MIN_NS: i64 = 1_000_000;

static THROTTLED: Mechanism = Mechanism {
    reason: "CPU quota",
    kind: CauseKind::Throttled,
    describe,
    remark: |shares, remarks| {
        let advice = "Raise the cgroup's CPU limit (cpu.max, cpu.cfs_quota_us, or a container's \
                      limits.cpu), or let it save quota up (cpu.max.burst).";
        remarks.advise(shares, advice);
    },
    ..Mechanism::DEFAULT
};

/// The cause of a `wait` for a CPU, if that was throttling. Beside a busy CPU, the wait must be
/// about as long as a throttling.
pub(crate) fn cause(
    model: &Model,
    thread: ThreadId,
    wait: TimeRange,
    is_cpu_idle: bool,
) -> Option<Cause> {
    if wait.len_ns() < MIN_NS || model.throttlings.is_empty() {
        return None;
    }
    // The thread may still have had to queue after its cgroup was let go.
    let times = [wait.end, wait.start + wait.len_ns() / 2];
    let found = times.into_iter().flat_map(|time| model.throttlings.at(time));
    let is_as_long =
        |it: &Throttling| wait.len_ns() >= it.mean_ns / 4 / model.cpus.len().max(1) as i64;
    let mut fitting = found.filter(|it| is_cpu_idle || is_as_long(it));
    let throttling = fitting.find(|it| has(model, it, thread))?;
    Some(Cause { resource: Resource::Named(throttling.cgroup), ..Cause::new(&THROTTLED) })
}

fn has(model: &Model, throttling: &Throttling, thread: ThreadId) -> bool {
    let creator = |&it: &ThreadId| {
        let thread = &model.tasks[it];
        thread.creator.filter(|_| thread.born > Some(throttling.range.start - UNLISTED_NS))
    };
    std::iter::successors(Some(thread), creator).take(MAX_ANCESTORS).any(|it| {
        let process = model.tasks[it].process;
        throttling.threads.iter().any(|&member| model.tasks[member].process == process)
    })
}

fn describe(it: &Phrase<'_>) -> String {
    let time = it.shares.first().map_or(0, |share| share.longest.end);
    let of_cgroup = |other: &&Throttling| it.cause.resource == Resource::Named(other.cgroup);
    let nearest = it
        .model
        .throttlings
        .all()
        .filter(of_cgroup)
        .min_by_key(|other| other.range.end.abs_diff(time));
    let quota = nearest.map_or_else(String::new, |it| {
        format!(" ({} in every {})", words::duration(it.quota_ns), words::duration(it.period_ns))
    });
    format!("throttled by the CPU quota{}{quota}", it.resource_after("of cgroup"))
}
