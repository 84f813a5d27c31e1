//! Where each thread's time went.

use std::cmp::Reverse;

use ringscope_model::store::Lane;
use ringscope_model::time::TimeRange;
use ringscope_model::{Left, Model, ThreadId, ThreadState};
use serde::{Deserialize, Serialize};

use super::kind::{Report, ReportKind};
use super::request::Request;
use crate::filter::Filter;
use crate::table::ColumnType::{Count, Id, Milliseconds, Text, Time};
use crate::table::{Layout, Link, Table};

pub const KIND: ReportKind = ReportKind::new(
    "sched",
    "Each thread's time: running, waiting for a CPU and blocked",
    |model, request| Ok(Box::new(sched(model, &request.filter))),
);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SchedReport {
    /// The recorded command's first, then by running time.
    pub threads: Vec<ThreadTimes>,
}

/// The four times add up to the part of the thread's life that lies in the window.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ThreadTimes {
    pub pid: u32,
    pub tid: u32,
    pub name: String,
    pub running_ns: i64,
    pub runnable_ns: i64,
    pub blocked_ns: i64,
    pub unknown_ns: i64,
    /// Times that it left a CPU.
    pub switches: u64,
    pub preemptions: u64,
    /// Waits for a CPU that lie wholly in the window and outside any gap.
    pub delays: u64,
    pub delay_ns: i64,
    pub max_delay_ns: i64,
    pub max_delay_start_ns: Option<i64>,
    /// It belongs to what was asked to be recorded.
    pub target: bool,
    /// Tells apart threads that had the same tid.
    pub thread: ThreadId,
}

pub fn sched(model: &Model, filter: &Filter) -> SchedReport {
    let window = filter.window(model);
    let has_scheduling = model.cpus.values().any(|cpu| cpu.runs.is_some());
    let mut threads = Vec::new();
    for (id, thread) in model.tasks.threads().iter() {
        let (process, life) = (model.tasks.process_of(id), thread.life_in(window));
        let is_of_interest = thread.states.is_some() || (process.is_target && has_scheduling);
        if !is_of_interest || life.is_empty() || !filter.allows_thread(model, id) {
            continue;
        }
        let mut times = ThreadTimes {
            pid: process.pid,
            tid: thread.tid,
            name: model.thread_name(id).to_owned(),
            target: process.is_target,
            thread: id,
            ..ThreadTimes::default()
        };
        if let Some(states) = model.states(id) {
            times.add_states(states, life, model.range().start);
        }
        times.unknown_ns = life.len_ns() - times.running_ns - times.runnable_ns - times.blocked_ns;
        threads.push(times);
    }
    threads.sort_by_key(|times| (!times.target, Reverse(times.running_ns), times.tid));
    SchedReport { threads }
}

impl ThreadTimes {
    fn add_states(&mut self, states: &Lane, life: TimeRange, origin: i64) {
        // A switch belongs to the window in which it ends a row, so windows that touch add up.
        for row in states.rows(TimeRange::new(life.start, life.end + 1)) {
            let len_ns = row.range().clip(life).len_ns();
            match ThreadState::from_row(&row) {
                ThreadState::Running { left, .. } => {
                    self.running_ns += len_ns;
                    let left = left.filter(|_| life.start < row.end && row.end <= life.end);
                    self.switches += u64::from(left.is_some());
                    self.preemptions += u64::from(left == Some(Left::Preempted));
                }
                ThreadState::Waiting { is_whole, .. } => {
                    self.runnable_ns += len_ns;
                    if is_whole && len_ns == row.len_ns() {
                        self.delays += 1;
                        self.delay_ns += len_ns;
                        if len_ns > self.max_delay_ns {
                            (self.max_delay_ns, self.max_delay_start_ns) =
                                (len_ns, Some(row.start - origin));
                        }
                    }
                }
                ThreadState::Sleeping | ThreadState::Uninterruptible => self.blocked_ns += len_ns,
                ThreadState::Unknown => {}
            }
        }
    }
}

impl Report for SchedReport {
    fn layout(&self, model: &Model, _: &Request) -> Layout {
        let threads = Table::of("Threads", &self.threads)
            .column("Thread", Text, |it| &it.name)
            .column("PID", Id, |it| it.pid)
            .column("TID", Id, |it| it.tid)
            .column("Running", Milliseconds, |it| it.running_ns)
            .column("Runnable", Milliseconds, |it| it.runnable_ns)
            .column("Blocked", Milliseconds, |it| it.blocked_ns)
            .column("Unknown", Milliseconds, |it| it.unknown_ns)
            .column("Switches", Count, |it| it.switches)
            .column("Preempted", Count, |it| it.preemptions)
            .column("Max delay", Milliseconds, |it| it.max_delay_ns)
            .column("At", Time, |it| it.max_delay_start_ns)
            .groups(|it| it.target)
            .links(|it| Some(Link { track: model.tasks[it.thread].states?, range: None }))
            .note("A delay is one stretch of being runnable without a CPU.".to_owned())
            .when_empty(
                "No thread was seen to be scheduled. That needs a recording without -e, or with sched:sched_switch.",
            );
        [threads.finish()].into()
    }
}
