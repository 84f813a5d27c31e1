//! Sampled stacks: one track for each thread and sampled event.

use ringscope_protocol::profile::WAITED_FOR_PREFIX;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Arena, Model, Owner, SampledEventId, StackId, StrId, ThreadId, TrackId, TrackKind};
use crate::store::Row;
use crate::time::TimeNs;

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

impl Model {
    /// The one event with this name and measure.
    pub fn sampled_event(&mut self, name: &str, measure: Measure) -> SampledEventId {
        let name = self.strings.intern(name);
        let samples = &mut self.samples;
        let add = || samples.events.push(SampledEvent { name, measure });
        *samples.event_ids.entry((name, measure)).or_insert_with(add)
    }

    /// For the samples of threads that the target waited for, the same event in the target.
    /// Any other event is its own.
    pub fn target_event(&self, event: SampledEventId) -> SampledEventId {
        let events = &self.samples.events;
        let name = self.strings[events[event].name].strip_prefix(WAITED_FOR_PREFIX);
        let own =
            name.and_then(|name| events.iter().find(|(_, it)| self.strings[it.name] == *name));
        own.map_or(event, |(own, _)| own)
    }

    /// Appends a sample. One that is older than the last of its thread and event is moved up to it.
    /// Counting and logging it as an event is left to the caller.
    pub fn add_sample(
        &mut self,
        event: SampledEventId,
        thread: ThreadId,
        time: TimeNs,
        stack: StackId,
        weight: u64,
    ) {
        let known = self.samples.track_ids.get(&(event, thread)).copied();
        let track = known.unwrap_or_else(|| {
            let name = self.strings[self.samples.events[event].name].to_owned();
            let track = self.add_track(TrackKind::Samples, Owner::Thread(thread), &name);
            self.samples.track_ids.insert((event, thread), track);
            self.samples.tracks.push((event, thread, track));
            track
        });
        self.tracks[track].lane_mut().push(Row::instant(time, stack.0.into(), weight));
        self.cover(time);
    }
}

impl Row {
    /// The stack of a sample.
    pub fn stack(&self) -> StackId {
        StackId(self.value as u32)
    }
}
