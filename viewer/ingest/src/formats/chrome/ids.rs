//! The text of an event's names and ids, to the model's ids.

use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher};

use bytemuck::{Pod, Zeroable};
use ringscope_model::store::BlobId;
use ringscope_model::{LabelId, LabelKind, Model, ProcessId, SourceId, ThreadId};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::event::RawEvent;
use super::json::unescape;
use crate::import::decimal;

pub(super) struct ModelIds {
    pub source: SourceId,
    /// In the order in which they were met.
    pub threads: Vec<ThreadId>,
    thread_indices: ByText<u32>,
    /// With the details that all its events without arguments share. One map for each of regions
    /// and other events.
    labels: [ByText<(LabelId, Option<BlobId>)>; 2],
    processes: ByText<ProcessId>,
    /// The first thread with each tid, whatever its process.
    threads_by_tid: ByText<ThreadId>,
}

/// Stands for the id of an asynchronous span, a flow or a stack frame. It is a hash, since a table
/// of the ids would grow with the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct IdHash(u64);

impl IdHash {
    pub fn new(pieces: &[&[u8]]) -> Self {
        let mut hasher = DefaultHasher::new();
        pieces.hash(&mut hasher);
        Self(hasher.finish())
    }
}

/// A map whose key is two pieces of text. They are not joined, since copying is slow in wasm.
#[derive(Default)]
struct ByText<T>(FxHashMap<u64, Vec<Entry<T>>>);

struct Entry<T> {
    pieces: [Box<[u8]>; 2],
    value: T,
}

impl<T: Copy> ByText<T> {
    #[inline]
    fn get(&self, pieces: [&[u8]; 2]) -> Option<T> {
        let is_it = |it: &&Entry<T>| *it.pieces[0] == *pieces[0] && *it.pieces[1] == *pieces[1];
        Some(self.0.get(&FxBuildHasher.hash_one(pieces))?.iter().find(is_it)?.value)
    }

    #[cold]
    fn insert(&mut self, pieces: [&[u8]; 2], value: T) -> T {
        let same_hash = self.0.entry(FxBuildHasher.hash_one(pieces)).or_default();
        same_hash.reserve_exact(1);
        same_hash.push(Entry { pieces: pieces.map(Box::from), value });
        value
    }
}

impl ModelIds {
    pub fn new(source: SourceId) -> Self {
        Self {
            source,
            threads: Vec::new(),
            thread_indices: ByText::default(),
            labels: Default::default(),
            processes: ByText::default(),
            threads_by_tid: ByText::default(),
        }
    }

    /// The event's label, and the code of its details if the model keeps them.
    #[inline]
    pub fn label(
        &mut self,
        model: &mut Model,
        event: &RawEvent<'_>,
        kind: LabelKind,
    ) -> (LabelId, u64) {
        let labels = &mut self.labels[usize::from(kind == LabelKind::Region)];
        let (label, bare) = labels.get([event.category, event.name]).unwrap_or_else(|| {
            let label = model.label(kind, &unescape(event.category), &unescape(event.name));
            let bare = model.events.are_kept().then(|| model.details.add_json(label, b""));
            labels.insert([event.category, event.name], (label, bare))
        });
        let has_own = bare.is_some() && !event.args.is_empty();
        let details = if has_own { Some(model.details.add_json(label, event.args)) } else { bare };
        (label, BlobId::code(details))
    }

    pub fn process(&mut self, model: &mut Model, pid: &[u8]) -> ProcessId {
        self.processes.get([pid, b""]).unwrap_or_else(|| {
            let (number, name) = number_or_name(pid, "process");
            self.processes.insert([pid, b""], model.add_process(self.source, number, &name))
        })
    }

    /// The place of the event's thread in [`threads`](Self::threads).
    #[inline]
    pub fn thread_index(&mut self, model: &mut Model, event: &RawEvent<'_>) -> u32 {
        self.thread_indices.get([event.pid, event.tid]).unwrap_or_else(|| {
            let process = self.process(model, event.pid);
            let (tid, name) = number_or_name(event.tid, "thread");
            let thread = model.add_thread(process, tid, &name);
            self.threads.push(thread);
            if self.threads_by_tid.get([event.tid, b""]).is_none() {
                self.threads_by_tid.insert([event.tid, b""], thread);
            }
            self.thread_indices.insert([event.pid, event.tid], self.threads.len() as u32 - 1)
        })
    }

    pub fn thread(&mut self, model: &mut Model, event: &RawEvent<'_>) -> ThreadId {
        let index = self.thread_index(model, event);
        self.threads[index as usize]
    }

    /// Takes over the tasks of its source. Of those with the same ids, the newest counts.
    pub fn adopt(&mut self, model: &Model) {
        let source = self.source;
        let threads =
            model.tasks.threads().iter().filter(|(_, it)| model.tasks[it.process].source == source);
        for (id, thread) in threads.collect::<Vec<_>>().into_iter().rev() {
            let [pid, tid] =
                [model.tasks[thread.process].pid, thread.tid].map(|it| it.to_string().into_bytes());
            self.processes.insert([&pid, b""], thread.process);
            self.thread_indices.insert([&pid, &tid], self.threads.len() as u32);
            self.threads.push(id);
        }
    }

    /// An entry of `samples` has a tid and no pid.
    pub fn sampled_thread(&mut self, model: &mut Model, pid: &[u8], tid: &[u8]) -> ThreadId {
        let known = self.threads_by_tid.get([tid, b""]).filter(|_| pid.is_empty());
        known.unwrap_or_else(|| self.thread(model, &RawEvent { pid, tid, ..RawEvent::default() }))
    }
}

/// Some programs write a name where the id belongs.
fn number_or_name(id: &[u8], unnamed: &str) -> (u32, String) {
    match decimal::scaled(id, 0).and_then(|number| u32::try_from(number).ok()) {
        None if !id.is_empty() => (0, unescape(id).into_owned()),
        number => (number.unwrap_or(0), unnamed.to_owned()),
    }
}
