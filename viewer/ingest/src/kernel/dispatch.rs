//! One machine's kernel: it hands each event to the trackers of tasks, states and spans.

use ringscope_model::limits::MAX_CPUS;
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{
    Cpu, CpuId, DiagnosticKind, Gap, GapReason, LogId, Model, Owner, SourceId, ThreadId, Waker,
};
use ringscope_protocol::tracepoint::TaskState;

use super::coverage::{Coverage, Switches};
use super::event::{Action, EventSubject, KernelEvent, Marker};
use super::interrupts;
use super::markers::Markers;
use super::scheduler::{Scheduler, run_of};
use super::spans::Spans;
use super::tasks::TaskTracker;
use super::unseen_runs::{Trackers, UnseenRuns};
use super::wait_evidence::{self, WaitEvidenceTracker};
use super::wakers::{Wakers, Wakeup};

pub(crate) struct KernelState {
    pub tasks: TaskTracker,
    pub coverage: Coverage,
    source: SourceId,
    log: LogId,
    scheduler: Scheduler,
    unseen_runs: UnseenRuns,
    wakers: Wakers,
    spans: Spans,
    markers: Markers,
    evidence: WaitEvidenceTracker,
    /// By CPU number.
    cpus: Vec<Option<CpuId>>,
}

impl KernelState {
    pub(super) fn new(
        model: &mut Model,
        source: SourceId,
        start: TimeNs,
        tasks: TaskTracker,
    ) -> Self {
        Self {
            tasks,
            coverage: Coverage::default(),
            source,
            log: model.events.add_log(),
            scheduler: Scheduler::new(start),
            unseen_runs: UnseenRuns::default(),
            wakers: Wakers::default(),
            spans: Spans::default(),
            markers: Markers::default(),
            evidence: WaitEvidenceTracker::default(),
            cpus: Vec::new(),
        }
    }

    /// The CPU with this number, made if need be; `None` past the limit. Set the coverage first.
    pub fn cpu(&mut self, model: &mut Model, number: u32) -> Option<CpuId> {
        if number >= MAX_CPUS {
            return None;
        }
        self.cpus.resize(self.cpus.len().max(number as usize + 1), None);
        let source = self.source;
        let new = Cpu { source, number, runs: None, interrupts: None, sees_all_tasks: false };
        let cpu = *self.cpus[number as usize].get_or_insert_with(|| model.cpus.push(new));
        if model.cpus[cpu].runs.is_none()
            && self.coverage.switches != Switches::None
            && !self.coverage.lacks_cpu(number)
        {
            self.scheduler.watch_cpu(model, cpu, self.coverage.switches == Switches::All);
        }
        Some(cpu)
    }

    /// Takes in an event that is not older than the last.
    #[inline]
    pub(super) fn apply(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        cpu: Option<CpuId>,
        event: &KernelEvent,
    ) {
        let thread = self.tasks.origin(model, &event.origin);
        if let Some(details) = event.details.filter(|_| model.events.are_kept()) {
            model.events.push(self.log, time, thread, details);
        }
        let unpaired;
        let event = if event.action.is_edge_of_span() && !self.coverage.has_partner(event.label) {
            unpaired = KernelEvent { action: Action::Instant, ..*event };
            &unpaired
        } else {
            event
        };
        if !cpu.is_some_and(|cpu| self.apply_on_cpu(model, time, cpu, thread, event)) {
            self.apply_to_task(model, time, cpu, thread, event);
        }
    }

    /// Returns whether the event is now part of a CPU's or a thread's states.
    #[inline]
    fn apply_on_cpu(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        cpu: CpuId,
        thread: Option<ThreadId>,
        event: &KernelEvent,
    ) -> bool {
        let switches = self.coverage.switches;
        if self.coverage.has_unseen_runs() {
            let Self { tasks, scheduler, coverage, unseen_runs, .. } = self;
            let trackers = &mut Trackers { model, tasks, scheduler, coverage };
            unseen_runs.check(trackers, (time, cpu), thread, &event.action);
        }
        if let Action::Switch { prev, prev_state, next } = &event.action {
            if switches != Switches::Records {
                self.switch(model, time, cpu, (prev, *prev_state), next);
            }
            return switches >= Switches::Records;
        }
        if switches == Switches::All
            && event.origin.kernel_tid.is_some()
            && !self.scheduler.knows_who_runs(model, cpu)
            && thread.is_none_or(|thread| model.tasks[thread].died.is_none())
        {
            self.scheduler.arrive(model, time, cpu, run_of(thread, None), false);
        }
        let (origin, context) = (&event.origin, event.origin.context);
        let wakeup = |woken, last_cpu| Wakeup { cpu, current: thread, origin, woken, last_cpu };
        match event.action {
            Action::Waking { task, last_cpu } if switches != Switches::None => {
                let Some(task) = self.tasks.subject(model, &task) else { return true };
                let waker = self.wakers.waker(model, &wakeup(task, last_cpu));
                self.evidence.begin_wakeup(model, time, (cpu, context), task);
                if self.coverage.has_wakeup || !self.wake(model, time, task, None, waker) {
                    self.scheduler.begin_wakeup(task, waker);
                }
            }
            Action::Wakeup { task, cpu: queue, is_new } if switches != Switches::None => {
                if let Some(parent) = thread.filter(|_| is_new) {
                    self.tasks.note_first_wakeup(model, time, parent, &task);
                }
                let Some(task) = self.tasks.subject(model, &task) else { return true };
                let waker = self.scheduler.take_waker(task).unwrap_or_else(|| {
                    // A wakeup from another CPU runs here in an interrupt, which is not the waker.
                    if self.coverage.has_waking && !is_new {
                        return None;
                    }
                    self.evidence.begin_wakeup(model, time, (cpu, context), task);
                    self.wakers.waker(model, &wakeup(task, None))
                });
                self.evidence.end_wakeup(model, time, task);
                self.wake(model, time, task, queue, waker);
            }
            Action::Migrate { task, from, to } if switches == Switches::All => {
                if let Some((from, to)) = self.known_cpu(from).zip(self.known_cpu(to))
                    && let Some(task) = self.tasks.subject(model, &task)
                {
                    wait_evidence::migrate(model, time, task, from, to);
                }
            }
            Action::IoWait(task) if switches == Switches::All => {
                if let Some(task) = self.tasks.subject(model, &task) {
                    wait_evidence::note_io(model, task, None);
                }
            }
            Action::BlockDone(device) if switches == Switches::All => {
                self.evidence.complete_request(model, (cpu, context), device)
            }
            Action::Arrive | Action::Depart { .. } if switches != Switches::Records => {}
            Action::Arrive => self.scheduler.arrive(model, time, cpu, run_of(thread, None), true),
            Action::Depart { preempted } => {
                let state = if preempted { TaskState::Runnable } else { TaskState::Sleeping };
                let living = thread.filter(|&thread| model.tasks[thread].died.is_none());
                self.scheduler.depart(model, time, cpu, living, state);
            }
            Action::InterruptEnter(label) => {
                self.wakers.note_interrupt(model, label, context);
                interrupts::enter(model, time, cpu, label, event.details)
            }
            Action::InterruptExit(kind) => interrupts::leave(model, time, cpu, kind),
            _ => return false,
        }
        true
    }

    fn apply_to_task(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        cpu: Option<CpuId>,
        thread: Option<ThreadId>,
        event: &KernelEvent,
    ) {
        let (switches, gaps) = (self.coverage.switches, &self.scheduler.gaps);
        let owner = thread
            .map(Owner::Thread)
            .or(cpu.map(Owner::Cpu))
            .unwrap_or(Owner::Machine(self.source));
        match (event.action, thread) {
            (Action::SyscallEnter(label), Some(thread)) => {
                self.spans.enter_syscall(model, time, thread, label, event.details, gaps);
            }
            (Action::SyscallExit, Some(thread)) => {
                self.spans.leave_syscall(model, time, thread, gaps)
            }
            (Action::Marker(Marker::Instant(label), _), _) => {
                self.spans.instant(model, time, owner, label, event.details);
            }
            (Action::Marker(marker, pid), _) => {
                let thread = thread.unwrap_or_else(|| self.tasks.idle_thread(model));
                let is_own = matches!(marker, Marker::Begin(_) | Marker::End(_));
                let leader = pid.filter(|_| !is_own);
                let leader = leader.map(|pid| self.tasks.thread_at(model, pid, pid, time));
                let writer = (thread, model.tasks[leader.unwrap_or(thread)].process);
                self.markers.apply(model, time, writer, (marker, event.details), gaps);
            }
            (Action::Fork(change), _) if change.tid != 0 => {
                let (child, displaced) = self.tasks.fork(model, time, &change);
                if let Some(displaced) = displaced {
                    self.end_thread(model, time, displaced);
                }
                if self.coverage.has_wakeup_new && switches != Switches::None {
                    self.scheduler.create(model, time, child);
                } else if switches == Switches::Records
                    || (switches == Switches::All && !self.tasks.in_namespace)
                {
                    let creator = model.tasks[child].creator.map(Waker::Thread);
                    self.scheduler.wake(model, time, child, None, creator);
                }
            }
            (Action::Rename { pid, tid, name, exec }, _) if tid != 0 => {
                let thread = self.tasks.rename(model, time, (pid, tid), name, exec);
                // Events that are enabled by exec begin with the task already on its CPU.
                let is_first_sight =
                    exec && switches == Switches::Records && model.tasks[thread].states.is_none();
                if let Some(cpu) = cpu.filter(|_| is_first_sight) {
                    self.scheduler.arrive(model, time, cpu, run_of(Some(thread), None), false);
                }
            }
            (Action::Exit(change), _) if change.tid != 0 => {
                let thread = self.tasks.exit(model, &change);
                // Only events of whole CPUs outlive the task, and show its last switch.
                if switches != Switches::All {
                    self.end_thread(model, time, thread);
                }
            }
            _ => {
                if let Some(label) = event.label {
                    self.spans.instant(model, time, owner, label, event.details);
                }
            }
        }
    }

    #[inline]
    fn switch(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        cpu: CpuId,
        (prev, state): (&EventSubject, TaskState),
        next: &EventSubject,
    ) {
        interrupts::abandon(model, time, cpu);
        let leaving = self.tasks.subject(model, prev);
        self.scheduler.depart(model, time, cpu, leaving, state);
        if let Some(dead) = leaving.filter(|_| state == TaskState::Dead) {
            self.end_thread(model, time, dead);
        }
        let arriving = self.tasks.subject(model, next);
        if self.coverage.has_all_tasks || arriving.is_some_and(|it| self.is_recorded(model, it)) {
            self.scheduler.arrive(model, time, cpu, run_of(arriving, next.priority), true);
        }
    }

    /// Makes `thread` runnable on the CPU with the number `queue`, or unknown if it will not be
    /// seen to run. Returns false if it has not left its CPU yet.
    #[inline]
    fn wake(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        thread: ThreadId,
        queue: Option<u32>,
        waker: Option<Waker>,
    ) -> bool {
        if !self.is_recorded(model, thread) || queue.is_some_and(|it| self.coverage.lacks_cpu(it)) {
            self.scheduler.lose_thread(model, time, thread);
            return true;
        }
        let queue = queue.and_then(|number| self.known_cpu(number));
        self.scheduler.wake(model, time, thread, queue, waker)
    }

    /// Whether the thread is seen whenever it leaves a recorded CPU.
    #[inline]
    fn is_recorded(&self, model: &Model, thread: ThreadId) -> bool {
        self.coverage.has_all_tasks
            || self.coverage.is_per_task() && model.tasks.process_of(thread).is_target
    }

    #[inline]
    fn known_cpu(&self, number: u32) -> Option<CpuId> {
        *self.cpus.get(number as usize)?
    }

    fn end_thread(&mut self, model: &mut Model, time: TimeNs, thread: ThreadId) {
        self.spans.leave_syscall(model, time, thread, &self.scheduler.gaps);
        self.scheduler.end_thread(model, time, thread);
        self.tasks.mark_exited(model, thread);
        model.tasks[thread].died.get_or_insert(time);
    }

    /// Events of `cpu`, or of all CPUs, are missing from `time` until [`end_gap`](Self::end_gap).
    pub(super) fn begin_gap(&mut self, model: &mut Model, time: TimeNs, cpu: Option<CpuId>) {
        self.scheduler.gaps.begin(time);
        self.markers.begin_gap(model, time);
        for cpu in self.cpus_among(cpu) {
            self.stop_cpu(model, time, cpu);
        }
    }

    pub(super) fn end_gap(
        &mut self,
        model: &mut Model,
        range: TimeRange,
        cpu: Option<CpuId>,
        reason: GapReason,
    ) {
        self.scheduler.gaps.end(range.end);
        for cpu in self.cpus_among(cpu) {
            self.scheduler.regain_sight_of(model, range.end, cpu);
        }
        if !range.is_empty() {
            model.gaps.push(Gap { source: self.source, cpu, range, reason });
        }
    }

    /// The CPU went offline, or its recording ended.
    pub(super) fn stop_cpu(&mut self, model: &mut Model, time: TimeNs, cpu: CpuId) {
        interrupts::abandon(model, time, cpu);
        self.scheduler.lose_sight_of(model, time, cpu);
    }

    /// Closes every open row at `end`.
    pub(super) fn finish(&mut self, model: &mut Model, end: TimeNs) {
        self.markers.finish(model, end, &self.scheduler.gaps);
        let is_ours = |thread: &ThreadId| model.tasks.process_of(*thread).source == self.source;
        let threads: Vec<ThreadId> =
            model.tasks.threads().iter().map(|(thread, _)| thread).filter(is_ours).collect();
        for thread in threads {
            let Self { tasks, scheduler, coverage, .. } = self;
            Trackers { model, tasks, scheduler, coverage }.check_last_wait(end, thread);
            self.scheduler.end_thread(model, end, thread);
        }
        for cpu in self.cpus_among(None) {
            interrupts::abandon(model, end, cpu);
            self.scheduler.end_run(model, end, cpu);
        }
        self.spans.abandon_syscalls(model, end);
        for limitation in self.coverage.limitations() {
            model.diagnostics.add(DiagnosticKind::Limited, 1, None, limitation);
        }
        if let count @ 1.. = self.scheduler.contradictions
            && self.coverage.switches >= Switches::Records
            && !self.coverage.omits_switches
        {
            let message = "the kernel left out some context switches without reporting a loss; the time around them is unknown";
            model.diagnostics.add(DiagnosticKind::Inconsistent, count, None, message);
        }
    }

    fn cpus_among(&self, only: Option<CpuId>) -> Vec<CpuId> {
        only.map_or_else(|| self.cpus.iter().flatten().copied().collect(), |cpu| vec![cpu])
    }
}
