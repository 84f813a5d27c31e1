//! Which tasks are the target's: those that were named, and all that they start.

use std::path::PathBuf;

use ringscope_protocol::perf::{SideRecord, TaskChange};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::process_tree::ProcessTree;
use crate::procfs;
use crate::target::{Target, Who, threads_in_cgroup};
use crate::waits::ThreadIds;

/// A thread still runs for a moment after its exit, and the evidence of its waits comes late.
const LINGER_NS: u64 = 5_000_000_000;

#[derive(Default)]
pub struct Members {
    is_everybody: bool,
    cgroup: Option<PathBuf>,
    processes: FxHashMap<u32, Process>,
    threads: FxHashMap<u32, Thread>,
}

struct Process {
    /// `None` if only some of its threads were named.
    whole_since_ns: Option<u64>,
}

struct Thread {
    pid: u32,
    ended_ns: Option<u64>,
}

/// Until its `exec`, the command runs the recorder's code.
const AT_EXEC: u64 = u64::MAX;

impl Members {
    pub fn new(target: &Target) -> Self {
        let mut members = Self::default();
        match &target.who {
            Who::Attached(attached) => {
                for task in attached {
                    members.add_process(task.pid, task.tid.is_none().then_some(0));
                    members.add_thread(task.pid, task.tid.unwrap_or(task.pid));
                }
                for pid in target.processes() {
                    let is_named = attached.iter().any(|task| task.pid == pid);
                    members.add_process(pid, (!is_named).then_some(0));
                }
            }
            Who::Cgroup { path, .. } => members.cgroup = Some(path.clone()),
            Who::AllTasks | Who::Command => {
                members.is_everybody = matches!(target.who, Who::AllTasks);
                if let Some(pid) = target.command_pid {
                    members.add_process(pid, Some(AT_EXEC));
                    members.add_thread(pid, pid);
                }
            }
        }
        members
    }

    /// Adds the threads that exist now, and returns the processes whose mappings are to be read.
    pub fn scan(&mut self) -> Vec<u32> {
        self.scan_cgroup();
        let started = self.processes.iter().filter(|(_, it)| it.whole_since_ns != Some(AT_EXEC));
        let pids: Vec<u32> = started.map(|(&pid, _)| pid).collect();
        for &pid in &pids {
            if self.processes[&pid].whole_since_ns.is_some() {
                procfs::threads_of(pid).into_iter().for_each(|tid| self.add_thread(pid, tid));
            }
        }
        if self.follows_all() { procfs::processes() } else { pids }
    }

    /// Makes up for lost records of forks, as far as the processes still run.
    pub fn find_children(&mut self) {
        let roots = self.processes.keys().copied().filter(|&pid| self.is_whole(pid, AT_EXEC));
        for pid in ProcessTree::new(roots).scan() {
            self.add_process(pid, Some(0));
            self.threads.entry(pid).or_insert(Thread { pid, ended_ns: None });
        }
    }

    pub fn apply(&mut self, time_ns: u64, record: &SideRecord<'_>) {
        match *record {
            SideRecord::Fork(TaskChange { pid, tid, parent_pid, parent_tid }) => {
                let is_member = self.has(ThreadIds { pid: parent_pid, tid: parent_tid }, time_ns);
                // The ids may have been a member's before.
                self.threads.remove(&tid);
                if pid != parent_pid {
                    self.processes.remove(&pid);
                }
                if is_member {
                    self.add_process(pid, (pid != parent_pid).then_some(time_ns));
                    self.add_thread(pid, tid);
                }
            }
            SideRecord::Comm { pid, exec: true, .. } => {
                if let Some(Process { whole_since_ns: Some(since_ns) }) =
                    self.processes.get_mut(&pid)
                {
                    *since_ns = time_ns.min(*since_ns);
                    self.add_thread(pid, pid);
                }
            }
            SideRecord::Exit(change) => {
                self.threads.entry(change.tid).and_modify(|it| it.ended_ns = Some(time_ns));
            }
            _ => {}
        }
    }

    pub fn contains(&self, thread: ThreadIds, time_ns: u64) -> bool {
        self.is_everybody || self.has(thread, time_ns)
    }

    /// Whether this is the command before its `exec`.
    pub fn is_held_command(&self, pid: u32, time_ns: u64) -> bool {
        self.is_whole(pid, AT_EXEC) && !self.is_whole(pid, time_ns)
    }

    /// Whether the mappings of this process are needed as they happen.
    pub fn follows(&self, pid: u32) -> bool {
        self.follows_all() || self.processes.contains_key(&pid)
    }

    pub fn follows_all(&self) -> bool {
        self.is_everybody || self.cgroup.is_some()
    }

    /// With all tasks as the target, those of the command.
    pub fn living_threads(&self) -> impl Iterator<Item = ThreadIds> {
        let living = self.threads.iter().filter(|(_, thread)| thread.ended_ns.is_none());
        let ids = living.map(|(&tid, thread)| ThreadIds { pid: thread.pid, tid });
        ids.filter(|&ids| self.has(ids, AT_EXEC - 1))
    }

    pub fn forget_before(&mut self, time_ns: u64) {
        self.threads.retain(|_, it| it.ended_ns.is_none_or(|ns| ns + LINGER_NS > time_ns));
        self.scan_cgroup();
        let pids: FxHashSet<u32> = self.threads.values().map(|thread| thread.pid).collect();
        self.processes.retain(|pid, _| pids.contains(pid));
    }

    /// No record tells that a task was moved into a cgroup.
    fn scan_cgroup(&mut self) {
        for tid in self.cgroup.as_deref().map(threads_in_cgroup).unwrap_or_default() {
            if !self.threads.contains_key(&tid)
                && let Some(pid) = procfs::process_of(tid)
            {
                self.add_process(pid, None);
                self.add_thread(pid, tid);
            }
        }
    }

    fn has(&self, ThreadIds { pid, tid }: ThreadIds, time_ns: u64) -> bool {
        self.processes.get(&pid).is_some_and(|process| match process.whole_since_ns {
            Some(since_ns) => since_ns <= time_ns,
            None => self.threads.get(&tid).is_some_and(|thread| thread.pid == pid),
        })
    }

    fn is_whole(&self, pid: u32, time_ns: u64) -> bool {
        self.processes.get(&pid).and_then(|it| it.whole_since_ns).is_some_and(|ns| ns <= time_ns)
    }

    fn add_process(&mut self, pid: u32, whole_since_ns: Option<u64>) {
        let process = self.processes.entry(pid).or_insert(Process { whole_since_ns });
        process.whole_since_ns = process.whole_since_ns.or(whole_since_ns);
    }

    fn add_thread(&mut self, pid: u32, tid: u32) {
        self.threads.insert(tid, Thread { pid, ended_ns: None });
    }
}
