//! Records as the program that embeds the recorder gets them.

use std::collections::HashMap;

use ringscope_protocol::payload::Schema;
use ringscope_protocol::perf::Record;

/// Records of one CPU, for [`Output::Batches`](crate::Output::Batches).
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub(crate) cpu: u32,
    pub(crate) bytes: &'a [u8],
    pub(crate) schemas: &'a Schemas,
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
pub struct Schemas {
    all: Vec<Schema>,
    index_of_id: HashMap<u64, usize>,
}

impl Schemas {
    pub fn new(all: &[Schema]) -> Self {
        let ids =
            all.iter().enumerate().flat_map(|(index, s)| s.ids.iter().map(move |&id| (id, index)));
        Self { all: all.to_vec(), index_of_id: ids.collect() }
    }
}

pub type Receive = Box<dyn FnMut(Batch<'_>) + Send>;
