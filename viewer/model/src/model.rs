//! The stores of one trace, and the few operations that join two of them.

use crate::limits::{MAX_STACK_DEPTH, MAX_TRACKS};
use crate::store::{BlobId, Lane, Row, Store};
use crate::time::{TimeNs, TimeRange};
use crate::{
    AnalysisCache, Arena, Cpu, CpuId, DetailStore, DiagnosticKind, Diagnostics, EventLogs, Flow,
    FrameId, FrameName, FunctionId, Gap, Label, LabelId, LabelKind, Labels, Measure, Owner,
    Process, ProcessId, ProgramTotals, SampledEventId, Samples, Source, SourceId, StackId, Stacks,
    Strings, Tasks, Thread, ThreadId, Throttlings, TimelineClock, TrackId, TrackKind, Tracks,
    WaitEvidenceLanes, Waits,
};

/// No store knows another, so each can be borrowed by itself.
pub struct Model {
    pub sources: Arena<SourceId, Source>,
    pub clock: TimelineClock,
    pub tasks: Tasks,
    pub cpus: Arena<CpuId, Cpu>,
    pub strings: Strings,
    pub labels: Labels,
    pub tracks: Tracks,
    pub events: EventLogs,
    pub details: DetailStore,
    pub stacks: Stacks,
    pub samples: Samples,
    pub waits: Waits,
    pub wait_evidence: WaitEvidenceLanes,
    pub throttlings: Throttlings,
    pub flows: Vec<Flow>,
    pub totals: ProgramTotals,
    pub gaps: Vec<Gap>,
    pub diagnostics: Diagnostics,
    pub cache: AnalysisCache,
    store: Store,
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
            clock: TimelineClock::default(),
            tasks: Tasks::default(),
            cpus: Arena::default(),
            strings: Strings::default(),
            labels: Labels::default(),
            tracks: Tracks::new(store.clone()),
            events: EventLogs::new(store.clone()),
            details: DetailStore::new(store.clone()),
            stacks: Stacks::default(),
            samples: Samples::default(),
            waits: Waits::default(),
            wait_evidence: WaitEvidenceLanes::new(store.clone()),
            throttlings: Throttlings::default(),
            flows: Vec::new(),
            totals: ProgramTotals::default(),
            gaps: Vec::new(),
            diagnostics: Diagnostics::default(),
            cache: AnalysisCache::default(),
            store,
        }
    }

    /// From the start of the earliest source to the newest time that was read.
    #[inline]
    pub fn range(&self) -> TimeRange {
        self.clock.range()
    }

    /// Widens [`range`](Self::range) to reach `time`.
    #[inline]
    pub fn cover(&mut self, time: TimeNs) {
        self.clock.cover(time);
        self.store.set_now(self.range().end);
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
        self.tracks.add(kind, owner, name)
    }

    /// Loading is about to end with an error. A reader that makes much of few bytes stops at once.
    #[inline]
    pub fn is_overfull(&self) -> bool {
        self.tracks.len().max(self.tasks.threads().len()).max(self.events.logs().len()) > MAX_TRACKS
    }

    pub fn source_of(&self, owner: Owner) -> SourceId {
        match owner {
            Owner::Machine(source) => source,
            Owner::Cpu(cpu) => self.cpus[cpu].source,
            Owner::Process(process) => self.tasks[process].source,
            Owner::Thread(thread) => self.tasks.process_of(thread).source,
        }
    }

    /// While a source is silent, what was under way in it stops at its last event, instead of
    /// growing with the other sources.
    pub fn set_silent(&mut self, source: SourceId, is_silent: bool) {
        let tracks = self.tracks.iter().filter(|(_, track)| self.source_of(track.owner) == source);
        let tracks: Vec<TrackId> = tracks.map(|(id, _)| id).collect();
        let lanes = tracks.iter().flat_map(|&id| self.tracks[id].lanes());
        let last = lanes.map(|lane| lane.open_row().map_or(lane.end(), |row| row.start)).max();
        for id in tracks {
            let lanes = self.tracks[id].lanes_mut().iter_mut();
            lanes.for_each(|lane| lane.limit_open_row(last.filter(|_| is_silent)));
        }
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
        self.tasks.add_process(Process { source, pid, name, ..Process::default() })
    }

    pub fn add_thread(&mut self, process: ProcessId, tid: u32, name: &str) -> ThreadId {
        let name = self.strings.intern(name);
        self.tasks.add_thread(Thread { process, tid, name, ..Thread::default() })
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
        &self.strings[self.tasks[thread].name]
    }

    /// The lane of a thread's states. Time that it does not cover is unknown.
    #[inline(always)]
    pub fn states(&self, thread: ThreadId) -> Option<&Lane> {
        self.tasks[thread].states.map(|track| self.tracks[track].lane())
    }

    /// The one event with this name and measure.
    pub fn sampled_event(&mut self, name: &str, measure: Measure) -> SampledEventId {
        self.samples.event(self.strings.intern(name), measure)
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
        let add = |name| self.tracks.add(TrackKind::Samples, Owner::Thread(thread), name);
        let track = self.samples.track(event, thread, add);
        self.tracks[track].lane_mut().push(Row::instant(time, stack.0.into(), weight));
        self.cover(time);
    }

    /// The one frame with this name.
    pub fn frame(&mut self, name: &FrameName<'_>) -> FrameId {
        self.stacks.frame(&mut self.strings, name)
    }

    /// As [`Stacks::cut_short`].
    pub fn cut_short_stack(&mut self) -> StackId {
        self.stacks.cut_short(&mut self.strings)
    }

    /// Adds the diagnostic for stacks that are deeper than the limit, if there are any.
    pub fn note_deep_stacks(&mut self) {
        if let count @ 1.. = self.stacks.frames_left_out() {
            let message = format!("calls over {MAX_STACK_DEPTH} deep in a stack are left out");
            self.diagnostics.add(DiagnosticKind::TooDeep, count, None, &message);
        }
    }

    pub fn function_name(&self, function: FunctionId) -> &str {
        &self.strings[self.stacks.functions()[function].name]
    }

    pub fn function_module(&self, function: FunctionId) -> &str {
        &self.strings[self.stacks.functions()[function].module]
    }
}
