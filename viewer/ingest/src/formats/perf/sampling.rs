//! What a sample adds besides its event: a stack, counter values, the name of a traced function.

use ringscope_model::time::TimeNs;
use ringscope_model::{
    CounterTotal, FieldValue, Measure, Model, Owner, SampledEventId, SourceId, StackId, StrId,
    ThreadId, TrackId, TrackKind, Unit,
};
use ringscope_protocol::perf::{
    AttrFlag, Cursor, EventAttr, EventDecoder, Record, Sample, SampleId, Words, event_type,
    read_format, sample_type,
};
use ringscope_protocol::tracepoint::Field;
use rustc_hash::FxHashMap;

use super::description::Description;
use super::events::name_from_attr;
use super::stacks::{CpuMode, PerfStacks, USER_MARKER, deferred_cookie};
use super::target::ReadTarget;

use crate::import::kernel_calls::KernelCalls;
use crate::kernel::{KernelEvent, OFF_CPU_EVENT, SampleQueue, StackSample, profile_name};

/// What to take from the samples of one event.
pub(super) struct Sampling {
    attr: EventAttr,
    /// `None` for a tracepoint without stacks.
    sampled: Option<SampledEventId>,
    /// The fields of `ftrace:function` that say which, and who called it.
    traced_function: Option<[Field; 2]>,
    is_off_cpu: bool,
}

pub(super) struct PerfSampler {
    pub stacks: PerfStacks,
    source: SourceId,
    queue: SampleQueue,
    /// Traced kernel functions, by address.
    functions: FxHashMap<i64, StrId>,
    calls: KernelCalls,
    /// The last value of each file descriptor that samples read.
    values: FxHashMap<u64, u64>,
    /// The track and the total of each such event.
    counters: FxHashMap<usize, (TrackId, u64)>,
}

impl Sampling {
    pub fn new(model: &mut Model, event: &EventDecoder) -> Self {
        let attr = event.attr;
        let is_tracepoint = attr.event_type == event_type::TRACEPOINT;
        let is_clock = attr.event_type == event_type::SOFTWARE && attr.config <= 1;
        let counts_in_step_with_time = !is_tracepoint && attr.event_type != event_type::SOFTWARE;
        let is_off_cpu = event.name.starts_with(OFF_CPU_EVENT);
        let measure = match event.name.as_str() {
            "sched:sched_switch" => Measure::OffCpu,
            _ if is_off_cpu => Measure::OffCpuTime,
            _ if is_clock => Measure::CpuTime,
            _ if counts_in_step_with_time && attr.has(AttrFlag::Frequency) => {
                Measure::Occurrences { interval_ns: 1_000_000_000u64.checked_div(attr.period) }
            }
            _ => Measure::Occurrences { interval_ns: None },
        };
        let has_stacks = attr.sample_type & (sample_type::CALLCHAIN | sample_type::STACK_USER) != 0;
        let is_sampled = (has_stacks || !is_tracepoint) && !attr.is_dummy();
        let format = event.format.as_ref().filter(|_| event.name == "ftrace:function");
        Self {
            attr,
            sampled: is_sampled.then(|| model.sampled_event(&profile_name(&event.name), measure)),
            is_off_cpu,
            traced_function: format.and_then(|format| {
                Some([format.field("ip").ok()?.clone(), format.field("parent_ip").ok()?.clone()])
            }),
        }
    }

    /// From Linux 6.16, perf's off-CPU samples have their task, period and stack in the raw bytes.
    #[inline]
    pub fn unpack<'a>(&self, mut sample: Sample<'a>) -> Option<Sample<'a>> {
        if self.is_off_cpu && !sample.raw.is_empty() {
            let raw = &mut Cursor::new(std::mem::take(&mut sample.raw));
            (sample.origin.pid, sample.origin.tid, sample.period) =
                (raw.u32(), raw.u32(), raw.u64());
            sample.callchain = Words::take_counted(raw)?;
            sample.ip = sample.callchain.iter().nth(1);
        }
        Some(sample)
    }

    #[inline]
    pub fn is_needed(&self) -> bool {
        self.sampled.is_some()
            || self.traced_function.is_some()
            || self.attr.sample_type & sample_type::READ != 0
    }
}

impl PerfSampler {
    pub fn new(source: SourceId) -> Self {
        Self {
            stacks: PerfStacks::default(),
            source,
            queue: SampleQueue::default(),
            functions: FxHashMap::default(),
            calls: KernelCalls::default(),
            values: FxHashMap::default(),
            counters: FxHashMap::default(),
        }
    }

    /// `misc` is that of the sample's header. Returns its stack, if it has one.
    pub fn add(
        &mut self,
        target: &mut ReadTarget<'_>,
        perf: &Description,
        sampling: &Sampling,
        sample: &Sample<'_>,
        (time, thread, misc): (TimeNs, ThreadId, u16),
    ) -> Option<StackId> {
        let attr = &sampling.attr;
        let stack = sampling.sampled.map(|event| {
            let stack = self.stacks.of_sample(target, sample, attr, CpuMode::from_misc(misc));
            let fixed_period = if attr.has(AttrFlag::Frequency) { 1 } else { attr.period };
            let (weight, deferred) =
                (sample.period.unwrap_or(fixed_period), deferred_cookie(sample));
            self.queue.add(
                target.model,
                thread,
                time,
                StackSample { event, stack, weight, deferred },
            );
            stack
        });
        for (id, value) in read_values(sample, attr.read_format) {
            self.add_reading(target.model, perf, time, id, value);
        }
        stack
    }

    /// Takes in the deferred part of the call chains of `thread`.
    pub fn add_user_stack(
        &mut self,
        target: &mut ReadTarget<'_>,
        thread: ThreadId,
        ids: SampleId,
        record: Record<'_>,
    ) -> Option<()> {
        let body = &mut Cursor::new(record.body());
        let (cookie, addresses) = (body.u64()?, Words::take_counted(body)?);
        let chain =
            [addresses.iter().len() as u64 + 1, USER_MARKER].into_iter().chain(addresses.iter());
        let chain: Vec<u8> = chain.flat_map(u64::to_le_bytes).collect();
        let mut sample = Sample::default();
        (sample.origin, sample.callchain) = (ids, Words::take_counted(&mut Cursor::new(&chain))?);
        let stack = self.stacks.of_sample(target, &sample, &EventAttr::default(), CpuMode::User);
        self.queue.add_user_stack(target.model, thread, cookie, stack);
        Some(())
    }

    /// Gives the sample's event the names of its code. Only a tracepoint is drawn as an instant.
    pub fn name_event(
        &mut self,
        target: &mut ReadTarget<'_>,
        sampling: &Sampling,
        sample: &Sample<'_>,
        (stack, cpu): (Option<StackId>, Option<u32>),
        event: &mut KernelEvent,
    ) {
        if let Some(fields) = &sampling.traced_function {
            let addresses = fields.each_ref().map(|field| field.number(sample.raw).unwrap_or(0));
            let names = addresses.map(|address| self.kernel_function(target, address));
            self.calls.describe(target.model, event, cpu, names);
        } else if sampling.attr.event_type != event_type::TRACEPOINT {
            let model = &mut *target.model;
            event.label = None;
            if let Some(details) = event.details.and_then(|id| model.details.get(id))
                && let Some(frame) = stack.and_then(|stack| model.stacks.walk(stack).next())
            {
                let names = [
                    ("function", model.function_name(frame.function)),
                    ("module", model.function_module(frame.function)),
                ];
                let names =
                    names.map(|(field, text)| (field.into(), FieldValue::Text(text.into())));
                let fields: Vec<_> = names.into_iter().chain(details.fields).collect();
                event.details = Some(model.details.add_fields(details.label, details.cpu, &fields));
            }
        }
    }

    /// Each counter that samples read gets its total.
    pub fn finish(&mut self, model: &mut Model) {
        self.queue.finish(model);
        let mut counters: Vec<_> = self.counters.values().collect();
        counters.sort_unstable();
        for &(track, total) in counters {
            model.totals.add_counter(CounterTotal {
                source: "perf".to_owned(),
                category: "perf".to_owned(),
                name: model.strings[model.tracks[track].name].to_owned(),
                total: total.try_into().unwrap_or(i64::MAX).into(),
                ..CounterTotal::default()
            });
        }
    }

    fn kernel_function(&mut self, target: &mut ReadTarget<'_>, address: i64) -> StrId {
        *self.functions.entry(address).or_insert_with(|| {
            let mut entry = Sample::default();
            entry.ip = Some(address as u64);
            let stack =
                self.stacks.of_sample(target, &entry, &EventAttr::default(), CpuMode::Kernel);
            let model = &mut *target.model;
            let name =
                model.stacks.walk(stack).next().map(|frame| model.function_name(frame.function));
            let name = name.unwrap_or_default().to_owned();
            model.strings.intern(&name)
        })
    }

    fn add_reading(
        &mut self,
        model: &mut Model,
        perf: &Description,
        time: TimeNs,
        id: u64,
        value: u64,
    ) {
        let Some(index) = perf.events.by_id(id) else { return };
        let (track, total) = self.counters.entry(index).or_insert_with(|| {
            let event = &perf.events.list[index];
            let name = event.name.clone().unwrap_or_else(|| name_from_attr(&event.attr));
            let kind = TrackKind::Counter { unit: Unit::Count, cumulative: true };
            (model.add_track(kind, Owner::Machine(self.source), &name), 0)
        });
        let before = self.values.insert(id, value).unwrap_or(0);
        *total = total.saturating_add(value.saturating_sub(before));
        model.tracks[*track].push_number(time, *total as f64);
    }
}

/// The id and the value of each counter that the sample read.
fn read_values(sample: &Sample<'_>, format: u64) -> Vec<(u64, u64)> {
    if sample.read.is_empty() || format & read_format::ID == 0 {
        return Vec::new();
    }
    let words: Vec<u64> = sample.read.iter().collect();
    let count = |bits: u64| (format & bits).count_ones() as usize;
    let times = count(read_format::TIME_ENABLED | read_format::TIME_RUNNING);
    if format & read_format::GROUP == 0 {
        return vec![(words[1 + times], words[0])];
    }
    let members = words[1 + times..].chunks_exact(2 + count(read_format::LOST));
    members.map(|member| (member[1], member[0])).collect()
}
