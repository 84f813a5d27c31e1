//! The thread that empties rings. It copies records, less the unused room in samples.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use ringscope_perf::{Ring, now_ns, urgency};
use ringscope_protocol::perf::Records;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::pacer::Pacer;
use super::packer::Work;
use super::placement::Placement;
use super::tap::Tap;
use crate::entry::Cut;
use crate::queue;
use crate::threads::{self, Bell};

/// A buffer goes to the packer once it has this much. Less would wake the packer more often.
const CHUNK_BYTES: usize = 256 << 10;
/// A ring with less room than this may have refused a record.
const MAX_RECORD_BYTES: usize = 64 << 10;
/// The two context-switch records.
const SWITCH_BYTES: usize = 64;

pub enum Order {
    Cut(Cut),
    /// A CPU came online, and the kernel forgot who was pinned to it.
    Settle,
    /// The events were switched off at this time.
    Finish(u64),
}

/// A ring of either kind.
#[derive(Clone)]
pub enum Feed {
    Perf(Arc<Ring>),
    /// It has no descriptor: its reader's bell is rung instead.
    Bpf(ringscope_bpf::Ring),
}

impl Feed {
    pub fn perf(&self) -> Option<&Arc<Ring>> {
        match self {
            Self::Perf(ring) => Some(ring),
            Self::Bpf(_) => None,
        }
    }

    pub fn len_bytes(&self) -> usize {
        match self {
            Self::Perf(ring) => ring.len_bytes(),
            Self::Bpf(ring) => ring.len_bytes(),
        }
    }

    fn read(&self, bytes: &mut Vec<u8>) -> usize {
        match self {
            Self::Perf(ring) => ring.read(bytes),
            Self::Bpf(ring) => ring.read(bytes),
        }
    }
}

pub struct Reader {
    pub rings: Vec<Feed>,
    /// For each ring of samples, the tap that knows what to copy of it.
    pub taps: Vec<Option<Arc<dyn Tap>>>,
    /// For each ring, the pacer that counts its samples or its switches.
    pub pacers: Vec<Option<Arc<Pacer>>>,
    pub placement: Placement,
    pub flush_interval: Duration,
    pub bell: Bell,
    pub orders: mpsc::Receiver<Order>,
    /// While this is full the reader waits, and so leaves the rings to overflow.
    pub packer: queue::Sender<Work>,
    pub spare_buffers: mpsc::Receiver<Vec<u8>>,
}

/// What was copied from one ring and is not yet sent.
#[derive(Default)]
struct Pending {
    bytes: Vec<u8>,
    was_full: bool,
}

impl Reader {
    pub fn run(self) {
        self.placement.settle_reader();
        urgency::raise_priority(threads::READER_PRIORITY);
        urgency::shorten_slice();
        let mut pending: Vec<Pending> = self.rings.iter().map(|_| Pending::default()).collect();
        // All readers flush at the same moments, so that an idle machine is woken once.
        let interval_ns = self.flush_interval.as_nanos() as u64;
        let mut flush_ns = now_ns().next_multiple_of(interval_ns);
        loop {
            self.wait_until(flush_ns);
            // Both come first: all that happened before them is in the rings when they are read.
            let orders: Vec<Order> = self.orders.try_iter().collect();
            let time_ns = now_ns();
            let must_flush = time_ns >= flush_ns || !orders.is_empty();
            for (ring, pending) in pending.iter_mut().enumerate() {
                self.drain(ring, pending, must_flush);
            }
            if must_flush {
                self.packer.send(Work::Flush(time_ns), 0);
                flush_ns = (time_ns + 1).next_multiple_of(interval_ns);
            }
            for order in orders {
                match order {
                    Order::Cut(cut) => self.packer.send(Work::Cut(cut), 0),
                    Order::Settle => self.placement.settle_reader(),
                    Order::Finish(end_ns) => return self.packer.send(Work::Finish(end_ns), 0),
                }
            }
        }
    }

    fn wait_until(&self, time_ns: u64) {
        let mut fds = vec![PollFd::new(&self.bell, PollFlags::IN)];
        fds.extend(
            self.rings.iter().filter_map(Feed::perf).map(|ring| PollFd::new(ring, PollFlags::IN)),
        );
        let timeout = Duration::from_nanos(time_ns.saturating_sub(now_ns()));
        // Whatever ends the wait, the rings are read next.
        let _ = poll(&mut fds, Timespec::try_from(timeout).ok().as_ref());
        if !fds[0].revents().is_empty() {
            self.bell.silence();
        }
        // A ring says this at once and for ever if the process's first thread has ended.
        if fds.iter().any(|fd| fd.revents().contains(PollFlags::HUP)) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn drain(&self, ring: usize, pending: &mut Pending, must_send: bool) {
        let ring_bytes = self.rings[ring].len_bytes();
        let (len_bytes, count) = match self.rings[ring].perf().zip(self.taps[ring].as_ref()) {
            Some((ring, tap)) => {
                let before = pending.bytes.len();
                let len_bytes = ring.read_in_place(|pieces| tap.copy(pieces, &mut pending.bytes));
                (len_bytes, Records::new(&pending.bytes[before..]).count())
            }
            None => {
                let len_bytes = self.rings[ring].read(&mut pending.bytes);
                (len_bytes, len_bytes / SWITCH_BYTES)
            }
        };
        self.pacers[ring].iter().for_each(|pacer| pacer.count(count as u64, now_ns()));
        if len_bytes > 0 {
            pending.was_full = ring_bytes - len_bytes < MAX_RECORD_BYTES.min(ring_bytes / 2);
        }
        if pending.bytes.len() >= CHUNK_BYTES || (must_send && !pending.bytes.is_empty()) {
            let spare = self.spare_buffers.try_recv().unwrap_or_default();
            let bytes = std::mem::replace(&mut pending.bytes, spare);
            let held_bytes = bytes.capacity();
            self.packer.send(Work::Records { ring, bytes, was_full: pending.was_full }, held_bytes);
        }
    }
}
