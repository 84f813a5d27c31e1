//! What is sent to the writer, and the queue that carries it.

use std::path::PathBuf;
use std::sync::Arc;

use ringscope_perf::now_ns;
use ringscope_protocol::batch::BatchTotals;
use ringscope_protocol::frame::EncodedFrame;
use ringscope_protocol::payload::{NoteKind, Schema, Status, Stream, Watermark};

use crate::control::{Draft, Reply};
use crate::queue;
use crate::task_table::TaskEvent;

/// Compressed bytes that may wait for the output: seconds of the heaviest load.
const QUEUE_BYTES: usize = 16 << 20;

/// One frame of the recording, or what one is made from.
pub enum Entry {
    Batch {
        frame: EncodedFrame,
        totals: BatchTotals,
        watermark_ns: u64,
        tasks: Vec<TaskEvent>,
        /// What its LOST records say, on a kernel that has no better count.
        lost: u64,
    },
    /// A source's frame. One with a key is repeated after every checkpoint.
    Source {
        frame: EncodedFrame,
        events: u64,
        key: Option<u64>,
    },
    Forget {
        stream: u32,
        key: u64,
    },
    /// Events that programs left out. Their source's frames say so too.
    Dropped(u64),
    /// The same for events that the kernel dropped on their way to a source.
    Lost(u64),
    /// For the streams of one reader.
    Watermarks(Vec<Watermark>),
    /// Notes, or the losses of one stream.
    Status(Status),
    Stream(Stream),
    /// All schemas, some with more ids than before.
    Schemas(Vec<Schema>),
}

impl Entry {
    pub fn note(kind: NoteKind, text: &str) -> Self {
        let mut note = table!(Note { kind: kind, time_ns: now_ns(), text: text.to_owned() });
        crate::scrub::text(&mut note.text);
        Self::Status(table!(Status { notes: vec![note] }))
    }

    pub fn events(&self) -> u64 {
        match self {
            Self::Batch { totals, .. } => totals.events,
            Self::Source { events, .. } => *events,
            _ => 0,
        }
    }

    /// The newest time that it speaks of, or 0.
    pub fn last_ns(&self) -> u64 {
        match self {
            Self::Batch { totals, watermark_ns, .. } => totals.last_ns.max(*watermark_ns),
            // A definition bears the time of its writing, which may be after the end.
            Self::Source { key: Some(_), .. } => 0,
            // A source may have its times from a program, which must not stretch the recording.
            Self::Source { frame, .. } => frame.header.place.last_ns.min(now_ns()),
            Self::Watermarks(marks) => marks.iter().map(|mark| mark.time_ns).max().unwrap_or(0),
            Self::Status(status) => status.notes.last().map_or(0, |note| note.time_ns),
            _ => 0,
        }
    }

    /// About the memory that it takes.
    pub fn len_bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Batch { frame, tasks, .. } => frame.stored.len() + size_of_val(&tasks[..]),
                Self::Source { frame, .. } => frame.stored.len(),
                Self::Watermarks(marks) => size_of_val(&marks[..]),
                Self::Status(status) => status.notes.iter().map(|note| note.text.len()).sum(),
                _ => 0,
            }
    }
}

/// A request to rotate or take a snapshot. A copy follows the data through every reader's queues,
/// and the writer acts when the last copy arrives.
#[derive(Clone)]
pub struct Cut(Arc<CutPurpose>);

pub enum CutPurpose {
    Part(Reply<PathBuf>),
    Draft(Reply<Draft>),
}

impl Cut {
    pub fn new(purpose: CutPurpose) -> Self {
        Self(Arc::new(purpose))
    }

    pub fn arrive(self) -> Option<CutPurpose> {
        Arc::into_inner(self.0)
    }
}

pub enum Item {
    Entry(Entry),
    Cut(Cut),
    /// Makes a snapshot of a draft.
    Keep(Draft, Reply<PathBuf>),
    End(u64),
}

pub type Outlet = queue::Receiver<Item>;

/// The way to the writer. If that has failed, what is sent is dropped.
#[derive(Clone)]
pub struct Inlet(queue::Sender<Item>);

pub fn queue() -> (Inlet, Outlet) {
    let (sender, receiver) = queue::bounded(QUEUE_BYTES);
    (Inlet(sender), receiver)
}

impl Inlet {
    /// Waits while the output is behind.
    pub fn send(&self, entry: Entry) {
        let len_bytes = entry.len_bytes();
        self.0.send(Item::Entry(entry), len_bytes);
    }

    pub fn send_now(&self, entry: Entry) {
        let len_bytes = entry.len_bytes();
        self.0.send_now(Item::Entry(entry), len_bytes);
    }

    pub fn pass_on(&self, cut: Cut) {
        self.0.send_now(Item::Cut(cut), 0);
    }

    pub fn keep(&self, draft: Draft, reply: Reply<PathBuf>) {
        self.0.send_now(Item::Keep(draft, reply), 0);
    }

    pub fn is_full(&self) -> bool {
        self.0.is_full()
    }

    pub fn end(&self, end_ns: u64) {
        self.0.send_now(Item::End(end_ns), 0);
    }
}
