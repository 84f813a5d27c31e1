//! Processes, threads and CPUs.

use std::ops::{Index, IndexMut};

use crate::time::{TimeNs, TimeRange};
use crate::{Arena, CommandLine, ProcessChangeKind, ProcessId, SourceId, StrId, ThreadId, TrackId};

#[derive(Clone, Debug, Default)]
pub struct Process {
    pub source: SourceId,
    pub pid: u32,
    pub name: StrId,
    pub parent: Option<ProcessId>,
    /// It belongs to what the user asked to record.
    pub is_target: bool,
    /// It is ringscope itself.
    pub is_recorder: bool,
    /// Oldest first.
    pub command_lines: Vec<CommandLine>,
    /// As `wait` gives it.
    pub exit_status: Option<i32>,
}

#[derive(Clone, Debug, Default)]
pub struct Thread {
    pub process: ProcessId,
    /// 0 if the source gives none.
    pub tid: u32,
    /// The newest name.
    pub name: StrId,
    /// Each older name, with the time at which it was given up.
    pub earlier_names: Vec<(TimeNs, StrId)>,
    /// `None` if that was outside the recording.
    pub born: Option<TimeNs>,
    pub died: Option<TimeNs>,
    /// The thread that started it.
    pub creator: Option<ThreadId>,
    /// `None` until the scheduler is seen to do something with it.
    pub states: Option<TrackId>,
}

impl Process {
    /// What it last ran by `exec`. For a fork that ran nothing, its newest title or its parent's line.
    pub fn command_line(&self) -> Option<&CommandLine> {
        let executed = self.command_lines.iter().rfind(|it| it.kind == ProcessChangeKind::Executed);
        executed.or(self.command_lines.last())
    }

    /// As a shell gives it: 128 plus the number of a signal that killed it.
    pub fn exit_code(&self) -> Option<i32> {
        self.exit_status.map(|status| {
            if status & 0x7f == 0 { status >> 8 & 0xff } else { 128 + (status & 0x7f) }
        })
    }
}

impl Thread {
    /// The part of its life that lies in `window`.
    pub fn life_in(&self, window: TimeRange) -> TimeRange {
        TimeRange::new(self.born.unwrap_or(window.start), self.died.unwrap_or(window.end))
            .clip(window)
    }

    pub fn name_at(&self, time: TimeNs) -> StrId {
        let given_up = self.earlier_names.partition_point(|&(until, _)| until <= time);
        self.earlier_names.get(given_up).map_or(self.name, |&(_, name)| name)
    }
}

#[derive(Clone, Debug)]
pub struct Cpu {
    pub source: SourceId,
    pub number: u32,
    /// Who ran. `None` without scheduler events.
    pub runs: Option<TrackId>,
    /// Hard and soft interrupts, as spans.
    pub interrupts: Option<TrackId>,
    /// Every task was recorded, so time without a row in `runs` is idle time.
    pub sees_all_tasks: bool,
}

/// All processes and threads, indexed by the ids of either.
#[derive(Default)]
pub struct Tasks {
    processes: Arena<ProcessId, Process>,
    threads: Arena<ThreadId, Thread>,
}

impl Tasks {
    /// The threads of each process, by the process's index.
    pub fn threads_by_process(&self) -> Vec<Vec<ThreadId>> {
        let mut threads = vec![Vec::new(); self.processes.len()];
        self.threads.iter().for_each(|(id, thread)| threads[thread.process.0 as usize].push(id));
        threads
    }

    /// From the birth of the first of `threads` to the death of the last, within `window`.
    pub fn life_of(&self, threads: &[ThreadId], window: TimeRange) -> Option<TimeRange> {
        let lives = threads.iter().map(|&thread| self.threads[thread].life_in(window));
        lives.filter(|life| !life.is_empty()).reduce(TimeRange::hull)
    }

    pub fn add_process(&mut self, process: Process) -> ProcessId {
        self.processes.push(process)
    }

    pub fn add_thread(&mut self, thread: Thread) -> ThreadId {
        self.threads.push(thread)
    }

    #[inline]
    pub fn processes(&self) -> &Arena<ProcessId, Process> {
        &self.processes
    }

    #[inline]
    pub fn threads(&self) -> &Arena<ThreadId, Thread> {
        &self.threads
    }

    #[inline]
    pub fn process_of(&self, thread: ThreadId) -> &Process {
        &self.processes[self.threads[thread].process]
    }
}

impl Index<ProcessId> for Tasks {
    type Output = Process;

    #[inline]
    fn index(&self, id: ProcessId) -> &Process {
        &self.processes[id]
    }
}

impl IndexMut<ProcessId> for Tasks {
    #[inline]
    fn index_mut(&mut self, id: ProcessId) -> &mut Process {
        &mut self.processes[id]
    }
}

impl Index<ThreadId> for Tasks {
    type Output = Thread;

    #[inline]
    fn index(&self, id: ThreadId) -> &Thread {
        &self.threads[id]
    }
}

impl IndexMut<ThreadId> for Tasks {
    #[inline]
    fn index_mut(&mut self, id: ThreadId) -> &mut Thread {
        &mut self.threads[id]
    }
}
