//! Reads the probes' rings, and hands their hits to the pairing in the order of time.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use ringscope_perf::{Ring, now_ns};
use ringscope_protocol::perf::{Records, SideRecord};

use super::events::{Hit, HitDecoder};
use super::pairing::Pairing;
use super::sites::Site;
use crate::kernel::RingEvents;
use crate::procfs;
use crate::return_addresses::ReturnAddresses;
use crate::worker::Collect;

/// A ring with less room than this may have refused a record.
const MAX_RECORD_BYTES: usize = 16 << 10;
/// How soon a missed deadline is noticed.
const DEADLINE_INTERVAL: Duration = Duration::from_millis(50);
/// How often the threads that have ended are forgotten.
const TIDY_NS: u64 = 5_000_000_000;

#[derive(Clone)]
pub struct CpuRing {
    pub cpu: u32,
    pub ring: Arc<Ring>,
    pub events: RingEvents,
}

pub struct HitCollector {
    rings: Vec<CpuRing>,
    decoder: HitDecoder,
    sites: Vec<Site>,
    pairing: Pairing,
    returns: Arc<ReturnAddresses>,
    ignored_pid: Option<u32>,
    /// When recording was last switched off, until the pairing has passed that time; else 0.
    switched_ns: Arc<AtomicU64>,
    bytes: Vec<u8>,
    /// Those that came while the rings were read.
    waiting: Vec<Hit>,
    /// Hits cannot be paired until then, since a ring was full.
    blind_until_ns: u64,
    tidied_ns: u64,
}

impl HitCollector {
    pub fn new(
        rings: Vec<CpuRing>,
        decoder: HitDecoder,
        sites: Vec<Site>,
        pairing: Pairing,
        returns: Arc<ReturnAddresses>,
        ignored_pid: Option<u32>,
        switched_ns: Arc<AtomicU64>,
    ) -> Self {
        let (bytes, waiting, blind_until_ns, tidied_ns) = Default::default();
        Self {
            rings,
            decoder,
            sites,
            pairing,
            returns,
            ignored_pid,
            switched_ns,
            bytes,
            waiting,
            blind_until_ns,
            tidied_ns,
        }
    }

    /// Returns from when on hits may be missing, and how many are known to be.
    fn read_rings(&mut self) -> (Option<u64>, u64) {
        let (mut blind_from_ns, mut lost) = (None, 0);
        for CpuRing { ring, events, .. } in &self.rings {
            self.bytes.clear();
            let room_bytes = ring.len_bytes() - ring.read(&mut self.bytes);
            let (mut in_records, mut last_ns) = (0, None);
            for record in Records::new(&self.bytes) {
                if let Some(hit) = self.decoder.decode(record, &self.sites) {
                    last_ns = Some(hit.time_ns);
                    self.waiting.extend(Some(hit).filter(|hit| Some(hit.pid) != self.ignored_pid));
                } else if let Some(SideRecord::Lost { count }) = SideRecord::parse(record) {
                    in_records += count;
                }
            }
            let may_be_full = room_bytes < MAX_RECORD_BYTES.min(ring.len_bytes() / 2);
            if may_be_full || in_records > 0 {
                let counted =
                    events.new_losses(0).map(|losses| losses.iter().map(|it| it.count).sum());
                lost += counted.unwrap_or(in_records);
                if counted.map_or(may_be_full, |count| count > 0) {
                    // Without a full ring, the loss came while it was last read.
                    let from_ns = last_ns.filter(|_| may_be_full && in_records == 0).unwrap_or(0);
                    blind_from_ns = Some(from_ns.min(blind_from_ns.unwrap_or(u64::MAX)));
                }
            }
        }
        (blind_from_ns, lost)
    }
}

impl Collect for HitCollector {
    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.rings.iter().map(|it| it.ring.as_fd()).collect()
    }

    fn collect(&mut self) -> Option<Duration> {
        // A thread's earlier hits are in their rings before its next one gets its time.
        let until_ns = now_ns();
        let switched_ns = self.switched_ns.swap(0, Ordering::Relaxed);
        let (blind_from_ns, mut lost) = self.read_rings();
        let read_ns = now_ns();
        self.waiting.sort_by_key(|hit| hit.time_ns);
        let ready = self.waiting.partition_point(|hit| hit.time_ns <= until_ns);
        let calls = self.waiting[..ready].iter().filter(|hit| hit.return_address != 0);
        self.returns.add(
            calls.map(|it| (it.pid, it.stack as u64, it.time_ns, it.return_address)),
            until_ns,
        );
        let first_ns = self.waiting.first().map_or(until_ns, |hit| hit.time_ns);
        let mut switched_ns = Some(switched_ns).filter(|&ns| ns > 0);
        for hit in self.waiting.drain(..ready) {
            if switched_ns.take_if(|&mut ns| ns < hit.time_ns).is_some() {
                self.pairing.abandon(|_, _| true);
            }
            if hit.time_ns <= self.blind_until_ns
                || blind_from_ns.is_some_and(|ns| hit.time_ns > ns)
            {
                lost += 1;
            } else {
                let site = &self.sites[hit.site as usize];
                self.pairing.take(hit, site);
            }
        }
        if switched_ns.or(blind_from_ns).is_some() {
            self.pairing.abandon(|_, _| true);
        }
        if blind_from_ns.is_some() {
            self.blind_until_ns = read_ns;
        }
        lost += std::mem::take(&mut self.pairing.too_deep);
        let output = &mut self.pairing.output;
        output.writer.count_lost(lost, blind_from_ns.unwrap_or(0).max(first_ns)..read_ns);
        (!output.deadlines.is_empty()).then_some(DEADLINE_INTERVAL)
    }

    fn emit(&mut self) {
        if now_ns() >= self.tidied_ns + TIDY_NS && procfs::is_ours() {
            self.tidied_ns = now_ns();
            // The last hits of a thread that is gone are read before its spans are given up.
            let gone: Vec<_> = self
                .pairing
                .threads()
                .filter(|&(pid, tid)| procfs::TaskStat::read(pid, tid).is_none())
                .collect();
            self.collect();
            self.pairing.abandon(|pid, tid| gone.binary_search(&(pid, tid)).is_ok());
        }
        self.pairing.output.writer.emit();
    }

    fn deliver_all(&mut self) {
        self.collect();
        self.pairing.emit_with_open();
    }
}
