//! An explained stretch of time, in words. The fields are the keys of `report late --json`.

use ringscope_model::format::counted;
use ringscope_model::{Model, Priority, ThreadId};
use serde::{Deserialize, Serialize};

use crate::evidence::{CauseKind, is_scheduler};
use crate::words;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Incident {
    pub kind: IncidentKind,
    pub pid: u32,
    pub tid: u32,
    /// The thread's name.
    pub name: String,
    /// The region or function, if it is about one.
    pub span: Option<String>,
    /// From the start of the recording.
    pub start_ns: i64,
    pub duration_ns: i64,
    /// It still went on when the recording ended.
    pub unfinished: bool,
    /// The deadline, the period or the usual duration that it is measured against.
    pub expected_ns: Option<i64>,
    /// What happened and why, in one sentence.
    pub text: String,
    /// The sentence's first reason, which may sum up many small `causes` of one kind.
    pub main_cause: Option<String>,
    /// Largest first. They add up to `duration_ns`.
    pub causes: Vec<DescribedCause>,
    pub priority_inversion: bool,
    /// What else the data shows, and what it cannot show.
    pub notes: Vec<String>,
    pub advice: Vec<String>,
    /// An index into the report's `patterns`.
    pub pattern: Option<usize>,
    /// The thread belongs to what was asked to be recorded, or that kept it waiting.
    pub target: bool,
    /// Tells apart threads that had the same tid.
    pub thread: ThreadId,
}

/// Incidents of one kind, with like victims and the same main cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pattern {
    pub text: String,
    /// Also of those that the report does not list.
    pub count: u64,
    pub total_ns: i64,
    pub worst_ns: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum IncidentKind {
    MissedDeadline,
    /// A region or a function that took far longer than is usual for its name.
    SlowSpan,
    /// A Git hook that took much of its command's time.
    SlowHook,
    MissedPeriod,
    /// A long wait for a CPU.
    Delay,
    /// A wait or a piece of work that took far longer than is usual for the thread.
    Stall,
    /// Not a finding: somebody asked about this stretch.
    Selection,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DescribedCause {
    pub kind: CauseKind,
    /// The task, interrupt, timer or disk that took the time.
    pub name: String,
    /// Set, as is `thread`, if `name` is a task.
    pub tid: Option<u32>,
    pub ns: i64,
    /// In words that can follow the duration.
    pub text: String,
    /// The kind of wait, such as `file lock`.
    pub reason: Option<String>,
    /// The last one that is known along the chain: a path, a pipe, a socket or an interrupt.
    pub resource: Option<String>,
    /// The last thread along the chain that had the CPU or the lock, or was at the other end.
    pub holder: Option<Task>,
    pub syscall: Option<String>,
    /// The kernel's number for the task: below 100 is real time, and 120 is nice 0.
    pub priority: Option<Priority>,
    /// The numbers of the CPUs on which it happened.
    pub cpus: Vec<u32>,
    /// The wakers that lead to it: the victim waited for the first, and it happened to the last.
    pub chain: Vec<Task>,
    /// What the victim and then each thread of `chain` did.
    pub steps: Vec<ChainStep>,
    /// The task is ringscope itself.
    pub recorder: bool,
    /// Where it waited, with no samples; or where it was sampled while it ran, hottest first.
    pub stacks: Vec<HotStack>,
    pub thread: Option<ThreadId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Task {
    pub pid: u32,
    pub name: String,
    pub tid: u32,
    pub thread: ThreadId,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChainStep {
    pub task: Task,
    pub text: String,
    /// Where it waited for the next. That of the last step is among the cause's `stacks`.
    pub stack: Option<HotStack>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HotStack {
    pub samples: u64,
    /// Innermost first.
    pub frames: Vec<String>,
    /// How many of those, from the first, are the kernel's.
    pub kernel_frames: usize,
    /// The index of the first that a runtime named, such as a function in Python.
    pub first_hosted_frame: Option<usize>,
}

impl HotStack {
    /// In one line. A deep way through the kernel leaves room for the program's own functions.
    pub fn brief(&self) -> String {
        const KERNEL_FRAMES: usize = 3;
        const FRAMES: usize = 8;
        let (kernel, user) = self.frames.split_at(self.kernel_frames);
        let kernel = kernel.iter().map(String::as_str).filter(|name| !is_scheduler(name));
        let mut shown: Vec<&str> = kernel.collect();
        if shown.len() > KERNEL_FRAMES && !user.is_empty() {
            shown.splice(KERNEL_FRAMES.., ["…"]);
        }
        let user_start = shown.len();
        shown.extend(user.iter().map(String::as_str));
        // So does a deep way through a runtime.
        let native = self.first_hosted_frame.map_or(0, |it| it.saturating_sub(self.kernel_frames));
        if native > 4 {
            shown.splice(user_start + 1..user_start + native - 2, ["…"]);
        }
        let frames = shown[..shown.len().min(FRAMES + KERNEL_FRAMES)].join(" ← ");
        match self.samples {
            0 => format!("waited in {frames}"),
            samples => format!("{}: {frames}", counted(samples, "sample")),
        }
    }
}

impl Task {
    pub(super) fn new(model: &Model, thread: ThreadId) -> Self {
        let (pid, tid) = (model.tasks.process_of(thread).pid, model.tasks[thread].tid);
        Self { pid, name: words::thread(model, thread), tid, thread }
    }
}
