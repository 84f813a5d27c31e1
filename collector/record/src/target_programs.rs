//! The BPF programs that watch the target alone: whether they are loaded, and whom they watch.

use std::collections::BTreeSet;
use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::time::Duration;

use ringscope_bpf::{Programs, SyscallSettings, TargetMembers, TargetRings, TargetSettings};

use crate::error::Error;
use crate::source::{Context, Setup, Source};
use crate::target::{Target, Who, threads_in_cgroup};
use crate::worker::{Collect, Worker};

/// A thread that is born during one scan of the target is found by the next.
const MAX_SCANS: usize = 20;
const CGROUP_SCAN_INTERVAL: Duration = Duration::from_millis(500);

pub fn settings(setup: &Setup<'_>, syscalls: Option<SyscallSettings>) -> TargetSettings {
    let options = setup.options;
    let deadlines = options.deadlines.iter().map(|&(_, limit)| limit).filter(|_| options.overwrite);
    let shortest = deadlines.chain(options.snapshot_on_stall).min();
    TargetSettings {
        follows_all: matches!(setup.target.who, Who::AllTasks),
        syscalls,
        long_stretch_ns: shortest.map(|it| it.as_nanos().min(i64::MAX as u128) as u64),
    }
}

pub struct TargetPrograms {
    /// Programs that were loaded apart from the scheduler's.
    _loaded: Option<Box<dyn Send>>,
    members: TargetMembers,
    cgroup: Option<PathBuf>,
    cgroup_scanner: Option<Worker<CgroupScanner>>,
}

type Prepared = (Box<dyn Source>, TargetRings);

impl TargetPrograms {
    /// `loaded` are those that came with the scheduler's programs. Without them, they are loaded
    /// only for an option that has no other way.
    pub fn prepare(
        setup: &Setup<'_>,
        settings: &TargetSettings,
        loaded: Option<TargetRings>,
    ) -> Result<Option<Prepared>, Error> {
        let needed_by = match (&settings.syscalls, setup.options.snapshot_on_stall) {
            (Some(_), _) => Some("--syscalls"),
            (_, Some(_)) => Some("--snapshot-on-stall"),
            _ => None,
        };
        let (object, rings) = match (loaded, needed_by) {
            (Some(rings), _) => (None, rings),
            (None, None) => return Ok(None),
            (None, Some(option)) => {
                let refuse = |error| {
                    Error::refused(format!("{option} needs BPF, which cannot be used: {error}"))
                };
                let (object, rings) = Programs::load_for_target(settings).map_err(refuse)?;
                (Some(Box::new(object) as Box<dyn Send>), rings)
            }
        };
        let members = rings.members.clone();
        let programs = Self { _loaded: object, members, cgroup: None, cgroup_scanner: None };
        Ok(Some((Box::new(programs), rings)))
    }
}

impl Source for TargetPrograms {
    fn attach(&mut self, target: &Target) -> Result<(), Error> {
        if let Who::Cgroup { path, .. } = &target.who {
            self.cgroup = Some(path.clone());
        }
        let mut added = BTreeSet::new();
        for _ in 0..MAX_SCANS {
            let threads = target.threads();
            threads.iter().for_each(|&(_, tid)| self.members.set(tid, true));
            if threads.is_subset(&added) {
                break;
            }
            added = threads;
        }
        Ok(())
    }

    fn start(&mut self, _: &Context) -> Result<(), Error> {
        if let Some(path) = self.cgroup.take() {
            let scanner =
                CgroupScanner { path, members: self.members.clone(), tids: BTreeSet::new() };
            self.cgroup_scanner = Some(Worker::start("cgroup", scanner, CGROUP_SCAN_INTERVAL)?);
        }
        Ok(())
    }

    fn finish(&mut self) {
        self.cgroup_scanner.take().into_iter().for_each(Worker::finish);
    }
}

/// No event tells that a task was moved into a cgroup, or out of it.
struct CgroupScanner {
    path: PathBuf,
    members: TargetMembers,
    tids: BTreeSet<u32>,
}

impl Collect for CgroupScanner {
    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        Vec::new()
    }

    fn collect(&mut self) -> Option<Duration> {
        let tids = BTreeSet::from_iter(threads_in_cgroup(&self.path));
        self.tids.difference(&tids).for_each(|&tid| self.members.set(tid, false));
        tids.iter().for_each(|&tid| self.members.set(tid, true));
        self.tids = tids;
        None
    }

    fn emit(&mut self) {}

    fn deliver_all(&mut self) {}
}
