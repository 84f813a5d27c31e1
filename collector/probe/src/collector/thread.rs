//! Reading one thread's slot and block.

use std::string::String;
use std::sync::atomic::Ordering::*;
use std::vec::Vec;

use super::mapping::Mapping;
use super::segment::{Definition, Segment};
use super::span_buffer::SpanBufferReader;
use crate::shared::layout::{self, Block, Kind, Slot, SpanBufferKind, slot_state::*, timer::*};

/// A thread from when it is first seen until it has ended.
pub struct ThreadReader {
    slot: usize,
    generation: u32,
    /// In the process's own pid namespace.
    pub inner_tid: u32,
    pub block: BlockReader,
}

impl ThreadReader {
    /// The thread in a slot, if there is one that has not been read to its end.
    pub fn new(segment: &Segment, slot: usize) -> Option<Self> {
        let shared = segment.header().slots.get(slot)?;
        if !matches!(shared.state.load(Acquire), LIVE | ENDING | ENDED) {
            return None;
        }
        let area = Some(shared.block_area.load(Relaxed)).filter(|&area| area != 0)?;
        let mapping = Some(segment.file.map(area, size_of::<Block>())?);
        Some(Self {
            slot,
            generation: shared.generation.load(Relaxed),
            inner_tid: shared.tid.load(Relaxed),
            block: BlockReader { mapping, seen: Vec::new() },
        })
    }

    fn shared<'a>(&self, segment: &'a Segment) -> &'a Slot {
        &segment.header().slots[self.slot]
    }

    /// False if the slot went to another thread just as the collector attached.
    pub fn is_current(&self, segment: &Segment) -> bool {
        let shared = self.shared(segment);
        shared.state.load(Acquire) != PREPARING
            && shared.generation.load(Relaxed) == self.generation
    }

    /// Once this is true, nothing more is written. Read what is left, then [`release`](Self::release).
    pub fn is_gone(&self, segment: &Segment) -> bool {
        self.shared(segment).state.load(Acquire) == ENDED
    }

    /// Lets another thread have the slot.
    pub fn release(self, segment: &Segment) {
        let _ = self.shared(segment).state.compare_exchange(ENDED, FREE, Release, Relaxed);
    }

    pub fn ended_ns(&self, segment: &Segment) -> Option<u64> {
        Some(self.shared(segment).ended_ns.load(Relaxed)).filter(|&ns| ns != 0)
    }

    /// As of its first event, and later as of its end.
    pub fn name(&self, segment: &Segment) -> String {
        String::from_utf8_lossy(layout::load_text(&self.shared(segment).name, &mut [0; _]))
            .into_owned()
    }

    /// `None` until the thread has used the buffer in this session.
    pub fn buffer(&self, segment: &Segment, kind: SpanBufferKind) -> Option<SpanBufferReader> {
        let shared = self.shared(segment);
        let is_open = shared.buffer_sessions[kind as usize].load(Acquire) == segment.session;
        let area = shared.buffer_areas[kind as usize].load(Relaxed);
        (is_open && area != 0).then(|| SpanBufferReader::new(segment, area, kind))?
    }
}

/// How a counter or a timer of one block changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Growth {
    /// What was added to a counter, or a timer's new intervals.
    pub count: u64,
    pub total_ns: u64,
    /// Of all the block's intervals; zero if there are none.
    pub min_ns: u64,
    pub max_ns: u64,
}

pub struct BlockReader {
    /// `None` for the block in the header.
    mapping: Option<Mapping>,
    /// Each word as it was last read.
    seen: Vec<u64>,
}

impl BlockReader {
    /// For what threads without a slot have counted.
    pub fn common() -> Self {
        Self { mapping: None, seen: Vec::new() }
    }

    /// The change since the last call, if there is any.
    pub fn growth(&mut self, segment: &Segment, definition: &Definition) -> Option<Growth> {
        let block = self.mapping.as_ref().map_or(&segment.header().common, Mapping::block);
        let (first, end) = (definition.word, definition.word + definition.kind.words());
        self.seen.resize(self.seen.len().max(end), 0);
        let mut change = |word: usize| {
            let value = block[first + word].load(Acquire);
            value.wrapping_sub(std::mem::replace(&mut self.seen[first + word], value))
        };
        let growth = match definition.kind {
            Kind::Counter => Growth { count: change(0), ..Growth::default() },
            Kind::Timer => Growth {
                count: change(INTERVALS),
                total_ns: change(TOTAL),
                min_ns: block[first + MIN].load(Relaxed),
                max_ns: block[first + MAX].load(Relaxed),
            },
            _ => return None,
        };
        (growth.count != 0 || growth.total_ns != 0).then_some(growth)
    }

    /// Leaves out what was counted before the session.
    pub fn skip_past(&mut self, segment: &Segment, definition: &Definition) {
        let was_used = self.growth(segment, definition).is_some();
        // The program's own Trace2 needs the extremes of its whole life.
        if let Some(mapping) = &self.mapping
            && was_used
            && definition.kind == Kind::Timer
            && !segment.writes_trace2()
        {
            mapping.block()[definition.word + MIN].store(0, Relaxed);
            mapping.block()[definition.word + MAX].store(0, Relaxed);
        }
    }
}
