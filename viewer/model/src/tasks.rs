//! Processes, threads and CPUs.

use std::ops::{Index, IndexMut};

use crate::time::{TimeNs, TimeRange};
use crate::{Arena, ProcessId, SourceId, StrId, ThreadId, TrackId};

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
