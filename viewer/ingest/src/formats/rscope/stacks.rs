//! Samples that the recorder unwound and named, to the model's stacks and sample tracks.

use ringscope_model::time::TimeNs;
use ringscope_model::{
    DiagnosticKind, FieldValue, LabelId, LabelKind, LogId, Measure, Model, SampledEventId, StackId,
};
use ringscope_protocol::frame::{Frame, FrameError, FrameKind};
use ringscope_protocol::profile::{
    self as wire, FIRST_STACK, STACK_TWIN_PREFIX, SampleMeasure, StackRoot, StackSample,
    StackSamples, StackTable, WAITED_FOR_PREFIX,
};
use ringscope_protocol::waits::Waits;

use super::stack_table::StackIds;
use super::waits::WaitsReader;
use super::{FrameContext, FrameReader, note_broken};
use crate::kernel::profile_name;

/// Any program has a few moments without unwind information, such as in `exec`. They are worth a
/// diagnostic once they are this many, and one in this many.
const NOTABLE_SAMPLES: u64 = 10;
const NOTABLE_SHARE_DIVISOR: u64 = 100;

#[derive(Default)]
pub(super) struct StacksReader {
    tables: StackIds,
    waits: WaitsReader,
    log: Option<LogId>,
    next_sample: u64,
    /// Samples by the root of their stack.
    roots: [u64; FIRST_STACK as usize],
    stack_bytes: u32,
}

struct StackEvent {
    id: SampledEventId,
    /// `None` if its samples are only the stacks of a tracepoint.
    label: Option<LabelId>,
    count: u64,
}

impl FrameReader for StacksReader {
    fn reads(&self, kind: FrameKind) -> bool {
        [FrameKind::STACK_TABLE, FrameKind::STACK_SAMPLES, FrameKind::WAITS].contains(&kind)
    }

    fn read(
        &mut self,
        frame: &Frame<'_>,
        context: &mut FrameContext<'_>,
    ) -> Result<(), FrameError> {
        if frame.header.kind == FrameKind::STACK_TABLE {
            let table: StackTable = context.decode(frame)?;
            self.tables.enter_epoch(table.epoch);
            self.tables.define(context.model, table);
        } else if frame.header.kind == FrameKind::WAITS {
            let waits: Waits = context.decode(frame)?;
            self.tables.enter_epoch(waits.epoch);
            self.waits.read(&waits, &self.tables, context);
        } else {
            let samples: StackSamples = context.decode(frame)?;
            self.tables.enter_epoch(samples.epoch);
            self.read_samples(&samples, context);
        }
        Ok(())
    }

    fn finish(&mut self, _end: TimeNs, context: &mut FrameContext<'_>) {
        let all: u64 = self.roots.iter().sum();
        for (&count, root) in self.roots.iter().zip(0..).skip(1) {
            let root = StackRoot(root);
            let notable = match root {
                StackRoot::CopyTooSmall => 1,
                _ => NOTABLE_SAMPLES.max(all / NOTABLE_SHARE_DIVISOR),
            };
            if count >= notable {
                let percent = 100.0 * count as f64 / all as f64;
                let message =
                    format!("{percent:.1}% of the {}", wire::advice(root, self.stack_bytes));
                context.model.diagnostics.add(
                    DiagnosticKind::StacksCutShort,
                    count,
                    None,
                    &message,
                );
            }
        }
    }
}

impl StacksReader {
    fn read_samples(&mut self, frame: &StackSamples, context: &mut FrameContext<'_>) {
        let mut events: Vec<StackEvent> =
            frame.events.iter().map(|event| StackEvent::new(context.model, event)).collect();
        self.stack_bytes = frame.events.iter().map(|event| event.stack_bytes).max().unwrap_or(0);
        let mut stackless = 0;
        for (sample, index) in frame.samples().zip(frame.first_sample..u64::MAX) {
            if context.model.is_overfull() {
                break;
            }
            let Some(event) = events.get_mut(sample.event_index as usize) else { continue };
            if index < self.next_sample {
                continue;
            }
            self.next_sample = index + 1;
            event.count += 1;
            let stack = self.tables.stack(context.model, sample.stack);
            match stack {
                Some((_, root)) => self.roots[usize::from(root)] += 1,
                None => stackless += 1,
            }
            let stack = stack.map_or_else(|| context.model.cut_short_stack(), |(stack, _)| stack);
            self.add_sample(&sample, event, stack, context);
        }
        let source = &mut context.model.sources[context.source];
        for (event, described) in events.iter().zip(&frame.events) {
            let is_shown = event.count > 0 || !described.name.starts_with(WAITED_FOR_PREFIX);
            if event.label.is_some() && is_shown {
                source.count_events(&described.name, event.count);
            }
            source.count_records("SAMPLE", event.count);
        }
        if stackless > 0 {
            let message = "samples have no stack, because the frame that defines it is missing";
            note_broken(context.model, context.source, DiagnosticKind::Missing, stackless, message);
        }
    }

    fn add_sample(
        &mut self,
        sample: &StackSample,
        event: &StackEvent,
        stack: StackId,
        context: &mut FrameContext<'_>,
    ) {
        let model = &mut *context.model;
        let time = context.clock.time(sample.time_ns);
        // The idle task, a task of another pid namespace and one that is all but gone have no ids.
        let has_ids = [sample.pid, sample.tid].iter().all(|&id| id != 0 && id != u32::MAX);
        let thread =
            has_ids.then(|| context.kernel.tasks.thread_at(model, sample.pid, sample.tid, time));
        match thread {
            Some(thread) => model.add_sample(event.id, thread, time, stack, sample.weight),
            None => model.cover(time),
        }
        if let Some(label) = event.label.filter(|_| model.events.are_kept()) {
            let function = model.stacks.walk(stack).next().map(|frame| frame.function);
            let text = |text: Option<&str>| FieldValue::Text(text.unwrap_or_default().to_owned());
            let fields = [
                ("function", text(function.map(|function| model.function_name(function)))),
                ("module", text(function.map(|function| model.function_module(function)))),
                ("period", FieldValue::Unsigned(sample.weight)),
            ];
            let details = model.details.add(label, Some(sample.cpu), &fields);
            let log = *self.log.get_or_insert_with(|| model.events.add_log());
            model.events.push(log, time, thread, details);
        }
    }
}

impl StackEvent {
    fn new(model: &mut Model, event: &wire::SampledEvent) -> Self {
        let measure = match event.measure {
            SampleMeasure::CpuTime => Measure::CpuTime,
            SampleMeasure::OffCpu => Measure::OffCpu,
            _ => {
                Measure::Occurrences { interval_ns: Some(event.interval_ns).filter(|&ns| ns != 0) }
            }
        };
        let tracepoint = event.name.strip_prefix(STACK_TWIN_PREFIX);
        let label = tracepoint.is_none().then(|| model.label(LabelKind::Event, "", &event.name));
        Self {
            id: model.sampled_event(&profile_name(tracepoint.unwrap_or(&event.name)), measure),
            label,
            count: 0,
        }
    }
}
