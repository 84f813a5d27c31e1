//! Applies the steps that leave the sorter: it keeps time from running backwards, and places gaps.

use std::collections::BTreeMap;

use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{CpuId, DiagnosticKind, GapReason, Model, SourceId};

use super::coverage::Switches;
use super::dispatch::KernelState;
use super::event::KernelEvent;
use super::tasks::TaskTracker;
use super::virtual_cpus::VirtualCpus;

/// One thing that happens in a stream, which is one buffer of one CPU or of all.
#[derive(Clone, Copy)]
pub(crate) enum Step {
    Event(KernelEvent),
    /// The stream's events are missing from here to its next step of another kind.
    GapBegin(GapReason),
    /// A record that counts what its buffer dropped.
    Lost(u64),
    LostInHardware(u64),
    /// Its CPU went offline, or its recording ended.
    Close,
    Nothing,
}

/// For a format that has one stream for each CPU.
#[inline]
pub(crate) fn stream_of_cpu(number: Option<u32>) -> usize {
    number.map_or(0, |number| number as usize + 1)
}

pub(crate) struct Driver {
    pub kernel: KernelState,
    /// Events that came after newer ones, and were moved up to those.
    pub reordered: u64,
    start: TimeNs,
    /// The newest event so far.
    now: TimeNs,
    /// By stream.
    open_gaps: BTreeMap<usize, OpenGap>,
    virtual_cpus: VirtualCpus,
}

struct OpenGap {
    start: TimeNs,
    cpu: Option<CpuId>,
    reason: GapReason,
}

impl Driver {
    pub fn new(model: &mut Model, source: SourceId, start: TimeNs, tasks: TaskTracker) -> Self {
        Self {
            kernel: KernelState::new(model, source, start, tasks),
            reordered: 0,
            start,
            now: TimeNs::MIN,
            open_gaps: BTreeMap::new(),
            virtual_cpus: VirtualCpus::default(),
        }
    }

    /// The time of the newest event, or the start.
    pub fn now(&self) -> TimeNs {
        self.now.max(self.start)
    }

    #[inline]
    pub fn apply(
        &mut self,
        model: &mut Model,
        (stream, cpu): (usize, Option<CpuId>),
        time: TimeNs,
        step: &Step,
    ) {
        if !self.open_gaps.is_empty() && !matches!(step, Step::GapBegin(_)) {
            self.end_gap(model, stream, time);
        }
        match step {
            Step::Event(event) => {
                if self.now == TimeNs::MIN {
                    model.cover(time);
                }
                self.reordered += u64::from(time < self.now);
                self.now = self.now.max(time);
                let cpu = cpu.or_else(|| self.virtual_cpu(model, event));
                self.kernel.apply(model, self.now, cpu, event);
            }
            Step::GapBegin(reason) => {
                self.open_gaps.entry(stream).or_insert_with(|| {
                    self.kernel.begin_gap(model, time, cpu);
                    OpenGap { start: time, cpu, reason: *reason }
                });
            }
            Step::Close => cpu.into_iter().for_each(|cpu| self.kernel.stop_cpu(model, time, cpu)),
            Step::Lost(_) | Step::LostInHardware(_) | Step::Nothing => {}
        }
    }

    /// The buffer of this CPU may have wrapped, so nothing is known of it before its first event.
    pub fn begin_overwritten(&mut self, model: &mut Model, number: u32) {
        let place = (stream_of_cpu(Some(number)), self.kernel.cpu(model, number));
        self.apply(model, place, self.start, &Step::GapBegin(GapReason::Overwritten));
    }

    #[cold]
    fn end_gap(&mut self, model: &mut Model, stream: usize, time: TimeNs) {
        if let Some(OpenGap { start, cpu, reason }) = self.open_gaps.remove(&stream) {
            self.kernel.end_gap(model, TimeRange::new(start, time), cpu, reason);
        }
    }

    #[cold]
    fn virtual_cpu(&mut self, model: &mut Model, event: &KernelEvent) -> Option<CpuId> {
        let needs_cpus = self.kernel.coverage.switches() == Switches::Records;
        self.kernel.cpu(model, needs_cpus.then(|| self.virtual_cpus.number_for(event))??)
    }

    /// Closes every open gap and row at `end`.
    pub fn finish(&mut self, model: &mut Model, end: TimeNs) {
        while let Some(&stream) = self.open_gaps.keys().next() {
            self.end_gap(model, stream, end);
        }
        self.kernel.finish(model, end);
        if self.virtual_cpus.were_used() {
            let message = "context switches do not say on which CPU they were, so the CPU numbers are made up; \
                           record with --sample-cpu";
            model.diagnostics.add(DiagnosticKind::Limited, 1, None, message);
        }
    }
}
