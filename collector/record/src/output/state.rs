//! All that a reader must be told before it can start in the middle of a recording.

use std::collections::BTreeMap;

use ringscope_protocol::frame::EncodedFrame;
use ringscope_protocol::payload::{
    Checkpoint, Definitions, Note, NoteKind, Schema, Stream, StreamKind,
};

use crate::entry::Entry;
use crate::task_table::TaskTable;

/// Messages say what a recording lacks, so each part repeats them, up to this many.
const MAX_MESSAGES: usize = 64;

pub struct State {
    schemas: Vec<Schema>,
    /// By id. An ordered stream's `opened_ns` follows its watermark.
    streams: BTreeMap<u32, Stream>,
    tasks: TaskTable,
    /// By stream and key.
    source_definitions: BTreeMap<(u32, u64), EncodedFrame>,
    messages: Vec<Note>,
    disabled: bool,
    settled_ns: u64,
}

impl State {
    pub fn new(definitions: Definitions, start_ns: u64, disabled: bool) -> Self {
        Self {
            schemas: definitions.schemas,
            streams: definitions.streams.into_iter().map(|stream| (stream.id, stream)).collect(),
            tasks: TaskTable::new(definitions.tasks),
            source_definitions: BTreeMap::new(),
            messages: Vec::new(),
            disabled,
            settled_ns: start_ns,
        }
    }

    pub fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Batch { frame, watermark_ns, tasks, .. } => {
                self.tasks.add(tasks);
                self.advance([(frame.header.place.stream, watermark_ns)]);
            }
            Entry::Watermarks(marks) => self.advance(marks.iter().map(|m| (m.stream, m.time_ns))),
            Entry::Source { frame, key: Some(key), .. } => {
                self.source_definitions.insert((frame.header.place.stream, key), frame);
            }
            Entry::Source { key: None, .. } | Entry::Dropped(_) | Entry::Lost(_) => {}
            Entry::Forget { stream, key } => drop(self.source_definitions.remove(&(stream, key))),
            Entry::Status(status) => {
                for note in status.notes {
                    match note.kind {
                        NoteKind::Enabled => self.disabled = false,
                        NoteKind::Disabled => self.disabled = true,
                        NoteKind::Message if self.messages.len() < MAX_MESSAGES => {
                            self.messages.push(note)
                        }
                        _ => {}
                    }
                }
            }
            Entry::Stream(stream) => drop(self.streams.insert(stream.id, stream)),
            Entry::Schemas(schemas) => self.schemas = schemas,
        }
    }

    fn advance(&mut self, watermarks: impl IntoIterator<Item = (u32, u64)>) {
        for (stream, time_ns) in watermarks {
            self.streams.entry(stream).and_modify(|s| s.opened_ns = s.opened_ns.max(time_ns));
        }
        let ordered = self.streams.values().filter(|stream| stream.kind != StreamKind::Unordered);
        self.settled_ns = ordered.map(|stream| stream.opened_ns).min().unwrap_or(self.settled_ns);
        self.tasks.settle(self.settled_ns);
    }

    /// No ring has an older record still to deliver.
    pub fn settled_ns(&self) -> u64 {
        self.settled_ns
    }

    /// The checkpoint at `time_ns` for the file that holds the streams for which `is_held` is true.
    pub fn checkpoint(&self, time_ns: u64, is_held: impl Fn(u32) -> bool) -> Checkpoint {
        let mut streams: Vec<_> =
            self.streams.values().filter(|s| is_held(s.id)).cloned().collect();
        for stream in &mut streams {
            stream.opened_ns = stream.opened_ns.max(time_ns);
        }
        let definitions = table!(Definitions {
            schemas: self.schemas.clone(),
            streams: streams,
            tasks: self.tasks.list(),
            clocks: vec![crate::host::clock_pair()],
        });
        table!(Checkpoint { definitions: Box::new(definitions), disabled: self.disabled })
    }

    pub fn source_definitions(&self) -> impl Iterator<Item = &EncodedFrame> {
        self.source_definitions.values()
    }

    pub fn messages(&self) -> &[Note] {
        &self.messages
    }
}
