//! Switches and wakeups to the lanes of CPUs and threads.
//!
//! A lane's open row is the present state. Where an event contradicts it, some event in between
//! was not recorded, and the row is closed as unknown.

use ringscope_model::store::{Class, Lane, Row};
use ringscope_model::time::TimeNs;
use ringscope_model::{
    CpuId, CpuRun, Id, Left, Model, Owner, Priority, ThreadId, ThreadState, TrackId, TrackKind,
    WaitReason, Waker,
};
use ringscope_protocol::tracepoint::TaskState;

use super::gap_ranges::GapRanges;

/// perf may deliver one wakeup twice, to the waker's event and to that of the woken task.
const REPEATED_WAKEUP_NS: i64 = 100_000;

pub(super) struct Scheduler {
    pub gaps: GapRanges,
    /// Events that contradicted the state, with no gap to explain it.
    pub contradictions: u64,
    /// Time before this is no part of any lane.
    start: TimeNs,
    /// Who began to wake each thread that is not runnable yet.
    wakers: Vec<Option<Option<Waker>>>,
    /// By CPU.
    running: Vec<Option<ThreadId>>,
}

impl Scheduler {
    pub fn new(start: TimeNs) -> Self {
        Self {
            gaps: GapRanges::default(),
            contradictions: 0,
            start,
            wakers: Vec::new(),
            running: Vec::new(),
        }
    }

    /// Gives a CPU its lane. If it sees all tasks, who runs is unknown until an event tells.
    pub fn watch_cpu(&mut self, model: &mut Model, cpu: CpuId, sees_all_tasks: bool) {
        let track = model.add_track(
            TrackKind::Cpu,
            Owner::Cpu(cpu),
            &format!("CPU {}", model.cpus[cpu].number),
        );
        model.cpus[cpu].runs = Some(track);
        model.cpus[cpu].sees_all_tasks = sees_all_tasks;
        if sees_all_tasks {
            model.tracks[track].lane_mut().begin(unknown_from(self.start));
        }
    }

    #[inline]
    pub fn knows_who_runs(&self, model: &Model, cpu: CpuId) -> bool {
        let open = model.cpus[cpu].runs.and_then(|track| model.tracks[track].lane().open_row());
        open.is_none_or(|row| row.class != Class::Unknown)
    }

    /// `thread`, or the idle task, leaves `cpu`.
    #[inline]
    pub fn depart(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        cpu: CpuId,
        thread: Option<ThreadId>,
        state: TaskState,
    ) {
        if let Some(other) = self.running(cpu).take().filter(|&running| Some(running) != thread) {
            self.contradictions += 1;
            self.discredit(model, other);
        }
        let sees_all_tasks = model.cpus[cpu].sees_all_tasks;
        if let Some(lane) = runs(model, cpu) {
            match lane.take_open_row() {
                Some(row)
                    if CpuRun::from_row(&row).map(|run| run.thread) == thread
                        && thread.is_some() =>
                {
                    lane.push(Row { end: time, ..row });
                }
                Some(row) => lane.push(Row { end: time, ..unknown_from(row.start) }),
                None if thread.is_some() && sees_all_tasks => {
                    lane.push(Row { end: time, ..unknown_from(lane.end()) })
                }
                None => {}
            }
        }
        let Some(thread) = thread else { return };
        let (left, next) = match state {
            TaskState::Runnable => (
                Left::Preempted,
                ThreadState::Waiting {
                    cpu: Some(cpu),
                    reason: WaitReason::Preempted,
                    is_whole: false,
                },
            ),
            TaskState::Uninterruptible => (Left::Voluntarily, ThreadState::Uninterruptible),
            _ => (Left::Voluntarily, ThreadState::Sleeping),
        };
        let priority = match state_of(model, thread) {
            ThreadState::Running { cpu: on, priority, .. } if on == cpu => priority,
            _ => {
                self.contradict(model, time, thread);
                self.change(
                    model,
                    time,
                    thread,
                    None,
                    ThreadState::Running { cpu, priority: None, left: None },
                );
                None
            }
        };
        self.change(
            model,
            time,
            thread,
            Some(ThreadState::Running { cpu, priority, left: Some(left) }),
            next,
        );
        if left == Left::Preempted {
            self.take_waker(thread);
        }
    }

    /// `run`, or the idle task, is on `cpu` from now on. `by_switch` says that it just got there.
    #[inline]
    pub fn arrive(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        cpu: CpuId,
        run: Option<CpuRun>,
        by_switch: bool,
    ) {
        if self.running(cpu).is_some() || !by_switch {
            self.depart(model, time, cpu, None, TaskState::Sleeping);
        }
        let Some(run) = run else { return };
        let thread = run.thread;
        let early_waker = self.take_waker(thread);
        let before = match (state_of(model, thread), early_waker) {
            (ThreadState::Waiting { cpu: queue, reason, .. }, _) if by_switch => {
                Some(ThreadState::Waiting { cpu: queue.or(Some(cpu)), reason, is_whole: true })
            }
            // Woken while it was still leaving its CPU.
            (ThreadState::Sleeping | ThreadState::Uninterruptible, Some(waker)) if by_switch => {
                Some(ThreadState::Waiting {
                    cpu: Some(cpu),
                    reason: WaitReason::Woken(waker),
                    is_whole: true,
                })
            }
            (ThreadState::Sleeping | ThreadState::Uninterruptible, None) if by_switch => None,
            _ => {
                self.contradict(model, time, thread);
                None
            }
        };
        self.change(
            model,
            time,
            thread,
            before,
            ThreadState::Running { cpu, priority: run.priority, left: None },
        );
        *self.running(cpu) = Some(thread);
        if let Some(lane) = runs(model, cpu) {
            lane.begin(run.row_at(time));
        }
    }

    /// Remembers the waker until the thread is runnable.
    #[inline]
    pub fn begin_wakeup(&mut self, thread: ThreadId, waker: Option<Waker>) {
        if self.wakers.len() <= thread.index() {
            self.wakers.resize(thread.index() + 1, None);
        }
        self.wakers[thread.index()] = Some(waker);
    }

    #[inline]
    pub fn take_waker(&mut self, thread: ThreadId) -> Option<Option<Waker>> {
        self.wakers.get_mut(thread.index())?.take()
    }

    /// Returns false, and changes nothing, if the thread has not left its CPU yet.
    #[inline]
    pub fn wake(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        thread: ThreadId,
        cpu: Option<CpuId>,
        waker: Option<Waker>,
    ) -> bool {
        match open_row(model, thread) {
            Some(row) if row.class == Class::Running => return false,
            Some(row)
                if row.class.is_waiting_for_cpu()
                    && self.gaps.first_between(row.start, time).is_none() =>
            {
                // Preempted on its way to sleep, it never left the queue.
                if row.class == Class::Preempted || time - row.start < REPEATED_WAKEUP_NS {
                    return true;
                }
                // To be woken again it must have run.
                self.discredit(model, thread);
            }
            _ => {}
        }
        let waiting =
            ThreadState::Waiting { cpu, reason: WaitReason::Woken(waker), is_whole: false };
        self.change(model, time, thread, None, waiting);
        true
    }

    pub fn is_being_woken(&self, thread: ThreadId) -> bool {
        self.wakers.get(thread.index()).is_some_and(Option::is_some)
    }

    /// The thread goes where it will not be seen to run.
    pub fn lose_thread(&mut self, model: &mut Model, time: TimeNs, thread: ThreadId) {
        let row = self.states(model, thread).open_row();
        if !row.is_some_and(|row| matches!(row.class, Class::Running | Class::Unknown)) {
            self.change(model, time, thread, None, ThreadState::Unknown);
        }
    }

    /// A thread that is yet to be woken for the first time.
    pub fn create(&mut self, model: &mut Model, time: TimeNs, thread: ThreadId) {
        self.change(model, time, thread, None, ThreadState::Sleeping);
    }

    /// Closes a thread's lane.
    pub fn end_thread(&mut self, model: &mut Model, time: TimeNs, thread: ThreadId) {
        if let ThreadState::Running { cpu, .. } = state_of(model, thread)
            && *self.running(cpu) == Some(thread)
        {
            self.end_run(model, time, cpu);
        }
        if let Some(row) = open_row(model, thread) {
            if row.start < time {
                self.change(model, time, thread, None, ThreadState::Unknown);
            }
            self.states(model, thread).take_open_row();
        }
    }

    /// Nothing is known of `cpu` after `time`.
    pub fn lose_sight_of(&mut self, model: &mut Model, time: TimeNs, cpu: CpuId) {
        if let Some(thread) = self.end_run(model, time, cpu) {
            self.change(model, time, thread, None, ThreadState::Unknown);
        }
        if let Some(lane) = runs(model, cpu) {
            lane.begin(unknown_from(time));
        }
    }

    /// The CPU is seen again. What a stray event said of it in the meantime does not hold.
    pub fn regain_sight_of(&mut self, model: &mut Model, time: TimeNs, cpu: CpuId) {
        if let Some(thread) = self.running(cpu).take() {
            self.discredit(model, thread);
        }
        let sees_all_tasks = model.cpus[cpu].sees_all_tasks;
        let Some(lane) = runs(model, cpu) else { return };
        let unknown = unknown_from(lane.take_open_row().map_or(lane.end(), |row| row.start));
        if sees_all_tasks { lane.begin(unknown) } else { lane.push(Row { end: time, ..unknown }) }
    }

    /// Closes the CPU's open row as it is, and returns who ran.
    pub fn end_run(&mut self, model: &mut Model, time: TimeNs, cpu: CpuId) -> Option<ThreadId> {
        if let Some(lane) = runs(model, cpu)
            && let Some(row) = lane.take_open_row().filter(|row| row.start < time)
        {
            lane.push(Row { end: time, ..row });
        }
        self.running(cpu).take()
    }

    /// Ends the present state, as `before` if given, and begins `next`.
    #[inline(always)]
    fn change(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        thread: ThreadId,
        before: Option<ThreadState>,
        next: ThreadState,
    ) {
        let lane = self.states(model, thread);
        if let Some(&open) = lane.open_row() {
            let row = match before {
                Some(state) => state.row(open.start, time),
                None => Row { end: time, ..open },
            };
            let may_have_changed = !matches!(row.class, Class::Running | Class::Unknown);
            match self.gaps.first_between(open.start, time).filter(|_| may_have_changed) {
                Some(gap_start) => end_in_doubt(lane, gap_start, time),
                None if row.class == Class::Unknown && open.start >= time => {}
                None => lane.push(row),
            }
        }
        lane.begin(next.row(time, time));
    }

    #[inline(always)]
    pub fn running(&mut self, cpu: CpuId) -> &mut Option<ThreadId> {
        if self.running.len() <= cpu.index() {
            self.running.resize(cpu.index() + 1, None);
        }
        &mut self.running[cpu.index()]
    }

    #[cold]
    fn contradict(&mut self, model: &mut Model, time: TimeNs, thread: ThreadId) {
        let Some(row) = open_row(model, thread).filter(|row| row.class != Class::Unknown) else {
            return;
        };
        if let ThreadState::Running { cpu, .. } = ThreadState::from_row(&row) {
            *self.running(cpu) = None;
            if let Some(lane) = runs(model, cpu) {
                lane.begin(unknown_from(row.start));
            }
        } else if self.gaps.first_between(row.start, time).is_some() {
            return;
        }
        self.contradictions += 1;
        self.discredit(model, thread);
    }

    /// The present state of `thread` did not hold, so all its time is unknown.
    #[cold]
    pub fn discredit(&mut self, model: &mut Model, thread: ThreadId) {
        if let Some(row) = open_row(model, thread) {
            self.states(model, thread).begin(unknown_from(row.start));
        }
    }

    #[inline(always)]
    fn states<'a>(&self, model: &'a mut Model, thread: ThreadId) -> &'a mut Lane {
        let track = match model.tasks[thread].states {
            Some(track) => track,
            None => self.add_states(model, thread),
        };
        model.tracks[track].lane_mut()
    }

    #[cold]
    fn add_states(&self, model: &mut Model, thread: ThreadId) -> TrackId {
        let track = model.add_track(TrackKind::ThreadStates, Owner::Thread(thread), "");
        model.tasks[thread].states = Some(track);
        let since = model.tasks[thread].born.unwrap_or(self.start);
        model.tracks[track].lane_mut().begin(unknown_from(since));
        track
    }
}

/// The open row holds until `gap_start`, and from there to `end` nothing is known.
#[cold]
fn end_in_doubt(lane: &mut Lane, gap_start: TimeNs, end: TimeNs) {
    if let Some(open) = lane.take_open_row().filter(|open| open.start < gap_start) {
        lane.push(Row { end: gap_start, ..open });
    }
    lane.push(Row { end, ..unknown_from(gap_start) });
}

/// Priorities come with a switch, and are not known otherwise.
pub(super) fn run_of(thread: Option<ThreadId>, priority: Option<Priority>) -> Option<CpuRun> {
    thread.map(|thread| CpuRun { thread, priority })
}

fn unknown_from(start: TimeNs) -> Row {
    ThreadState::Unknown.row(start, start)
}

#[inline(always)]
fn runs(model: &mut Model, cpu: CpuId) -> Option<&mut Lane> {
    let track = model.cpus[cpu].runs?;
    Some(model.tracks[track].lane_mut())
}

#[inline(always)]
fn open_row(model: &Model, thread: ThreadId) -> Option<Row> {
    model.states(thread)?.open_row().copied()
}

#[inline(always)]
fn state_of(model: &Model, thread: ThreadId) -> ThreadState {
    match model.states(thread).and_then(Lane::open_row) {
        Some(row) => ThreadState::from_row(row),
        None => ThreadState::Unknown,
    }
}
