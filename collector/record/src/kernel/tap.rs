//! Ring bytes for someone other than the file.

use std::os::fd::BorrowedFd;
use std::sync::{Arc, Mutex};

use ringscope_perf::Ring;
use ringscope_protocol::payload::Schema;

use crate::batch::{Batch, Receive, Schemas};
use crate::entry::Cut;
use crate::threads::lock;

/// Has some sampled events run a BPF program at each sample.
pub type ProgramTaker = Box<dyn Fn(BorrowedFd<'_>) + Send>;

/// Takes the records of some rings. Of those, the file then gets only losses and throttling.
///
/// It is called on the packer threads. While it keeps one waiting, that one's rings fill up.
pub trait Tap: Send + Sync {
    /// Comes first, for the tap of the samples: the CPUs that have a ring of those, and the rings
    /// of mappings, which nobody else reads.
    fn connect(&self, _cpus: &[u32], _mapping_rings: Vec<Arc<Ring>>) {}

    /// For the tap of the samples: comes whenever their events have been opened.
    fn offer_events(&self, _events: Vec<ProgramTaker>) {}

    /// All schemas with their ids: before any record, and again when a CPU comes online.
    fn describe(&self, schemas: &[Schema]);

    /// Appends what it needs of a ring's records to `bytes`. This alone is called by the readers.
    fn copy(&self, pieces: [&[u8]; 2], bytes: &mut Vec<u8>) {
        pieces.into_iter().for_each(|piece| bytes.extend_from_slice(piece));
    }

    /// Whole records of one ring, in its order.
    fn records(&self, cpu: u32, bytes: &[u8]);

    /// No record of this CPU's ring that is still to come is older than `time_ns`.
    fn watermark(&self, _cpu: u32, _time_ns: u64) {}

    /// A tap that writes to the file sends a copy of `cut` after the records that it has got.
    fn pass_on(&self, _cut: &Cut) {}

    /// Whether it writes the events to the file itself, and counts them there.
    fn stores_events(&self) -> bool {
        false
    }
}

/// Hands batches to the program that embeds the recorder.
pub struct Handover(Mutex<(Receive, Schemas)>);

impl Handover {
    pub fn new(receive: Receive) -> Self {
        Self(Mutex::new((receive, Schemas::default())))
    }
}

impl Tap for Handover {
    fn describe(&self, all: &[Schema]) {
        lock(&self.0).1 = Schemas::new(all);
    }

    fn records(&self, cpu: u32, bytes: &[u8]) {
        let (receive, schemas) = &mut *lock(&self.0);
        receive(Batch { cpu, bytes, schemas });
    }
}
