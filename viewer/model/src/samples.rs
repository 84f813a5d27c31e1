//! Sampled stacks: one track for each thread and sampled event.

use ringscope_protocol::profile::WAITED_FOR_PREFIX;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::store::Row;
use crate::{Arena, SampledEventId, StackId, StrId, Strings, ThreadId, TrackId};

/// What the weight of a sample is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Measure {
    /// Nanoseconds on a CPU.
    CpuTime,
    /// Occurrences of the event. `interval_ns` is the CPU time between samples, where that is even.
    Occurrences { interval_ns: Option<u64> },
    /// Samples: one row stands for many, as a line of folded stacks does.
    Samples,
    /// Nothing. The thread is about to leave its CPU, and its states say for how long.
    OffCpu,
    /// Nanoseconds that the stack spent off a CPU, as `perf record --off-cpu` sums them.
    OffCpuTime,
    /// Any other quantity that a profile has summed for the stack, such as bytes.
    Amount,
}

impl Measure {
    pub fn is_off_cpu(self) -> bool {
        matches!(self, Self::OffCpu | Self::OffCpuTime)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SampledEvent {
    pub name: StrId,
    pub measure: Measure,
}

#[derive(Default)]
pub struct Samples {
    events: Arena<SampledEventId, SampledEvent>,
    event_ids: FxHashMap<(StrId, Measure), SampledEventId>,
    tracks: Vec<(SampledEventId, ThreadId, TrackId)>,
    track_ids: FxHashMap<(SampledEventId, ThreadId), TrackId>,
}

impl Samples {
    /// The one event with this name and measure.
    pub fn event(&mut self, name: StrId, measure: Measure) -> SampledEventId {
        let add = || self.events.push(SampledEvent { name, measure });
        *self.event_ids.entry((name, measure)).or_insert_with(add)
    }

    /// The track of a thread's samples of one event. `add` makes it from its name, if need be.
    #[inline]
    pub(crate) fn track(
        &mut self,
        event: SampledEventId,
        thread: ThreadId,
        add: impl FnOnce(StrId) -> TrackId,
    ) -> TrackId {
        *self.track_ids.entry((event, thread)).or_insert_with(|| {
            let track = add(self.events[event].name);
            self.tracks.push((event, thread, track));
            track
        })
    }

    /// For the samples of threads that the target waited for, the same event in the target.
    /// Any other event is its own.
    pub fn target_event(&self, strings: &Strings, event: SampledEventId) -> SampledEventId {
        let events = &self.events;
        let name = strings[events[event].name].strip_prefix(WAITED_FOR_PREFIX);
        let own = name.and_then(|name| events.iter().find(|(_, it)| strings[it.name] == *name));
        own.map_or(event, |(own, _)| own)
    }

    pub fn events(&self) -> &Arena<SampledEventId, SampledEvent> {
        &self.events
    }

    /// In the order in which they were made.
    pub fn tracks(&self) -> &[(SampledEventId, ThreadId, TrackId)] {
        &self.tracks
    }

    pub fn is_empty(&self) -> bool {
        self.tracks.is_empty()
    }
}

impl Row {
    /// The stack of a sample.
    pub fn stack(&self) -> StackId {
        StackId(self.value as u32)
    }
}
