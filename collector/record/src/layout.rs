//! What the output has to know of a recording's ordered streams before its first byte.

use std::collections::HashMap;

use ringscope_protocol::payload::Definitions;

#[derive(Default)]
pub struct Layout {
    /// The schemas, the streams that are open, and the tasks that exist.
    pub definitions: Definitions,
    /// `bpf` or `perf`, and why.
    pub scheduler_source: &'static str,
    pub scheduler_reason: String,
    pub cpu_count: usize,
    pub reader_count: usize,
    pub reader_of_stream: HashMap<u32, usize>,
    /// The schemas whose records describe tasks, mappings and the stacks of tracepoints, and are no events.
    pub side_schemas: Vec<u32>,
}

impl Layout {
    /// Stream 0 is the recorder's own.
    pub fn first_free_stream(&self) -> u32 {
        self.reader_of_stream.keys().max().map_or(1, |last| last + 1)
    }

    pub fn sees_all_tasks(&self) -> bool {
        self.definitions.schemas.iter().any(|schema| schema.all_tasks)
    }
}
