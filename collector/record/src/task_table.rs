//! Which tasks exist and what they are called, so that any checkpoint can say so.

use std::collections::BTreeMap;

use ringscope_protocol::payload::Task;
use ringscope_protocol::perf::{SideRecord, TaskChange};

#[derive(Clone, Debug)]
pub struct TaskEvent {
    time_ns: u64,
    change: Change,
}

#[derive(Clone, Debug)]
enum Change {
    Fork(TaskChange),
    Rename { pid: u32, tid: u32, name: Box<str> },
    Exit { tid: u32 },
}

impl TaskEvent {
    pub fn new(record: SideRecord<'_>, time_ns: u64) -> Option<Self> {
        let change = match record {
            SideRecord::Fork(fork) => Change::Fork(fork),
            SideRecord::Comm { pid, tid, name, .. } => {
                Change::Rename { pid, tid, name: String::from_utf8_lossy(name).into() }
            }
            SideRecord::Exit(exit) => Change::Exit { tid: exit.tid },
            _ => return None,
        };
        Some(Self { time_ns, change })
    }
}

/// Events come from several rings, out of order. They wait until no older one can follow.
pub struct TaskTable {
    by_tid: BTreeMap<u32, Task>,
    waiting: Vec<TaskEvent>,
}

impl TaskTable {
    pub fn new(tasks: Vec<Task>) -> Self {
        Self {
            by_tid: tasks.into_iter().map(|task| (task.tid, task)).collect(),
            waiting: Vec::new(),
        }
    }

    pub fn add(&mut self, events: Vec<TaskEvent>) {
        self.waiting.extend(events);
    }

    /// No event from before `time_ns` is still to come.
    pub fn settle(&mut self, time_ns: u64) {
        self.waiting.sort_by_key(|event| event.time_ns);
        let settled = self.waiting.partition_point(|event| event.time_ns < time_ns);
        for event in self.waiting.drain(..settled) {
            apply(&mut self.by_tid, &event.change);
        }
    }

    /// Every task that a ring may still speak of. One whose exit is not settled is among them.
    pub fn list(&self) -> Vec<Task> {
        let mut tasks = self.by_tid.clone();
        for event in self.waiting.iter().filter(|e| !matches!(e.change, Change::Exit { .. })) {
            apply(&mut tasks, &event.change);
        }
        tasks.into_values().collect()
    }
}

fn apply(tasks: &mut BTreeMap<u32, Task>, change: &Change) {
    match *change {
        // Tasks outside the recorder's pid namespace all have the id 0.
        Change::Fork(TaskChange { tid: 0, .. }) | Change::Rename { tid: 0, .. } => {}
        Change::Fork(fork) => {
            let mut task = tasks.get(&fork.parent_tid).cloned().unwrap_or_default();
            if fork.pid != fork.parent_pid {
                task.parent_pid = fork.parent_pid;
            }
            (task.pid, task.tid) = (fork.pid, fork.tid);
            tasks.insert(fork.tid, task);
        }
        Change::Rename { pid, tid, ref name } => {
            if !tasks.contains_key(&tid) {
                // A thread that calls exec takes over the id of the first one, which has exited.
                let former = tasks.values().find(|task| task.pid == pid && pid == tid);
                let former = former.map(|task| task.tid).and_then(|tid| tasks.remove(&tid));
                tasks.insert(tid, former.unwrap_or_default());
            }
            let task = tasks.entry(tid).or_default();
            (task.pid, task.tid, task.name) = (pid, tid, name.to_string());
        }
        Change::Exit { tid } => drop(tasks.remove(&tid)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(pid: u32, tid: u32, parent: u32) -> TaskChange {
        TaskChange { pid, tid, parent_pid: parent, parent_tid: parent }
    }

    fn check(events: &[(u64, SideRecord<'_>)], settled_ns: u64, expected: &[(u32, &str, bool)]) {
        let shell = table!(Task { pid: 1, tid: 1, name: "sh".to_owned(), target: true });
        let mut table = TaskTable::new(vec![shell]);
        table.add(events.iter().filter_map(|&(ns, record)| TaskEvent::new(record, ns)).collect());
        table.settle(settled_ns);
        let tasks = table.list();
        let tasks: Vec<_> = tasks.iter().map(|t| (t.tid, t.name.as_str(), t.target)).collect();
        assert_eq!(tasks, expected);
    }

    #[test]
    fn rings_are_merged_by_time_and_an_exit_waits_until_it_is_settled() {
        let events = [
            (20, SideRecord::Comm { pid: 2, tid: 2, name: b"git", exec: true }),
            (30, SideRecord::Exit(change(2, 2, 1))),
            (10, SideRecord::Fork(change(2, 2, 1))),
        ];
        check(&events, 15, &[(1, "sh", true), (2, "git", true)]);
        check(&events, 35, &[(1, "sh", true)]);
    }

    #[test]
    fn a_thread_that_calls_exec_stays_a_target() {
        let events = [
            (10, SideRecord::Fork(change(1, 2, 1))),
            (20, SideRecord::Exit(change(1, 1, 0))),
            (30, SideRecord::Comm { pid: 1, tid: 1, name: b"git", exec: true }),
        ];
        check(&events, 40, &[(1, "git", true)]);
    }
}
