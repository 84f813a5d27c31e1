//! The model's ids and times, by those of an excerpt.

use ringscope_model::time::{TimeNs, TimeRange, clamp_time};
use ringscope_model::{CpuId, FrameId, LabelId, ProcessId, SourceId, StackId, ThreadId, TrackId};
use ringscope_protocol::excerpt::SavedRange;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct ExcerptIds {
    /// Of the frame that is being read.
    pub origin: TimeNs,
    pub sources: IdMap<SourceId>,
    pub cpus: IdMap<CpuId>,
    pub processes: IdMap<ProcessId>,
    pub threads: IdMap<ThreadId>,
    pub labels: IdMap<LabelId>,
    pub frames: IdMap<FrameId>,
    pub stacks: IdMap<StackId>,
    pub tracks: IdMap<TrackId>,
}

#[derive(Default)]
pub struct IdMap<I>(FxHashMap<u32, I>);

impl<I: Copy> IdMap<I> {
    pub fn insert(&mut self, saved: u32, id: I) {
        self.0.insert(saved, id);
    }

    pub fn get(&self, saved: u32) -> Option<I> {
        self.0.get(&saved).copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl ExcerptIds {
    pub fn stack(&self, saved: u32) -> Option<StackId> {
        if saved == 0 { Some(StackId::EMPTY) } else { self.stacks.get(saved) }
    }

    pub fn time(&self, from_origin_ns: i64) -> TimeNs {
        clamp_time(self.origin.saturating_add(from_origin_ns))
    }

    pub fn range(&self, range: &SavedRange) -> TimeRange {
        TimeRange::new(self.time(range.start_ns), self.time(range.end_ns))
    }
}
