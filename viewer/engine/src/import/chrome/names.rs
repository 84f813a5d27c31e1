//! The text of an event's names and ids, to the model's ids.

use rustc_hash::FxHashMap;

use super::event::RawEvent;
use super::json::unescape;
use crate::import::decimal;
use crate::model::{LabelId, LabelKind, Model, ProcessId, SourceId, ThreadId};
use crate::store::BlobId;

#[derive(Default)]
pub(super) struct Names {
    pub source: SourceId,
    /// With the details that all its events without arguments share.
    labels: ByText<(LabelId, Option<BlobId>)>,
    processes: ByText<ProcessId>,
    /// With their place in the order in which they were met.
    threads: ByText<(ThreadId, usize)>,
    thread_count: usize,
    keys: ByText<Key>,
}

/// Joins the events of one asynchronous span, or of one flow.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Key(u32);

/// A map whose key is several pieces of text.
#[derive(Default)]
struct ByText<T> {
    map: FxHashMap<Box<[u8]>, T>,
    joined: Vec<u8>,
}

impl<T: Copy> ByText<T> {
    #[inline]
    fn get_or(&mut self, pieces: &[&[u8]], make: impl FnOnce() -> T) -> T {
        self.joined.clear();
        for piece in pieces {
            self.joined.extend_from_slice(piece);
            self.joined.push(0);
        }
        if let Some(&value) = self.map.get(&self.joined[..]) {
            return value;
        }
        *self.map.entry(self.joined[..].into()).or_insert_with(make)
    }
}

impl Names {
    /// The event's label, and its details if the model keeps them.
    #[inline]
    pub fn label(
        &mut self,
        model: &mut Model,
        event: &RawEvent<'_>,
        kind: LabelKind,
    ) -> (LabelId, Option<BlobId>) {
        let (label, bare) =
            self.labels.get_or(&[&[kind as u8], event.category, event.name], || {
                let label = model.label(kind, &unescape(event.category), &unescape(event.name));
                (label, model.keeps_events.then(|| model.add_json_details(label, b"")))
            });
        let has_own = bare.is_some() && !event.args.is_empty();
        (label, if has_own { Some(model.add_json_details(label, event.args)) } else { bare })
    }

    pub fn process(&mut self, model: &mut Model, pid: &[u8]) -> ProcessId {
        self.processes.get_or(&[pid], || {
            let (pid, name) = number_or_name(pid, "process");
            model.add_process(self.source, pid, &name)
        })
    }

    /// The thread, and how many were met before it.
    #[inline]
    pub fn thread(&mut self, model: &mut Model, event: &RawEvent<'_>) -> (ThreadId, usize) {
        let mut threads = std::mem::take(&mut self.threads);
        let found = threads.get_or(&[event.pid, event.tid], || {
            let process = self.process(model, event.pid);
            let (tid, name) = number_or_name(event.tid, "thread");
            self.thread_count += 1;
            (model.add_thread(process, tid, &name), self.thread_count - 1)
        });
        self.threads = threads;
        found
    }

    pub fn key(&mut self, pieces: &[&[u8]]) -> Key {
        let next = Key(self.keys.map.len() as u32);
        self.keys.get_or(pieces, || next)
    }
}

/// Some programs write a name where the id belongs.
fn number_or_name(id: &[u8], unnamed: &str) -> (u32, String) {
    match decimal::scaled(id, 0).and_then(|number| u32::try_from(number).ok()) {
        None if !id.is_empty() => (0, unescape(id).into_owned()),
        number => (number.unwrap_or(0), unnamed.to_owned()),
    }
}
