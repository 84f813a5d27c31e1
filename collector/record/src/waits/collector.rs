//! When the ring of BPF is read, and when `/proc`.

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ringscope_bpf::WaitRing;
use ringscope_perf::{now_ns, urgency};
use rustix::event::Timespec;
use rustix::event::epoll::{self, EventData, EventFlags};

use super::evidence::{Findings, Recipient};
use super::joiner::Joiner;
use super::poller::Poller;
use crate::cpu_budget::{CpuBudget, thread_cpu_time};
use crate::options::Options;
use crate::procfs;
use crate::threads::{Bell, WORKER_PRIORITY, lock};

pub const LONG_WAIT: Duration = Duration::from_millis(1);
/// A wait of twice this length is always seen in `/proc`, unless looking takes too long.
const POLL_INTERVAL: Duration = Duration::from_millis(8);
/// Looking takes at most one part in this many of a CPU, but for a burst of this length.
const POLL_SHARE_DIVISOR: u32 = 100;
const POLL_BURST: Duration = Duration::from_millis(20);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How long waits are described after one look, and before a part or the recording ends.
const DESCRIBE_NS: u64 = 3_000_000;
const DESCRIBE_ALL_NS: u64 = 500_000_000;
/// Raw stacks are handed on after this many records, so that few are in memory at once.
const BATCH_RECORDS: usize = 1024;
const STOP: u64 = 0;

pub struct Collector {
    recipient: Arc<dyn Recipient>,
    ring: Option<WaitRing>,
    joiner: Joiner,
    lost: u64,
    poller: Poller,
    enabled: bool,
}

impl Collector {
    pub fn new(options: &Options, ring: Option<WaitRing>, recipient: Arc<dyn Recipient>) -> Self {
        let (mut joiner, lost, poller) = <(Joiner, _, _)>::default();
        joiner.keeps_departures = options.off_cpu;
        Self { recipient, ring, joiner, lost, poller, enabled: !options.start_disabled }
    }

    /// What wakes [`run`](Self::run). The ring is readable with one record, so only its edges count.
    pub fn wakeups(&self, stop: &Bell) -> rustix::io::Result<OwnedFd> {
        let wakeups = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        epoll::add(&wakeups, stop, EventData::new_u64(STOP), EventFlags::IN)?;
        if let Some(ring) = &self.ring {
            epoll::add(&wakeups, ring, EventData::new_u64(!STOP), EventFlags::IN | EventFlags::ET)?;
        }
        Ok(wakeups)
    }

    pub fn run(shared: &Mutex<Self>, start_ns: u64, flush_interval: Duration, wakeups: &OwnedFd) {
        urgency::raise_priority(WORKER_PRIORITY);
        urgency::shorten_slice();
        let has_ring = {
            let mut collector = lock(shared);
            collector.joiner.since_ns = start_ns;
            collector.look();
            collector.ring.is_some()
        };
        let mut pause = if has_ring { flush_interval } else { POLL_INTERVAL };
        let mut budget = CpuBudget::new(POLL_SHARE_DIVISOR, POLL_BURST);
        loop {
            let mut events = [MaybeUninit::uninit(); 2];
            let ready = epoll::wait(wakeups, &mut events, Timespec::try_from(pause).ok().as_ref());
            if ready.is_ok_and(|(events, _)| events.iter().any(|it| { it.data }.u64() == STOP)) {
                return;
            }
            if has_ring {
                let mut collector = lock(shared);
                collector.ring.iter_mut().for_each(|ring| ring.govern(now_ns()));
                collector.read_ring(now_ns());
            } else {
                let before = thread_cpu_time();
                let mut collector = lock(shared);
                collector.look();
                let Self { poller, recipient, .. } = &mut *collector;
                poller.describe(now_ns() + DESCRIBE_NS, &**recipient);
                pause = budget.spend_since(before).clamp(POLL_INTERVAL, MAX_POLL_INTERVAL);
            }
        }
    }

    pub fn set_enabled(&mut self, enabled: bool) {
        self.read_ring(u64::MAX);
        (self.enabled, self.poller, self.joiner.since_ns) = (enabled, Poller::default(), now_ns());
        self.look();
    }

    /// Notes which threads have run since the last look.
    pub fn look(&mut self) {
        self.read_ring(now_ns());
        if self.enabled && procfs::is_ours() {
            let waits = self.poller.look(&self.recipient.threads());
            if !waits.is_empty() {
                self.recipient.take(Findings { waits, ..Findings::default() });
            }
        }
    }

    /// Follows a look. Hands on all that is known, with the waits that go on at `end_ns`.
    pub fn deliver_all(&mut self, end_ns: u64) {
        if !self.poller.is_empty() {
            std::thread::sleep(LONG_WAIT);
            self.look();
        }
        self.read_ring(u64::MAX);
        self.poller.describe(now_ns() + DESCRIBE_ALL_NS, &*self.recipient);
        let mut waits = self.poller.take_unfinished();
        waits.iter_mut().for_each(|wait| wait.asleep_ns.end = wait.asleep_ns.end.min(end_ns));
        waits.retain(|wait| !wait.asleep_ns.is_empty());
        self.recipient.take(Findings { waits, ..Findings::default() });
    }

    fn read_ring(&mut self, now_ns: u64) {
        let Some(ring) = &mut self.ring else { return };
        let mut count = BATCH_RECORDS;
        while count == BATCH_RECORDS {
            let mut findings = Findings::default();
            count = 0;
            ring.read(|record| {
                self.joiner.add(record, &mut findings);
                count += 1;
                count < BATCH_RECORDS
            });
            if count < BATCH_RECORDS {
                self.joiner.expire(now_ns, &mut findings);
                let lost = ring.lost();
                findings.lost = lost.saturating_sub(std::mem::replace(&mut self.lost, lost));
            }
            self.recipient.take(findings);
        }
    }
}
