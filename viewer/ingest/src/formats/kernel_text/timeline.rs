//! The lines that leave the window, applied to the model in time order.

use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{CpuId, GapReason, Model, SourceId, StrId, ThreadId};
use ringscope_protocol::perf::text_until_nul;
use rustc_hash::FxHashMap;

use super::markers::Markers;
use super::{Extra, Kind, Pending};
use crate::formats::file::{IdleThread, shifted};
use crate::kernel::{Action, Kernel, Origin, Tasks};

pub(super) struct Timeline {
    pub offset_ns: i64,
    pub now: TimeNs,
    pub reordered: u64,
    kernel: Kernel,
    markers: Markers,
    idle: IdleThread,
    is_from_perf: bool,
    known_kinds: usize,
    gap_starts: FxHashMap<CpuId, TimeNs>,
}

impl Timeline {
    pub fn new(
        model: &mut Model,
        source: SourceId,
        start: TimeNs,
        offset_ns: i64,
        is_from_perf: bool,
    ) -> Self {
        model.cover(start);
        Self {
            offset_ns,
            now: start,
            reordered: 0,
            kernel: Kernel::new(model, source, start, Tasks::new(source, false, None)),
            markers: Markers::default(),
            idle: IdleThread::new(source),
            is_from_perf,
            known_kinds: 0,
            gap_starts: FxHashMap::default(),
        }
    }

    /// Takes each kind of event that was seen so far to be recorded.
    pub fn learn_coverage(&mut self, kinds: &mut [Kind], window: &[Pending]) {
        let known = std::mem::replace(&mut self.known_kinds, kinds.len());
        if known == kinds.len() {
            return;
        }
        let all_tasks = !self.is_from_perf || switches_are_chained(window);
        for kind in &kinds[known..] {
            self.kernel.coverage.add_event(&kind.full_name, all_tasks, false);
        }
        for kind in kinds {
            kind.has_partner = self.kernel.coverage.has_partner_of(&kind.full_name);
        }
    }

    pub fn apply(&mut self, model: &mut Model, kinds: &[Kind], mut line: Pending) {
        let time = shifted(line.time_ns, self.offset_ns);
        let is_late = time < self.now;
        self.now = self.now.max(time);
        let cpu = line.cpu.and_then(|number| self.kernel.cpu(model, number));
        match (line.extra, cpu) {
            (Extra::GapBegin, Some(cpu)) => {
                self.gap_starts.insert(cpu, self.now);
                return self.kernel.begin_gap(model, self.now, Some(cpu));
            }
            (Extra::GapEnd, Some(cpu)) => {
                let range =
                    TimeRange::new(self.gap_starts.remove(&cpu).unwrap_or(self.now), self.now);
                return self.kernel.end_gap(model, range, Some(cpu), GapReason::Lost);
            }
            _ => self.reordered += u64::from(is_late),
        }
        let event = &mut line.event;
        if event.action.is_edge_of_span() && !kinds[line.kind].has_partner {
            event.action = Action::Instant;
        }
        let thread = match &event.action {
            Action::Switch { prev, .. } => {
                let name = model.strings.intern_bytes(text_until_nul(&prev.name));
                let is_origin = event.origin.kernel_tid == Some(prev.kernel_tid);
                self.thread(
                    model,
                    self.now,
                    &event.origin,
                    if is_origin { name } else { line.task_name },
                    true,
                )
            }
            _ => {
                let is_current =
                    self.is_from_perf && self.kernel.coverage.switches == Default::default();
                self.thread(model, self.now, &event.origin, line.task_name, is_current)
            }
        };
        match line.extra {
            Extra::Marker(marker) => {
                let moment = (self.now, thread.unwrap_or_else(|| self.idle.get(model)));
                self.markers.apply(model, &mut self.kernel.tasks, moment, &marker, event.details);
            }
            Extra::Sample { event, stack, weight } => {
                let thread = thread.unwrap_or_else(|| self.idle.get(model));
                model.add_sample(event, thread, self.now, stack, weight);
            }
            _ => {}
        }
        self.kernel.apply(model, self.now, cpu, event);
    }

    /// A name that is not known to be current serves only a thread that has none.
    pub fn thread(
        &mut self,
        model: &mut Model,
        time: TimeNs,
        origin: &Origin,
        name: StrId,
        is_current: bool,
    ) -> Option<ThreadId> {
        let thread = self.kernel.tasks.origin(model, origin)?;
        if name != StrId::default()
            && (is_current || model.threads[thread].name == StrId::default())
        {
            Tasks::change_name(model, time, thread, name);
        }
        Some(thread)
    }

    /// Returns how many of the programs' spans were still open.
    pub fn finish(&mut self, model: &mut Model) -> u64 {
        self.kernel.finish(model, self.now);
        self.markers.finish(model, self.now)
    }
}

/// Where whole CPUs were recorded, nearly each switch is from the task that the last one was to.
fn switches_are_chained(window: &[Pending]) -> bool {
    let mut running = FxHashMap::default();
    let (mut chained, mut broken) = (0u64, 0u64);
    for line in window {
        let Action::Switch { prev, next, .. } = &line.event.action else { continue };
        match running.insert(line.cpu, next.kernel_tid) {
            _ if prev.kernel_tid == 0 => return true,
            Some(tid) if tid == prev.kernel_tid => chained += 1,
            Some(_) => broken += 1,
            None => {}
        }
    }
    broken * 100 < chained
}
