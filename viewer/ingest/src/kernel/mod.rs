//! One machine's kernel events, in time order, to the model. It knows no file format.

mod blind;
mod clues;
mod coverage;
mod decode;
mod event;
pub(crate) mod names;
mod scheduler;
mod spans;
mod tasks;
mod tids;

use clues::ClueFinder;
pub(crate) use coverage::{Coverage, Switches};
pub(crate) use decode::RecordDecoder;
pub(crate) use event::{Action, KernelEvent, Origin, Subject};
use ringscope_model::limits::MAX_CPUS;
use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{
    Cpu, CpuId, DiagnosticKind, Gap, GapReason, LabelKind, LogId, Model, Owner, SourceId, ThreadId,
    Waker,
};
use ringscope_protocol::tracepoint::TaskState;
use scheduler::{Scheduler, run_of};
use spans::Spans;
pub(crate) use tasks::Tasks;

pub(crate) struct Kernel {
    pub tasks: Tasks,
    pub coverage: Coverage,
    source: SourceId,
    log: LogId,
    scheduler: Scheduler,
    spans: Spans,
    clues: ClueFinder,
    /// By CPU number.
    cpus: Vec<Option<CpuId>>,
}

impl Kernel {
    pub fn new(model: &mut Model, source: SourceId, start: TimeNs, tasks: Tasks) -> Self {
        Self {
            tasks,
            coverage: Coverage::default(),
            source,
            log: model.add_log(),
            scheduler: Scheduler::new(start),
            spans: Spans::default(),
            clues: ClueFinder::default(),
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
        let add = || {
            model.cpus.push(Cpu {
                source,
                number,
                runs: None,
                interrupts: None,
                sees_all_tasks: false,
            })
        };
        let cpu = *self.cpus[number as usize].get_or_insert_with(add);
        if model.cpus[cpu].runs.is_none() && self.coverage.switches != Switches::None {
            self.scheduler.watch_cpu(model, cpu, self.coverage.switches == Switches::All);
        }
        Some(cpu)
    }

    /// Takes in an event that is not older than the last.
    #[inline]
    pub fn apply(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        cpu: Option<CpuId>,
        event: &KernelEvent,
    ) {
        let thread = self.tasks.origin(model, &event.origin);
        if let Some(details) = event.details {
            model.log_event(self.log, time, thread, details);
        }
        let is_drawn = match cpu {
            Some(cpu) => self.apply_on_cpu(model, time, cpu, thread, event),
            None => false,
        };
        if !is_drawn {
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
        if let Action::Switch { prev, prev_state, next } = &event.action {
            if switches != Switches::Records {
                self.switch(model, time, cpu, (prev, *prev_state), next);
            }
            return switches >= Switches::Records;
        }
        if switches == Switches::All
            && event.origin.kernel_tid.is_some()
            && !self.scheduler.knows_who_runs(model, cpu)
        {
            let is_alive = thread.is_none_or(|thread| model.threads[thread].died.is_none());
            if is_alive {
                self.scheduler.arrive(model, time, cpu, run_of(thread, None), false);
            }
        }
        match event.action {
            Action::Waking(task) if switches != Switches::None => {
                let waker = self.waker(model, cpu, thread, &event.origin);
                let Some(task) = self.tasks.subject(model, &task) else { return true };
                self.clues.begin_wakeup(model, time, cpu, task);
                if self.coverage.has_wakeup || !self.scheduler.wake(model, time, task, None, waker)
                {
                    self.scheduler.begin_wakeup(task, waker);
                }
            }
            Action::Wakeup { task, cpu: queue, is_new } if switches != Switches::None => {
                if let Some(parent) = thread.filter(|_| is_new) {
                    self.tasks.note_first_wakeup(parent, task.kernel_tid);
                }
                let queue = queue.and_then(|number| *self.cpus.get(number as usize)?);
                if let Some(task) = self.tasks.subject(model, &task) {
                    // A wakeup from another CPU runs here in an interrupt, which is not the waker.
                    let is_remote = self.coverage.has_waking && !is_new;
                    let waker = self.scheduler.take_waker(task).unwrap_or_else(|| {
                        self.waker(model, cpu, thread, &event.origin).filter(|_| !is_remote)
                    });
                    self.clues.end_wakeup(model, time, task);
                    self.scheduler.wake(model, time, task, queue, waker);
                }
            }
            Action::Migrate { task, from, to } if switches == Switches::All => {
                let cpu = |number: u32| *self.cpus.get(number as usize)?;
                if let Some((from, to)) = cpu(from).zip(cpu(to))
                    && let Some(task) = self.tasks.subject(model, &task)
                {
                    clues::migrate(model, time, task, from, to);
                }
            }
            Action::IoWait(task) if switches == Switches::All => {
                if let Some(task) = self.tasks.subject(model, &task) {
                    clues::note_io(model, task, None);
                }
            }
            Action::BlockDone(device) if switches == Switches::All => {
                self.clues.complete_request(model, cpu, device)
            }
            Action::Arrive | Action::Depart { .. } if switches != Switches::Records => {}
            Action::Arrive => self.scheduler.arrive(model, time, cpu, run_of(thread, None), true),
            Action::Depart { preempted } => {
                let state = if preempted { TaskState::Runnable } else { TaskState::Sleeping };
                let living = thread.filter(|&thread| model.threads[thread].died.is_none());
                self.scheduler.depart(model, time, cpu, living, state);
            }
            Action::InterruptEnter(label) => {
                spans::enter_interrupt(model, time, cpu, label, event.details)
            }
            Action::InterruptExit(kind) => spans::leave_interrupt(model, time, cpu, kind),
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
        let switches = self.coverage.switches;
        match (event.action, thread) {
            (Action::SyscallEnter(label), Some(thread)) => {
                self.spans.enter_syscall(
                    model,
                    time,
                    thread,
                    label,
                    event.details,
                    &self.scheduler.blind,
                );
            }
            (Action::SyscallExit, Some(thread)) => {
                self.spans.leave_syscall(model, time, thread, &self.scheduler.blind)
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
                    let creator = model.threads[child].creator.map(Waker::Thread);
                    self.scheduler.wake(model, time, child, None, creator);
                }
            }
            (Action::Rename { pid, tid, name, exec }, _) if tid != 0 => {
                let thread = self.tasks.rename(model, time, (pid, tid), name, exec);
                // Events that are enabled by exec begin with the task already on its CPU.
                let is_first_sight =
                    exec && switches == Switches::Records && model.threads[thread].states.is_none();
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
                let owner = thread
                    .map(Owner::Thread)
                    .or(cpu.map(Owner::Cpu))
                    .unwrap_or(Owner::Machine(self.source));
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
        (prev, state): (&Subject, TaskState),
        next: &Subject,
    ) {
        spans::abandon_interrupts(model, time, cpu);
        let leaving = self.tasks.subject(model, prev);
        self.scheduler.depart(model, time, cpu, leaving, state);
        if let Some(dead) = leaving.filter(|_| state == TaskState::Dead) {
            self.end_thread(model, time, dead);
        }
        let arriving = self.tasks.subject(model, next);
        let will_be_seen_leaving = match self.coverage.switches {
            Switches::All => true,
            Switches::Departures => {
                arriving.is_some_and(|thread| model.process_of(thread).is_target)
            }
            _ => false,
        };
        if will_be_seen_leaving {
            self.scheduler.arrive(model, time, cpu, run_of(arriving, next.priority), true);
        }
    }

    #[inline]
    fn waker(
        &self,
        model: &mut Model,
        cpu: CpuId,
        thread: Option<ThreadId>,
        origin: &Origin,
    ) -> Option<Waker> {
        if !origin.in_interrupt {
            return thread.map(Waker::Thread);
        }
        let label = spans::current_interrupt(model, cpu)
            .unwrap_or_else(|| model.label(LabelKind::HardIrq, "irq", "an interrupt"));
        Some(Waker::Interrupt { label, cpu })
    }

    fn end_thread(&mut self, model: &mut Model, time: TimeNs, thread: ThreadId) {
        self.spans.leave_syscall(model, time, thread, &self.scheduler.blind);
        self.scheduler.end_thread(model, time, thread);
        self.tasks.mark_exited(model, thread);
        model.threads[thread].died.get_or_insert(time);
    }

    /// Events of `cpu`, or of all CPUs, are missing from `time` until [`end_gap`](Self::end_gap).
    pub fn begin_gap(&mut self, model: &mut Model, time: TimeNs, cpu: Option<CpuId>) {
        self.scheduler.blind.begin(time);
        for cpu in self.cpus_among(cpu) {
            self.stop_cpu(model, time, cpu);
        }
    }

    pub fn end_gap(
        &mut self,
        model: &mut Model,
        range: TimeRange,
        cpu: Option<CpuId>,
        reason: GapReason,
    ) {
        self.scheduler.blind.end(range.end);
        for cpu in self.cpus_among(cpu) {
            self.scheduler.regain_sight_of(model, range.end, cpu);
        }
        if !range.is_empty() {
            model.gaps.push(Gap { source: self.source, cpu, range, reason });
        }
    }

    /// The CPU went offline, or its recording ended.
    pub fn stop_cpu(&mut self, model: &mut Model, time: TimeNs, cpu: CpuId) {
        spans::abandon_interrupts(model, time, cpu);
        self.scheduler.lose_sight_of(model, time, cpu);
    }

    /// Closes every open row at `end`.
    pub fn finish(&mut self, model: &mut Model, end: TimeNs) {
        let is_ours = |thread: &ThreadId| model.process_of(*thread).source == self.source;
        let threads: Vec<ThreadId> =
            model.threads.iter().map(|(thread, _)| thread).filter(is_ours).collect();
        for thread in threads {
            self.scheduler.end_thread(model, end, thread);
        }
        for cpu in self.cpus_among(None) {
            spans::abandon_interrupts(model, end, cpu);
            self.scheduler.end_run(model, end, cpu);
        }
        self.spans.abandon_syscalls(model, end);
        if let Some(limitation) = self.coverage.limitation() {
            model.diagnostics.add(DiagnosticKind::Limited, 1, None, limitation);
        }
        if self.scheduler.contradictions > 0 && self.coverage.switches >= Switches::Records {
            let message = "the kernel left out some context switches without reporting a loss; the time around them is unknown";
            model.diagnostics.add(
                DiagnosticKind::Inconsistent,
                self.scheduler.contradictions,
                None,
                message,
            );
        }
    }

    fn cpus_among(&self, only: Option<CpuId>) -> Vec<CpuId> {
        only.map_or_else(|| self.cpus.iter().flatten().copied().collect(), |cpu| vec![cpu])
    }
}
