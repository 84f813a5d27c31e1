//! The thread that has each id now. Every event asks this two or three times.

use ringscope_model::ThreadId;
use rustc_hash::FxHashMap;

/// Ids are handed out in sequence, so this many threads that run side by side all find a place.
const RECENT_LEN: usize = 1024;

pub(super) struct Tids {
    all: FxHashMap<u32, ThreadId>,
    /// Some of `all`, each at the place that the low bits of its id give.
    recent: Box<[Option<(u32, ThreadId)>; RECENT_LEN]>,
}

impl Default for Tids {
    fn default() -> Self {
        Self { all: FxHashMap::default(), recent: Box::new([None; RECENT_LEN]) }
    }
}

impl Tids {
    #[inline(always)]
    pub fn get(&mut self, tid: u32) -> Option<ThreadId> {
        match *self.place(tid) {
            Some((recent, thread)) if recent == tid => Some(thread),
            _ => self.recall(tid),
        }
    }

    /// Returns the thread that had the id.
    #[inline]
    pub fn insert(&mut self, tid: u32, thread: ThreadId) -> Option<ThreadId> {
        match self.place(tid).replace((tid, thread)) {
            Some(recent) if recent == (tid, thread) => Some(thread),
            _ => self.all.insert(tid, thread),
        }
    }

    pub fn remove(&mut self, tid: u32) {
        *self.place(tid) = None;
        self.all.remove(&tid);
    }

    #[inline(never)]
    fn recall(&mut self, tid: u32) -> Option<ThreadId> {
        let thread = *self.all.get(&tid)?;
        *self.place(tid) = Some((tid, thread));
        Some(thread)
    }

    #[inline(always)]
    fn place(&mut self, tid: u32) -> &mut Option<(u32, ThreadId)> {
        &mut self.recent[tid as usize % RECENT_LEN]
    }
}
