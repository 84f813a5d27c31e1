//! CPU use, resident memory and run-queue wait of each recorded process, from `/proc`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use ringscope_perf::{cpu_time, now_ns};

use super::curves::{Curves, Quantity};
use crate::process_tree::ProcessTree;
use crate::procfs::{self, TaskStat};
use crate::target::threads_in_cgroup;

const CPU_USE: Quantity = Quantity { name: "CPU use", unit: "%", cumulative: false };
const RESIDENT: Quantity = Quantity { name: "Resident memory", unit: "bytes", cumulative: false };
const WAIT: Quantity = Quantity { name: "Run-queue wait", unit: "ns", cumulative: true };

/// Which processes to follow.
pub(super) enum Choice {
    /// These, and those that they start.
    Family(ProcessTree),
    /// The members of the cgroup with this directory.
    Cgroup(PathBuf),
    /// Any, from the time when it first runs: most sleep all along.
    Active,
}

pub(super) struct Processes {
    choice: Choice,
    followed: BTreeMap<u32, Process>,
    /// Every process of the previous scan, so that only newcomers need be examined.
    seen: BTreeSet<u32>,
}

struct Process {
    /// Tells it from a later process with the same id.
    start_time: u64,
    shown: bool,
    read_ns: u64,
    cpu_ns: u64,
    wait_ns: u64,
    /// What each thread had waited at the previous reading.
    thread_waits_ns: BTreeMap<u32, u64>,
}

impl Processes {
    pub fn new(choice: Choice) -> Self {
        let mut processes = Self { choice, followed: BTreeMap::new(), seen: BTreeSet::new() };
        if matches!(processes.choice, Choice::Family(_)) {
            processes.find_newcomers();
        }
        processes
    }

    pub fn read(&mut self, curves: &mut Curves) {
        self.find_newcomers();
        self.followed.retain(|&pid, process| {
            let is_alive = self.seen.contains(&pid) && process.read(pid, curves).is_some();
            if !is_alive && process.shown {
                curves.push(CPU_USE, Some(pid), process.read_ns, 0.0);
                curves.push(RESIDENT, Some(pid), now_ns(), 0.0);
            }
            is_alive
        });
    }

    fn find_newcomers(&mut self) {
        let present: BTreeSet<u32> = match &mut self.choice {
            Choice::Family(tree) => tree.poll(),
            Choice::Cgroup(dir) => {
                threads_in_cgroup(dir).into_iter().filter_map(procfs::process_of).collect()
            }
            Choice::Active => procfs::processes().into_iter().collect(),
        };
        let newcomers: Vec<u32> = present.difference(&self.seen).copied().collect();
        newcomers.into_iter().for_each(|pid| self.follow(pid));
        self.seen = present;
    }

    fn follow(&mut self, pid: u32) {
        let stat = TaskStat::read(pid, pid).filter(|stat| !stat.is_kernel_thread);
        let Some((stat, cpu_ns)) = stat.zip(cpu_time::of_process_ns(pid)) else { return };
        let process = Process {
            start_time: stat.start_time,
            shown: !matches!(self.choice, Choice::Active),
            read_ns: now_ns(),
            cpu_ns,
            wait_ns: 0,
            thread_waits_ns: thread_waits_ns(pid),
        };
        self.followed.insert(pid, process);
    }
}

impl Process {
    /// `None` once the process has ended.
    fn read(&mut self, pid: u32, curves: &mut Curves) -> Option<()> {
        /// The kernel adds up a running thread's time at each tick, so less would be noise.
        const SHORTEST_INTERVAL_NS: u64 = 4_000_000;

        let (time_ns, cpu_ns) = (now_ns(), cpu_time::of_process_ns(pid)?);
        let (elapsed_ns, ran_ns) = (time_ns - self.read_ns, cpu_ns.checked_sub(self.cpu_ns)?);
        if elapsed_ns < SHORTEST_INTERVAL_NS {
            return Some(());
        }
        self.shown |= ran_ns > 0;
        if self.shown {
            let stat =
                TaskStat::read(pid, pid).filter(|stat| stat.start_time == self.start_time)?;
            // A level holds from its time on, and this one describes the interval just past.
            curves.push(
                CPU_USE,
                Some(pid),
                self.read_ns,
                100.0 * ran_ns as f64 / elapsed_ns as f64,
            );
            curves.push(RESIDENT, Some(pid), time_ns, stat.resident_bytes as f64);
            // A wait is added when it ends, that is when the thread runs.
            if ran_ns > 0 {
                self.add_waits(thread_waits_ns(pid));
            }
            if !self.thread_waits_ns.is_empty() {
                curves.push(WAIT, Some(pid), time_ns, self.wait_ns as f64);
            }
        }
        (self.read_ns, self.cpu_ns) = (time_ns, cpu_ns);
        Some(())
    }

    /// Adds each thread's growth, so that the total does not fall when a thread ends.
    fn add_waits(&mut self, waits_ns: BTreeMap<u32, u64>) {
        for (tid, wait_ns) in &waits_ns {
            self.wait_ns += wait_ns.saturating_sub(*self.thread_waits_ns.get(tid).unwrap_or(&0));
        }
        self.thread_waits_ns = waits_ns;
    }
}

/// Empty on a kernel without CONFIG_SCHED_INFO.
fn thread_waits_ns(pid: u32) -> BTreeMap<u32, u64> {
    let wait_of = |tid| Some((tid, procfs::run_delay_ns(pid, tid)?));
    procfs::threads_of(pid).into_iter().filter_map(wait_of).collect()
}
