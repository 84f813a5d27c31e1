//! Some processes and all their descendants, followed through `/proc`.

use std::collections::{BTreeMap, BTreeSet};

use crate::procfs::{self, TaskStat};

/// A process that was once seen in the tree stays in it when its parent ends.
#[derive(Clone, Default)]
pub struct ProcessTree {
    /// With their start times, which tell them from later processes with the same ids.
    members: BTreeMap<u32, u64>,
    /// The other processes of the previous scan, so that only newcomers need be examined.
    strangers: BTreeSet<u32>,
    /// That of any task, at the last two polls. A task has its id a moment before it is listed.
    newest_ids: [Option<u32>; 2],
}

impl ProcessTree {
    pub fn new(roots: impl IntoIterator<Item = u32>) -> Self {
        let member = |pid| Some((pid, TaskStat::read(pid, pid)?.start_time));
        Self { members: roots.into_iter().filter_map(member).collect(), ..Self::default() }
    }

    /// As [`scan`](Self::scan), which it spares while the machine starts no task. Members that have
    /// ended stay meanwhile.
    pub fn poll(&mut self) -> BTreeSet<u32> {
        let newest = procfs::newest_id();
        let is_calm = newest.is_some() && self.newest_ids == [newest; 2];
        self.newest_ids = [self.newest_ids[1], newest];
        if is_calm { self.members.keys().copied().collect() } else { self.scan() }
    }

    /// The members as of now. The recorder is one only as a root: `-p $$` does not mean it.
    pub fn scan(&mut self) -> BTreeSet<u32> {
        self.members.retain(|&pid, start_time| {
            TaskStat::read(pid, pid).is_some_and(|stat| stat.start_time == *start_time)
        });
        if self.members.is_empty() {
            return BTreeSet::new();
        }
        let present = procfs::processes();
        let is_new = |pid: &&u32| {
            !self.members.contains_key(pid)
                && !self.strangers.contains(pid)
                && **pid != std::process::id()
        };
        let mut children = BTreeMap::<u32, Vec<(u32, u64)>>::new();
        for &pid in present.iter().filter(is_new) {
            if let Some(stat) = TaskStat::read(pid, pid) {
                children.entry(stat.parent_pid).or_default().push((pid, stat.start_time));
            }
        }
        let mut parents: Vec<u32> = self.members.keys().copied().collect();
        while let Some(parent) = parents.pop() {
            for (pid, start_time) in children.remove(&parent).unwrap_or_default() {
                self.members.insert(pid, start_time);
                parents.push(pid);
            }
        }
        self.strangers =
            present.into_iter().filter(|pid| !self.members.contains_key(pid)).collect();
        self.members.keys().copied().collect()
    }
}
