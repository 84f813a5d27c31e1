//! The one model that every format becomes. Readers append to it; analyses and views only read.
//!
//! It can be read at any moment while it loads. Ids never change, and nothing is removed.

mod arena;
mod details;
mod diagnostics;
pub mod escape;
mod events;
mod facts;
mod flows;
pub mod format;
pub mod limits;
mod names;
pub mod naming;
mod nesting;
mod number;
mod samples;
mod scheduling;
mod source;
mod stacks;
pub mod store;
mod tasks;
mod text_details;
pub mod time;
mod totals;
mod tracepoint_hits;
mod track;
mod wait_evidence;
mod waits;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub use arena::{
    Arena, CpuId, FormatId, FrameId, FunctionId, Id, LabelId, LogId, ProcessId, SampledEventId,
    SourceId, StackId, StrId, ThreadId, TrackId,
};
pub use details::{CALLER_FIELD, CALLER_FILE_FIELD, CONTINUED_FIELD, Details, FieldValue};
pub use diagnostics::{Diagnostic, DiagnosticKind, Diagnostics};
pub use events::{Event, EventCursor, Events};
pub use flows::Flow;
pub use names::{Label, LabelKind, Labels, Strings};
pub use nesting::NestedSpan;
pub use number::Number;
use ringscope_protocol::tracepoint::TracepointFormat;
pub use samples::{Measure, SampledEvent, Samples};
pub use scheduling::{CpuRun, Left, Priority, ThreadState, WaitReason, Waker};
use serde::{Deserialize, Serialize};
pub use source::{CpuPlace, EventSettings, Host, RecordingCost, Source};
pub use stacks::{CodeKind, Frame, FrameName, Function, Stacks};
pub use tasks::{Cpu, Process, Thread};
pub use totals::{CounterShare, CounterTotal, TimerTotal};
pub use tracepoint_hits::{EVENTS_TRACK, TracepointHit};
pub use track::{Owner, TREE_TRACK, Track, TrackKind, Unit};
pub use wait_evidence::WaitEvidence;
pub use waits::{Resource, ResourceKind, SocketRole, Wait, WaitDetails, WaitEnding, Waits};

use crate::limits::MAX_TRACKS;
use crate::store::{BlobId, Blobs, Lane, Store};
use crate::time::{TimeNs, TimeRange, clamp_time};

pub struct Model {
    pub sources: Arena<SourceId, Source>,
    pub processes: Arena<ProcessId, Process>,
    pub threads: Arena<ThreadId, Thread>,
    pub cpus: Arena<CpuId, Cpu>,
    pub tracks: Arena<TrackId, Track>,
    /// See [`Event`].
    pub logs: Arena<LogId, Lane>,
    /// Whether readers fill `logs`. Only the event table and `stream` need them.
    pub keeps_events: bool,
    pub strings: Strings,
    pub labels: Labels,
    pub stacks: Stacks,
    pub samples: Samples,
    pub waits: Waits,
    pub gaps: Vec<Gap>,
    pub flows: Vec<Flow>,
    pub counters: Vec<CounterTotal>,
    pub timers: Vec<TimerTotal>,
    pub diagnostics: Diagnostics,
    /// The wall clock less the timeline's clock, once some source knows both.
    pub wall_offset_ns: Option<i64>,
    pub formats: Arena<FormatId, TracepointFormat>,
    /// What a query that works in slices keeps from one to the next.
    pub query_state: RefCell<Option<Box<dyn Any>>>,
    wait_evidence: wait_evidence::WaitEvidenceLanes,
    /// Where the first file began before the user moved it. Files without a clock start there.
    pub unshifted_start: Option<TimeNs>,
    range: Option<TimeRange>,
    nested_lanes: Rc<Cell<usize>>,
    store: Store,
    blobs: Blobs,
    scratch: Vec<u8>,
}

/// A stretch whose events are not all there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    pub source: SourceId,
    /// `None` for all CPUs.
    pub cpu: Option<CpuId>,
    pub range: TimeRange,
    pub reason: GapReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GapReason {
    /// A ring was full.
    Lost,
    Overwritten,
    /// Recording was switched off.
    Disabled,
    /// That part of the file is damaged or not there.
    Missing,
}

impl Default for Model {
    fn default() -> Self {
        Self::new(Store::default())
    }
}

impl Model {
    pub fn new(store: Store) -> Self {
        Self {
            sources: Arena::default(),
            processes: Arena::default(),
            threads: Arena::default(),
            cpus: Arena::default(),
            tracks: Arena::default(),
            logs: Arena::default(),
            keeps_events: true,
            strings: Strings::default(),
            labels: Labels::default(),
            stacks: Stacks::default(),
            samples: Samples::default(),
            waits: Waits::default(),
            gaps: Vec::new(),
            flows: Vec::new(),
            counters: Vec::new(),
            timers: Vec::new(),
            diagnostics: Diagnostics::default(),
            wall_offset_ns: None,
            formats: Arena::default(),
            query_state: RefCell::default(),
            wait_evidence: wait_evidence::WaitEvidenceLanes::default(),
            unshifted_start: None,
            range: None,
            nested_lanes: Rc::default(),
            blobs: Blobs::new(store.clone()),
            store,
            scratch: Vec::new(),
        }
    }

    /// From the start of the earliest source to the newest time that was read.
    pub fn range(&self) -> TimeRange {
        self.range.unwrap_or_default()
    }

    /// Widens [`range`](Self::range) to reach `time`.
    pub fn cover(&mut self, time: TimeNs) {
        let time = clamp_time(time);
        let range = self.range.get_or_insert(TimeRange::new(time, time));
        *range = TimeRange::new(range.start.min(time), range.end.max(time));
        self.store.set_now(range.end);
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Events decoded so far.
    pub fn event_count(&self) -> u64 {
        let counts = self.sources.values().flat_map(|source| source.events.values());
        counts.fold(0, |sum, &count| sum.saturating_add(count))
    }

    pub fn add_track(&mut self, kind: TrackKind, owner: Owner, name: &str) -> TrackId {
        let name = self.strings.intern(name);
        self.tracks.push(Track::new(
            kind,
            owner,
            name,
            self.store.clone(),
            self.nested_lanes.clone(),
        ))
    }

    /// Loading is about to end with an error. A reader that makes much of few bytes stops at once.
    #[inline]
    pub fn is_overfull(&self) -> bool {
        self.tracks.len().max(self.threads.len()).max(self.logs.len()) > MAX_TRACKS
    }

    /// As [`Track::enter`], with a diagnostic for a span that is too deep.
    #[inline]
    pub fn enter_span(
        &mut self,
        track: TrackId,
        time: TimeNs,
        label: LabelId,
        details: Option<BlobId>,
    ) {
        if !self.tracks[track].enter(time, label, details) {
            let message = "spans are nested too deeply to be shown";
            self.diagnostics.add(DiagnosticKind::TooDeep, 1, None, message);
        }
    }

    pub fn add_process(&mut self, source: SourceId, pid: u32, name: &str) -> ProcessId {
        let name = self.strings.intern(name);
        self.processes.push(Process { source, pid, name, ..Process::default() })
    }

    pub fn add_thread(&mut self, process: ProcessId, tid: u32, name: &str) -> ThreadId {
        let name = self.strings.intern(name);
        self.threads.push(Thread { process, tid, name, ..Thread::default() })
    }

    pub fn label(&mut self, kind: LabelKind, category: &str, name: &str) -> LabelId {
        let (category, name) = (self.strings.intern(category), self.strings.intern(name));
        self.labels.intern(Label { kind, category, name })
    }

    /// The name alone.
    pub fn label_name(&self, label: LabelId) -> &str {
        &self.strings[self.labels[label].name]
    }

    /// `category:name`, or the name where there is no category.
    pub fn full_label_name(&self, label: LabelId) -> String {
        match &self.strings[self.labels[label].category] {
            "" => self.label_name(label).to_owned(),
            category => format!("{category}:{}", self.label_name(label)),
        }
    }

    pub fn thread_name(&self, thread: ThreadId) -> &str {
        &self.strings[self.threads[thread].name]
    }

    pub fn process_of(&self, thread: ThreadId) -> &Process {
        &self.processes[self.threads[thread].process]
    }

    /// The lane of a thread's states. Time that it does not cover is unknown.
    #[inline(always)]
    pub fn states(&self, thread: ThreadId) -> Option<&Lane> {
        self.threads[thread].states.map(|track| self.tracks[track].lane())
    }
}
