//! Splits a stretch of a thread's time into causes, and puts them in words.

mod advice;
mod children;
mod reader;
mod sentence;
mod stacks;
mod tally;
mod walk;

pub(super) use children::is_hook;
use ringscope_model::limits::MAX_PATH_STEPS;
use ringscope_model::time::TimeRange;
use ringscope_model::{CpuId, Model, ThreadId};
use serde::{Deserialize, Serialize};
pub(super) use tally::Tally;
pub(super) use walk::Walker;

use self::tally::Share;
use super::{Cause, CauseKind, Incident, IncidentKind, Task, words};

/// What is to be explained.
pub(super) struct Question {
    pub kind: IncidentKind,
    pub thread: ThreadId,
    pub range: TimeRange,
    /// The start of the sentence: "control-loop was 3.2 ms late".
    pub headline: String,
    pub span: Option<String>,
    pub expected_ns: Option<i64>,
}

/// Where `thread`'s time went during `range`, which is on the timeline's clock.
pub fn explain(model: &Model, thread: ThreadId, range: TimeRange) -> Incident {
    let range = TimeRange::new(range.start, range.end);
    let headline =
        format!("{} of {}", words::duration(range.len_ns()), words::thread(model, thread));
    let kind = IncidentKind::Selection;
    answer(
        &mut Walker::new(model),
        Question { kind, thread, range, headline, span: None, expected_ns: None },
    )
}

pub(super) fn answer(walker: &mut Walker<'_>, question: Question) -> Incident {
    let (model, Question { thread, range, headline, .. }) = (walker.model, &question);
    let mut tally = Tally::default();
    walker.walk(*thread, *range, |piece, chain| tally.add(model, piece, chain));
    let mut shares = tally.into_shares();
    for share in shares.iter_mut().filter(|share| share.kind() == CauseKind::Running) {
        share.hot = walker.samples.hottest(share.subject(), &share.ranges);
    }
    let groups = sentence::groups(&shares);
    let text = match sentence::causes(model, &groups, range.len_ns()).as_str() {
        "" => format!("{headline}."),
        causes => format!("{headline}: {causes}."),
    };
    let mut incident = Incident {
        kind: question.kind,
        pid: model.process_of(*thread).pid,
        tid: model.threads[*thread].tid,
        name: words::thread(model, *thread),
        start_ns: range.start - model.range().start,
        duration_ns: range.len_ns(),
        expected_ns: question.expected_ns,
        text,
        main_cause: groups.first().map(|group| sentence::phrase(model, group)),
        causes: shares.iter().map(|share| cause(model, share)).collect(),
        priority_inversion: false,
        notes: Vec::new(),
        advice: Vec::new(),
        target: model.process_of(*thread).is_target,
        thread: *thread,
        span: question.span,
    };
    advice::add(model, &shares, &mut incident);
    incident
}

pub(super) fn cause(model: &Model, share: &Share) -> Cause {
    Cause {
        kind: share.kind(),
        name: sentence::name(model, share),
        tid: share.task().map(|thread| model.threads[thread].tid),
        ns: share.ns,
        text: sentence::phrase(model, &[share]),
        priority: share.longest.priority,
        cpus: share.cpus.clone(),
        chain: share.wakers().iter().map(|&thread| Task::new(model, thread)).collect(),
        recorder: advice::is_recorder(model, share),
        stacks: share.hot.stacks.clone(),
        thread: share.task(),
    }
}

/// What this recording cannot show about waits, and how to record more.
pub(super) fn blind_spot(model: &Model) -> Option<&'static str> {
    let has = |event| model.sources.values().any(|source| source.events.contains_key(event));
    let has_wakeups = ["sched:sched_waking", "sched:sched_wakeup"].into_iter().any(has);
    if model.cpus.values().all(|cpu| cpu.runs.is_none()) {
        Some(
            "There are no scheduler events here, so the causes of a delay are unknown. \
             `ringscope record` without -e records them.",
        )
    } else if !has_wakeups || !model.cpus.values().any(|cpu| cpu.sees_all_tasks) {
        Some(
            "Without the wakeups and tasks of the whole machine, a wait for a CPU after a sleep looks like more sleep. \
             Record with sudo and without -e to see who woke each thread, who ran in its place, interrupts and I/O.",
        )
    } else {
        None
    }
}

/// One stretch of the critical path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PathStep {
    /// On the timeline's clock.
    pub range: TimeRange,
    pub kind: CauseKind,
    /// The thread that the victim depended on, or the task that had that thread's CPU.
    pub thread: ThreadId,
    pub cpu: Option<CpuId>,
}

/// Who held `thread` up at each moment of `range`, in order. On a long path, a step that is too
/// short to see joins the next.
pub fn critical_path(model: &Model, thread: ThreadId, range: TimeRange) -> Vec<PathStep> {
    let range = TimeRange::new(range.start, range.end);
    let min_ns = range.len_ns() / MAX_PATH_STEPS as i64;
    let mut path: Vec<PathStep> = Vec::new();
    let mut last_own_ns = 0;
    Walker::new(model).walk(thread, range, |piece, chain| {
        let thread = match (piece.kind, piece.culprit) {
            (CauseKind::Preempted, walk::Culprit::Thread(rival)) => rival,
            _ => chain[chain.len() - 1],
        };
        let step = PathStep { range: piece.range, kind: piece.kind, thread, cpu: piece.cpu };
        let ns = piece.range.len_ns();
        match path.last_mut() {
            _ if piece.culprit == walk::Culprit::Unexamined => {}
            Some(last) if PathStep { range: last.range, ..step } == *last => {
                last.range.end = step.range.end;
            }
            // Of the pieces that share a step, the longest gives it its name.
            Some(last) if last.range.len_ns() <= min_ns => {
                let range = last.range.hull(step.range);
                *last = PathStep { range, ..if ns > last_own_ns { step } else { *last } };
                last_own_ns = last_own_ns.max(ns);
            }
            _ => {
                path.push(step);
                last_own_ns = ns;
            }
        }
    });
    path
}
