//! Where only some CPUs or some switches were recorded, a thread can run without an event to show
//! it. This finds the waits that may hide such a run, before the scheduler takes them as fact.

use ringscope_model::store::{Lane, Row};
use ringscope_model::time::TimeNs;
use ringscope_model::{CpuId, Model, ThreadId, ThreadState};
use rustc_hash::FxHashMap;

use super::coverage::{Coverage, Switches};
use super::event::{Action, EventSubject};
use super::scheduler::Scheduler;
use super::tasks::TaskTracker;

/// A shorter wait is taken as it looks: there is hardly room in it for a run and two moves.
const SHORT_WAIT_NS: i64 = 1_000_000;

/// A thread that was seen to move out of sight may do so unseen. After this many runs without such
/// a move, it is taken to be bound to the recorded CPUs.
const RUNS_TO_SETTLE: u8 = 8;

#[derive(Default)]
pub(super) struct UnseenRuns {
    /// Threads that are free to leave, and the runs until they count as bound.
    unsettled: FxHashMap<ThreadId, u8>,
    /// When each CPU last found nothing to run.
    idle_times: FxHashMap<CpuId, TimeNs>,
}

/// What [`UnseenRuns`] reads and corrects.
pub(super) struct Trackers<'a> {
    pub model: &'a mut Model,
    pub tasks: &'a mut TaskTracker,
    pub scheduler: &'a mut Scheduler,
    pub coverage: &'a Coverage,
}

impl UnseenRuns {
    /// `origin` is the thread on `cpu`.
    #[cold]
    pub fn check(
        &mut self,
        trackers: &mut Trackers<'_>,
        (time, cpu): (TimeNs, CpuId),
        origin: Option<ThreadId>,
        action: &Action,
    ) -> Option<()> {
        let coverage = trackers.coverage;
        let is_out_of_sight = |cpu: Option<u32>| cpu.is_some_and(|cpu| coverage.lacks_cpu(cpu));
        match *action {
            Action::Switch { prev, next, .. } if coverage.switches == Switches::All => {
                self.check_switch(trackers, (time, cpu), &prev, &next)?;
            }
            // Nothing here tells whether it was elsewhere.
            Action::Switch { next, .. } if coverage.switches < Switches::Records => {
                let thread = trackers.thread(&next)?;
                trackers.doubt_long_wait(time, thread);
            }
            Action::Arrive if coverage.switches == Switches::Records => {
                trackers.doubt_long_wait(time, origin?);
            }
            Action::Waking { task, last_cpu } if is_out_of_sight(last_cpu) => {
                let thread = self.unsettle(trackers.thread(&task)?);
                trackers.doubt_long_wait(time, thread);
            }
            Action::Wakeup { task, cpu: queue, .. } => {
                let thread = trackers.thread(&task)?;
                let was_runnable = trackers.wait(thread).is_some_and(|it| !it.class.is_blocked());
                let is_unsettled = self.unsettled.contains_key(&thread);
                if was_runnable || is_unsettled && !trackers.scheduler.is_being_woken(thread) {
                    trackers.doubt_long_wait(time, thread);
                }
                if is_out_of_sight(queue) {
                    self.unsettle(thread);
                }
            }
            Action::Migrate { task, from, .. } if coverage.lacks_cpu(from) => {
                let thread = self.unsettle(trackers.thread(&task)?);
                trackers.doubt_long_wait(time, thread);
            }
            Action::Migrate { task, to, .. } if coverage.lacks_cpu(to) => {
                let thread = self.unsettle(trackers.thread(&task)?);
                trackers.scheduler.lose_thread(trackers.model, time, thread);
            }
            _ => {}
        }
        Some(())
    }

    fn check_switch(
        &mut self,
        trackers: &mut Trackers<'_>,
        (time, cpu): (TimeNs, CpuId),
        prev: &EventSubject,
        next: &EventSubject,
    ) -> Option<()> {
        let (leaving, expected) = (trackers.thread(prev), *trackers.scheduler.running(cpu));
        if trackers.coverage.omits_switches && leaving != expected {
            leaving.into_iter().chain(expected).for_each(|thread| _ = self.unsettle(thread));
        }
        if let Some(thread) = leaving {
            // Its exec may not have been seen.
            let name = trackers.model.strings.intern_bytes(prev.name());
            TaskTracker::change_name(trackers.model, time, thread, name);
            // That kernel thread takes the CPU in order to move whoever had it.
            if next.name().starts_with(b"migration/") {
                self.unsettle(thread);
            }
        }
        let Some(thread) = trackers.thread(next) else {
            self.idle_times.insert(cpu, time);
            return None;
        };
        let runs_left = self.unsettled.remove(&thread);
        self.unsettled.extend(runs_left.filter(|&runs| runs > 1).map(|runs| (thread, runs - 1)));
        let wait = trackers.wait(thread)?;
        let is_contradicted = match ThreadState::from_row(&wait) {
            ThreadState::Waiting { cpu: queue, .. } => {
                self.idle_times.get(&queue.unwrap_or(cpu)).is_some_and(|&idle| idle > wait.start)
            }
            // Its wakeup was not seen.
            _ => trackers.coverage.has_waking || trackers.coverage.has_wakeup,
        };
        if is_contradicted || runs_left.is_some() {
            trackers.doubt_long_wait(time, thread);
        }
        Some(())
    }

    fn unsettle(&mut self, thread: ThreadId) -> ThreadId {
        self.unsettled.insert(thread, RUNS_TO_SETTLE);
        thread
    }
}

impl Trackers<'_> {
    fn thread(&mut self, task: &EventSubject) -> Option<ThreadId> {
        self.tasks.subject(self.model, task)
    }

    /// The sleep, or the wait for a CPU, that `thread` is in.
    fn wait(&self, thread: ThreadId) -> Option<Row> {
        let row = self.model.states(thread).and_then(Lane::open_row).copied();
        row.filter(|row| row.class.is_blocked() || row.class.is_waiting_for_cpu())
    }

    fn doubt_long_wait(&mut self, time: TimeNs, thread: ThreadId) {
        if self.wait(thread).is_some_and(|row| time.saturating_sub(row.start) >= SHORT_WAIT_NS) {
            self.scheduler.discredit(self.model, thread);
        }
    }

    /// The recording ends in the middle of a wait, which no later event can confirm.
    pub fn check_last_wait(&mut self, end: TimeNs, thread: ThreadId) {
        let is_runnable = self.wait(thread).is_some_and(|row| row.class.is_waiting_for_cpu());
        let may_have_run = match self.coverage.switches {
            Switches::Filtered => true,
            Switches::Departures => is_runnable,
            _ => false,
        };
        if may_have_run || self.coverage.has_unseen_runs() {
            self.doubt_long_wait(end, thread);
        }
    }
}
