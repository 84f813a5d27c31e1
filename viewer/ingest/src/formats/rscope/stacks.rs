//! Samples that the recorder unwound and named, to the model's stacks and sample tracks.

use ringscope_model::time::TimeNs;
use ringscope_model::{
    CodeKind, DiagnosticKind, FieldValue, FrameId, FrameName, LabelId, LabelKind, LogId, Measure,
    Model, SampledEventId, StackId,
};
use ringscope_protocol::frame::{Frame, FrameError, FrameKind};
use ringscope_protocol::profile::{
    self as wire, FIRST_STACK, STACK_TWIN_PREFIX, SampleMeasure, StackFrame, StackRoot,
    StackSample, StackSamples, StackTable,
};
use rustc_hash::FxHashMap;

use super::{Context, FrameReader, note_broken};

/// Any program has a few moments without unwind information, such as in `exec`. They are worth a
/// diagnostic once they are this many, and one in this many.
const NOTABLE_SAMPLES: u64 = 10;
const NOTABLE_SHARE_DIVISOR: u64 = 100;

#[derive(Default)]
pub(super) struct StacksReader {
    tables: Tables,
    log: Option<LogId>,
    next_sample: u64,
    /// Samples by the root of their stack.
    roots: [u64; FIRST_STACK as usize],
    stack_bytes: u32,
}

/// What the recording's ids mean in the model. After damage, some are missing until a checkpoint.
#[derive(Default)]
struct Tables {
    epoch: u32,
    strings: FxHashMap<u32, String>,
    /// With whether it may be renamed.
    frames: FxHashMap<u32, (FrameId, bool)>,
    /// With its root.
    stacks: FxHashMap<u32, (StackId, u8)>,
}

struct Event {
    id: SampledEventId,
    /// `None` if its samples are only the stacks of a tracepoint.
    label: Option<LabelId>,
    count: u64,
}

impl FrameReader for StacksReader {
    fn reads(&self, kind: FrameKind) -> bool {
        kind == FrameKind::STACK_TABLE || kind == FrameKind::STACK_SAMPLES
    }

    fn read(&mut self, frame: &Frame<'_>, context: &mut Context<'_>) -> Result<(), FrameError> {
        if frame.header.kind == FrameKind::STACK_TABLE {
            let table: StackTable = context.decode(frame)?;
            self.enter_epoch(table.epoch);
            self.tables.define(context.model, table);
        } else {
            let samples: StackSamples = context.decode(frame)?;
            self.enter_epoch(samples.epoch);
            self.read_samples(&samples, context);
        }
        Ok(())
    }

    fn finish(&mut self, _end: TimeNs, context: &mut Context<'_>) {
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
    fn enter_epoch(&mut self, epoch: u32) {
        if epoch != self.tables.epoch {
            self.tables = Tables { epoch, ..Tables::default() };
        }
    }

    fn read_samples(&mut self, frame: &StackSamples, context: &mut Context<'_>) {
        let mut events: Vec<Event> =
            frame.events.iter().map(|event| Event::new(context.model, event)).collect();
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
            if event.label.is_some() {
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
        event: &Event,
        stack: StackId,
        context: &mut Context<'_>,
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
        if let Some(label) = event.label.filter(|_| model.keeps_events) {
            let function = model.stacks.walk(stack).next().map(|frame| frame.function);
            let text = |text: Option<&str>| FieldValue::Text(text.unwrap_or_default().to_owned());
            let fields = [
                ("function", text(function.map(|function| model.function_name(function)))),
                ("module", text(function.map(|function| model.function_module(function)))),
                ("period", FieldValue::Unsigned(sample.weight)),
            ];
            let details = model.add_details(label, Some(sample.cpu), &fields);
            let log = *self.log.get_or_insert_with(|| model.add_log());
            model.log_event(log, time, thread, details);
        }
    }
}

impl Event {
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
            id: model.sampled_event(tracepoint.unwrap_or(&event.name), measure),
            label,
            count: 0,
        }
    }
}

impl Tables {
    fn define(&mut self, model: &mut Model, mut table: StackTable) {
        let strings = std::mem::take(&mut table.strings);
        self.strings.extend((table.first_string.max(1)..u32::MAX).zip(strings));
        for frame in &table.frames {
            if !self.frames.contains_key(&frame.id)
                && let Some(name) = self.name(frame)
            {
                let id =
                    if frame.provisional { model.add_frame(&name) } else { model.frame(&name) };
                self.frames.insert(frame.id, (id, frame.provisional));
            }
        }
        for frame in &table.renamed_frames {
            if let Some(&(id, true)) = self.frames.get(&frame.id)
                && let Some(name) = self.name(frame)
            {
                model.rename_frame(id, &name);
            }
        }
        for (id, call) in table.calls() {
            if let Some((caller, root)) = self.stack(model, call.caller)
                && let Some(&(frame, _)) = self.frames.get(&call.frame)
            {
                self.stacks.entry(id).or_insert_with(|| (model.stacks.push(caller, frame), root));
            }
        }
    }

    fn name(&self, frame: &StackFrame) -> Option<FrameName<'_>> {
        let text =
            |id: u32| if id == 0 { Some("") } else { self.strings.get(&id).map(String::as_str) };
        let inlined_into = match frame.inlined_into {
            0 => None,
            // Nothing is inlined into a frame that may be renamed, so frames form no loop.
            outer => Some(self.frames.get(&outer).filter(|(_, provisional)| !provisional)?.0),
        };
        Some(FrameName {
            function: text(frame.function)?,
            module: text(frame.module)?,
            kind: match frame.kind {
                wire::CodeKind::Kernel => CodeKind::Kernel,
                wire::CodeKind::Jit => CodeKind::Jit,
                _ => CodeKind::User,
            },
            file: text(frame.file)?,
            line: frame.line,
            inlined_into,
        })
    }

    fn stack(&self, model: &mut Model, id: u32) -> Option<(StackId, u8)> {
        match id {
            0 => Some((StackId::EMPTY, 0)),
            1..FIRST_STACK => Some((model.cut_short_stack(), id as u8)),
            _ => self.stacks.get(&id).copied(),
        }
    }
}
