//! Notes when the cgroups of the target, and of threads that it waits for, use up their CPU quotas.
//!
//! The scheduler's events show such a thread as runnable, on a CPU that may be idle. Any user may
//! read a cgroup's `cpu.stat`, which gains the time of a throttling as that ends.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::read_to_string;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use ringscope_perf::now_ns;
use ringscope_protocol::waits::Throttling;

use crate::cgroup::{self, Hierarchy};
use crate::error::Error;
use crate::source::{Context, Emitter, Source};
use crate::waits::Recipient;
use crate::{procfs, threads};

/// It doubles up to the next, so that a short command is seen too.
const FIRST_INTERVAL: Duration = Duration::from_millis(12);
const INTERVAL: Duration = Duration::from_millis(200);
/// While the processes stay the same and none has a quota, only one look in this time is made.
const CALM_INTERVAL_NS: u64 = 900_000_000;
/// Each look finds the cgroups of this many new processes, and of this many others again.
const NEW_PROCESSES: usize = 64;
const KNOWN_PROCESSES: usize = 4;
/// How long a snapshot waits for one more look.
const FLUSH_WAIT: Duration = Duration::from_millis(50);

pub fn prepare(recipient: Arc<dyn Recipient>) -> Option<Box<dyn Source>> {
    let hierarchy = Hierarchy::with("cpu").filter(|_| procfs::is_ours())?;
    let (cgroups, totals, next_pid, looked_ns) = Default::default();
    let watch = Watch { recipient, hierarchy, cgroups, totals, next_pid, looked_ns };
    Some(Box::new(Quotas { watch: Some(watch), running: None }))
}

struct Quotas {
    watch: Option<Watch>,
    /// Each message asks for a look, and is dropped after it.
    running: Option<(mpsc::Sender<mpsc::Sender<()>>, JoinHandle<()>)>,
}

impl Source for Quotas {
    fn start(&mut self, context: &Context) -> Result<(), Error> {
        let (mut watch, context) =
            (self.watch.take().expect("it is started once"), context.clone());
        let (requests, inbox) = mpsc::channel();
        let thread = threads::spawn("quotas", move || {
            let (mut emitter, mut request) = (None::<Emitter>, Err(RecvTimeoutError::Timeout));
            let mut interval = FIRST_INTERVAL;
            loop {
                let is_routine =
                    interval == INTERVAL && matches!(request, Err(RecvTimeoutError::Timeout));
                for frame in watch.look(is_routine) {
                    let emitter = emitter.get_or_insert_with(|| context.open_stream());
                    emitter.emit(&frame, frame.to_ns..=frame.to_ns, 0);
                }
                if matches!(request, Err(RecvTimeoutError::Disconnected)) {
                    return;
                }
                drop(request);
                request = inbox.recv_timeout(interval);
                interval = INTERVAL.min(2 * interval);
            }
        })?;
        self.running = Some((requests, thread));
        Ok(())
    }

    fn flush(&mut self) {
        if let Some((requests, _)) = &self.running {
            let (request, done) = mpsc::channel();
            let _ = requests.send(request).map(|()| done.recv_timeout(FLUSH_WAIT));
        }
    }

    fn finish(&mut self) {
        self.running.take().map(|(_, thread)| thread).into_iter().for_each(threads::join);
    }
}

struct Watch {
    recipient: Arc<dyn Recipient>,
    hierarchy: Hierarchy,
    /// By pid.
    cgroups: BTreeMap<u32, PathBuf>,
    /// By cgroup. One without the controller has none.
    totals: BTreeMap<PathBuf, Option<Totals>>,
    /// Where looking again goes on.
    next_pid: u32,
    /// When the last look began.
    looked_ns: Option<u64>,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    time_ns: u64,
    count: u64,
    throttled_ns: u64,
    /// It has run under a quota.
    has_quota: bool,
}

impl Watch {
    fn look(&mut self, is_routine: bool) -> Vec<Throttling> {
        let pids: BTreeSet<u32> = self.recipient.threads().iter().map(|it| it.pid).collect();
        let is_calm = pids.iter().eq(self.cgroups.keys())
            && self.totals.values().flatten().all(|totals| !totals.has_quota)
            && self.looked_ns.is_some_and(|looked_ns| now_ns() - looked_ns < CALM_INTERVAL_NS);
        if is_routine && is_calm {
            return Vec::new();
        }
        // One that has moved, or has ended and so left its cgroup, was there for a part of the time.
        let left = self.find_cgroups(&pids);
        let mut members: BTreeMap<&Path, Vec<u32>> = BTreeMap::new();
        for (&pid, path) in self.cgroups.iter().chain(&left) {
            path.ancestors().for_each(|group| members.entry(group).or_default().push(pid));
        }
        let (earlier, mut found) = (std::mem::take(&mut self.totals), Vec::new());
        // A cgroup that turns up later may have been throttled just before, which no baseline shows.
        let looked_ns = self.looked_ns.replace(now_ns());
        let unknown = looked_ns.map(|time_ns| Totals { time_ns, ..Totals::default() });
        for (path, pids) in members {
            let Some(dir) = self.hierarchy.dir_of(path) else { continue };
            let now = read_totals(&dir);
            self.totals.insert(path.to_owned(), now);
            if let Some((before, now)) = earlier.get(path).copied().unwrap_or(unknown).zip(now)
                && now.throttled_ns > before.throttled_ns
                && let Some((quota_us, period_us)) = read_quota_us(&dir)
            {
                let mut frame = Throttling::default();
                (frame.from_ns, frame.to_ns) = (before.time_ns, now.time_ns);
                (frame.cgroup, frame.pids) = (path.display().to_string(), pids);
                (frame.quota_ns, frame.period_ns) = (quota_us * 1000, period_us * 1000);
                frame.count = now.count.saturating_sub(before.count).max(1);
                frame.throttled_ns = now.throttled_ns - before.throttled_ns;
                found.push(frame);
            }
        }
        self.cgroups.retain(|pid, _| pids.contains(pid));
        found
    }

    /// Nothing tells that a process was moved, so all take turns in being looked at again. Returns
    /// the cgroups that they have left.
    fn find_cgroups(&mut self, pids: &BTreeSet<u32>) -> BTreeMap<u32, PathBuf> {
        let new = pids.iter().filter(|pid| !self.cgroups.contains_key(pid)).take(NEW_PROCESSES);
        let turns = self.cgroups.range(self.next_pid..).chain(self.cgroups.range(..self.next_pid));
        let again: Vec<u32> = turns.map(|(&pid, _)| pid).take(KNOWN_PROCESSES).collect();
        self.next_pid = again.last().map_or(0, |pid| pid + 1);
        let looked_at: Vec<u32> = new.chain(&again).copied().collect();
        let look = |pid| {
            let path = PathBuf::from(cgroup::path_of(pid, self.hierarchy.controller)?);
            Some((pid, self.cgroups.insert(pid, path.clone()).filter(|old| *old != path)?))
        };
        looked_at.into_iter().filter_map(look).collect()
    }
}

fn read_totals(dir: &Path) -> Option<Totals> {
    let text = read_to_string(dir.join("cpu.stat")).ok()?;
    let value = |key: &str| text.lines().find_map(|line| line.strip_prefix(key)?.parse().ok());
    let of_version_2 = || value("throttled_usec ").map(|us: u64| us * 1000);
    let throttled_ns = value("throttled_time ").or_else(of_version_2)?;
    let (count, has_quota) = (value("nr_throttled ")?, value("nr_periods ")? > 0);
    Some(Totals { time_ns: now_ns(), count, throttled_ns, has_quota })
}

fn read_quota_us(dir: &Path) -> Option<(u64, u64)> {
    let read = |file| read_to_string(dir.join(file)).ok();
    let of_version_1 = || Some(read("cpu.cfs_quota_us")? + &read("cpu.cfs_period_us")?);
    let text = read("cpu.max").or_else(of_version_1)?;
    let mut numbers = text.split_whitespace().map(|word| word.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}
