//! Which reader serves which CPUs, and where it may run.

use std::collections::BTreeMap;

use ringscope_perf::CpuSet;
use rustix::thread::{CpuSet as Mask, sched_getaffinity, sched_setaffinity};

use crate::options::Threads;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub cpus: CpuSet,
    /// All CPUs of the NUMA nodes that it serves.
    nearby: CpuSet,
    is_pinned: bool,
}

/// Where each CPU of a machine lies.
pub struct Topology(BTreeMap<u32, Place>);

struct Place {
    node: u32,
    /// The first CPU of its core.
    core: u32,
}

impl Topology {
    pub fn read(present: &CpuSet) -> Self {
        let core = |cpu| CpuSet::core_of(cpu).iter().next().unwrap_or(cpu);
        Self(
            present
                .iter()
                .map(|cpu| (cpu, Place { node: CpuSet::node_of(cpu), core: core(cpu) }))
                .collect(),
        )
    }

    /// One placement for each reader of `cpus`.
    pub fn share_out(&self, cpus: &CpuSet, threads: Threads) -> Vec<Placement> {
        let mut places: Vec<_> = self.0.iter().filter(|(cpu, _)| cpus.contains(**cpu)).collect();
        places.sort_by_key(|(_, place)| (place.node, place.core));
        let mut groups = BTreeMap::<usize, Vec<u32>>::new();
        for (rank, &(&cpu, place)) in places.iter().enumerate() {
            let key = match threads {
                Threads::Unpinned | Threads::Cpu => cpu as usize,
                Threads::Core => place.core as usize,
                Threads::Numa => place.node as usize,
                Threads::Count(count) => rank * count.get().min(places.len()) / places.len(),
            };
            groups.entry(key).or_default().push(cpu);
        }
        let place = |cpus: Vec<u32>| {
            let nodes: Vec<_> = cpus.iter().map(|cpu| self.0[cpu].node).collect();
            let nearby = self.0.iter().filter(|(_, place)| nodes.contains(&place.node));
            Placement {
                cpus: cpus.into_iter().collect(),
                nearby: nearby.map(|(&cpu, _)| cpu).collect(),
                is_pinned: matches!(threads, Threads::Cpu | Threads::Core),
            }
        };
        groups.into_values().map(place).collect()
    }
}

impl Placement {
    /// Moves the calling thread to where the reader belongs. What it allocates next lands there too.
    pub fn settle_reader(&self) {
        if !(self.is_pinned && set_affinity(self.cpus.iter())) {
            self.settle_nearby();
        }
    }

    /// Keeps the calling thread on the reader's nodes, within what `taskset` left the recorder.
    pub fn settle_nearby(&self) {
        if let Ok(allowed) = sched_getaffinity(Some(rustix::process::getpid())) {
            let is_allowed =
                |&cpu: &u32| (cpu as usize) < Mask::MAX_CPU && allowed.is_set(cpu as usize);
            set_affinity(self.nearby.iter().filter(is_allowed));
        }
    }
}

/// Fails, and leaves the thread where it is, if it may run on none of `cpus`.
fn set_affinity(cpus: impl Iterator<Item = u32>) -> bool {
    let mut mask = Mask::new();
    cpus.map(|cpu| cpu as usize).filter(|&cpu| cpu < Mask::MAX_CPU).for_each(|cpu| mask.set(cpu));
    sched_setaffinity(None, &mask).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two nodes of two cores, whose second threads are numbered last.
    fn check(cpus: &str, threads: Threads, expected: &[&str]) {
        let topology =
            Topology((0..8).map(|cpu| (cpu, Place { node: cpu % 4 / 2, core: cpu % 4 })).collect());
        let placements = topology.share_out(&cpus.parse().unwrap(), threads);
        let text = |p: &Placement| {
            format!("{} on {}", p.cpus, if p.is_pinned { &p.cpus } else { &p.nearby })
        };
        assert_eq!(placements.iter().map(text).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn readers_stay_on_the_nodes_that_they_serve() {
        let count = |count: usize| Threads::Count(count.try_into().unwrap());
        check("0,3", Threads::Unpinned, &["0 on 0-1,4-5", "3 on 2-3,6-7"]);
        check("0,3", Threads::Cpu, &["0 on 0", "3 on 3"]);
        check("0,3-4", Threads::Core, &["0,4 on 0,4", "3 on 3"]);
        check("0,3-7", Threads::Numa, &["0,4-5 on 0-1,4-5", "3,6-7 on 2-3,6-7"]);
        check("0-7", count(1), &["0-7 on 0-7"]);
        check("0-7", count(2), &["0-1,4-5 on 0-1,4-5", "2-3,6-7 on 2-3,6-7"]);
        check("0,3", count(9), &["0 on 0-1,4-5", "3 on 2-3,6-7"]);
    }
}
