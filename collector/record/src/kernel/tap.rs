//! Ring bytes for someone other than the file.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use ringscope_perf::Ring;
use ringscope_protocol::payload::Schema;
use ringscope_protocol::perf::Record;

use crate::output::Cut;
use crate::threads::lock;

/// Takes the records of some rings. Of those, the file then gets only losses and throttling.
///
/// It is called on the packer threads. While it keeps one waiting, that one's rings fill up.
pub trait Tap: Send + Sync {
    /// Comes first, for the tap of the samples: the CPUs that have a ring of those, and the rings
    /// of mappings, which nobody else reads.
    fn connect(&self, _cpus: &[u32], _mapping_rings: Vec<Arc<Ring>>) {}

    /// All schemas with their ids: before any record, and again when a CPU comes online.
    fn describe(&self, schemas: &[Schema]);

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

/// Records of one CPU, for [`Output::Batches`](crate::Output::Batches).
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    cpu: u32,
    bytes: &'a [u8],
    schemas: &'a Schemas,
}

impl<'a> Batch<'a> {
    /// The CPU on which they were recorded.
    pub fn cpu(&self) -> u32 {
        self.cpu
    }

    /// Whole records, as [`Records`](ringscope_protocol::perf::Records) takes them.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The event that wrote one of the records.
    pub fn schema_of(&self, record: Record<'_>) -> Option<&'a Schema> {
        let index = self.schemas.index_of_id.get(&record.identifier()?)?;
        self.schemas.all.get(*index)
    }
}

#[derive(Default)]
struct Schemas {
    all: Vec<Schema>,
    index_of_id: HashMap<u64, usize>,
}

type Receive = Box<dyn FnMut(Batch<'_>) + Send>;

/// Hands batches to the program that embeds the recorder.
pub struct Handover(Mutex<(Receive, Schemas)>);

impl Handover {
    pub fn new(receive: Receive) -> Self {
        Self(Mutex::new((receive, Schemas::default())))
    }
}

impl Tap for Handover {
    fn describe(&self, all: &[Schema]) {
        let ids =
            all.iter().enumerate().flat_map(|(index, s)| s.ids.iter().map(move |&id| (id, index)));
        lock(&self.0).1 = Schemas { all: all.to_vec(), index_of_id: ids.collect() };
    }

    fn records(&self, cpu: u32, bytes: &[u8]) {
        let (receive, schemas) = &mut *lock(&self.0);
        receive(Batch { cpu, bytes, schemas });
    }
}
