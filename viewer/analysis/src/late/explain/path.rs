//! The critical path: whom a thread depended on, moment by moment.

use ringscope_model::limits::MAX_PATH_STEPS;
use ringscope_model::time::TimeRange;
use ringscope_model::{CpuId, Model, ThreadId};
use serde::{Deserialize, Serialize};

use super::walk::Walker;
use crate::evidence::CauseKind;
use crate::evidence::mechanisms::unknown::UNEXAMINED;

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
        let kind = piece.cause.mechanism.kind;
        let rival = piece.cause.holder.filter(|_| kind == CauseKind::Preempted);
        let thread = rival.unwrap_or(chain.last());
        let step = PathStep { range: piece.range, kind, thread, cpu: piece.cpu };
        let ns = piece.range.len_ns();
        match path.last_mut() {
            _ if UNEXAMINED.contains(piece.cause.mechanism) => {}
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
