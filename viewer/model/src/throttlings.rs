//! When cgroups used up their CPU quotas.

use std::collections::BTreeMap;

use crate::arena::{SourceId, StrId, ThreadId};
use crate::time::{TimeNs, TimeRange};

/// One or more throttlings of a cgroup ended within `range`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Throttling {
    pub range: TimeRange,
    pub cgroup: StrId,
    pub quota_ns: i64,
    pub period_ns: i64,
    /// The length of one, summed over all CPUs.
    pub mean_ns: i64,
    /// One of each process that is known to be in the cgroup.
    pub threads: Vec<ThreadId>,
}

/// Those of one cgroup do not overlap.
#[derive(Default)]
pub struct Throttlings(BTreeMap<(SourceId, StrId), Vec<Throttling>>);

impl Throttlings {
    /// Leaves out one that a later snapshot repeats.
    pub fn add(&mut self, source: SourceId, throttling: Throttling) {
        let of_cgroup = self.0.entry((source, throttling.cgroup)).or_default();
        if of_cgroup.last().is_none_or(|last| last.range.end <= throttling.range.start) {
            of_cgroup.push(throttling);
        }
    }

    /// Of each cgroup, the one whose range has `time`.
    pub fn at(&self, time: TimeNs) -> impl Iterator<Item = &Throttling> {
        self.0.values().filter_map(move |all| {
            let next = all.get(all.partition_point(|it| it.range.end < time));
            next.filter(|it| it.range.start <= time)
        })
    }

    pub fn all(&self) -> impl Iterator<Item = &Throttling> {
        self.0.values().flatten()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
