//! A perf recording's records, in time order, to the model.

use std::collections::BTreeSet;

use ringscope_model::time::TimeNs;
use ringscope_model::{DiagnosticKind, EventSettings, GapReason, Host, Model, SourceId};
use ringscope_protocol::payload::Task;
use ringscope_protocol::perf::{
    AttrFlag, EventDecoder, Record, RecordKind, SampleId, SideRecord, event_type,
};

use super::description::{Description, text};
use super::events::{Event, name_from_attr};
use super::order::{AT_THE_END, RawRecord, RawRecords};
use super::sampling::{PerfSampler, Sampling};
use super::target::ReadTarget;

use crate::import::file::{ImportedFile, OwnClock, shifted};
use crate::kernel::{
    Driver, EventOrigin, RecordDecoder, Sorter, Step, TaskScope, TaskTracker, stream_of_cpu,
};

/// How many waiting records are looked at to tell whether perf ran in a pid namespace.
const NAMESPACE_PROBE_RECORDS: usize = 20_000;

pub(super) struct Replay {
    pub has_stacks: bool,
    source: SourceId,
    driver: Driver,
    sampler: PerfSampler,
    events: Vec<ReplayedEvent>,
    /// No event was opened for whole CPUs, so every task in the file is one that was asked for.
    lists_only_targets: bool,
    offset_ns: i64,
    start: TimeNs,
    /// Its samples are from rings that overwrite, and its other records are not.
    has_wrapped: bool,
    /// The newest process and parent that perf listed.
    listed_parent: (u32, u32),

    undecodable: u64,
}

struct ReplayedEvent {
    decoder: RecordDecoder,
    sampling: Sampling,

    /// Samples that the source does not count yet.
    new_samples: u64,
}

impl Replay {
    pub fn new(
        target: &mut ReadTarget<'_>,
        file: &mut ImportedFile,
        perf: &Description,
        waiting: &Sorter<RawRecords>,
    ) -> Self {
        if let Some(binaries) = &mut target.binaries {
            binaries.begin(
                &perf.host,
                &mut perf.build_ids.iter().map(|(path, id)| (&path[..], &id[..])),
            );
        }
        let model = &mut *target.model;
        let source = file.source(model);
        let entry = &mut model.sources[source];
        entry.writer = format!("perf {}", perf.version).trim_end().to_owned();
        entry.command_line.clone_from(&perf.command_line);
        entry.host = Some(perf.host.clone()).filter(|host| *host != Host::default());

        let first_ns = first_time_ns(waiting);
        let clock = perf.wall_ahead_ns.map(|ahead_ns| OwnClock::Wall { ahead_ns });
        let clock = clock.unwrap_or(OwnClock::from_first_time(first_ns));
        let offset_ns = file.place(model, clock, first_ns);
        let start = shifted(first_ns, offset_ns);

        let decoders: Vec<_> = perf.events.list.iter().map(|event| decoder(event, perf)).collect();
        let tasks = TaskTracker::new(source, is_in_namespace(&decoders, waiting), None);
        let mut replay = Self {
            has_stacks: false,
            source,
            driver: Driver::new(model, source, start, tasks),
            sampler: PerfSampler::new(source),
            events: Vec::new(),
            lists_only_targets: true,
            offset_ns,
            start,
            has_wrapped: false,
            listed_parent: (0, 0),

            undecodable: 0,
        };
        for (event, decoder) in perf.events.list.iter().zip(decoders) {
            replay.add_event(model, perf, event, decoder);
        }
        replay.declare_cpus(model, perf, waiting);
        replay.has_stacks = replay.events.iter().any(|event| event.sampling.is_needed());
        replay
    }

    fn add_event(
        &mut self,
        model: &mut Model,
        perf: &Description,
        event: &Event,
        decoder: EventDecoder,
    ) {
        let all_tasks = event.all_tasks.unwrap_or_else(|| {
            let is_sched_record = perf.command_line.get(1).is_some_and(|word| word == "sched");
            is_sched_record || perf.has_option(&["-a", "--all-cpus", "-C", "--cpu"])
        });
        let (name, attr) = (&decoder.name, &decoder.attr);
        // An event of a cgroup is opened for whole CPUs.
        let is_whole_cpus = all_tasks && !perf.has_option(&["-G", "--cgroup"]);
        let scope = TaskScope::new(is_whole_cpus, perf.is_filtered(name));
        self.has_wrapped |= attr.has(AttrFlag::WriteBackward);
        if !attr.is_dummy() {
            self.lists_only_targets &= !all_tasks;
            let source = &mut model.sources[self.source];
            source.count_events(name, 0);
            source
                .settings
                .push(EventSettings { all_tasks, ..EventSettings::from_attr(name, attr) });
        }
        let sampling = Sampling::new(model, &decoder);
        let decoder = RecordDecoder::new(decoder, &perf.host.arch, model);
        decoder.add_to(&mut self.driver.kernel.coverage, scope);
        self.events.push(ReplayedEvent { sampling, decoder, new_samples: 0 });
    }

    /// States on which CPUs switches were recorded, and from when.
    fn declare_cpus(
        &mut self,
        model: &mut Model,
        perf: &Description,
        waiting: &Sorter<RawRecords>,
    ) {
        let find = |is_it: fn(&EventDecoder) -> bool| {
            self.events.iter().position(|event| is_it(&event.decoder.event))
        };
        let switches = find(|event| event.name == "sched:sched_switch")
            .or_else(|| find(|event| event.attr.has(AttrFlag::ContextSwitch)));
        let cpus: BTreeSet<u32> = switches.iter().flat_map(|&it| perf.events.cpus_of(it)).collect();
        let kernel = &mut self.driver.kernel;
        kernel.coverage.set_cpus(cpus.clone(), perf.online_cpu_count as usize);
        if !kernel.coverage.is_per_task() {
            cpus.into_iter().for_each(|number| _ = kernel.cpu(model, number));
        }
        if self.has_wrapped {
            let samples = waiting.iter().filter(|(_, raw)| raw.record.is_some_and(is_sample));
            for number in samples.filter_map(|(_, raw)| raw.cpu).collect::<BTreeSet<_>>() {
                self.driver.begin_overwritten(model, number);
            }
        }
    }

    #[inline]
    pub fn apply(
        &mut self,
        target: &mut ReadTarget<'_>,
        perf: &Description,
        time_ns: i64,
        raw: RawRecord<'_>,
    ) {
        let time = match time_ns {
            0 | AT_THE_END => self.driver.now(),
            _ => shifted(time_ns, self.offset_ns).max(self.start),
        };
        let mut stream = stream_of_cpu(raw.cpu);
        let step = match raw.record {
            Some(record) if is_sample(record) => self.sample(target, perf, time, raw, record),
            Some(record) if time_ns == 0 => return self.list(target, SideRecord::parse(record)),
            Some(record) => {
                stream = if self.has_wrapped { stream_of_cpu(None) } else { stream };
                self.side_record(target, raw, record)
            }
            None => Some(Step::GapBegin(GapReason::Lost)),
        };
        let cpu = raw.cpu.and_then(|number| self.driver.kernel.cpu(target.model, number));
        self.driver.apply(target.model, (stream, cpu), time, &step.unwrap_or(Step::Nothing));
    }

    #[inline]
    fn sample(
        &mut self,
        target: &mut ReadTarget<'_>,
        perf: &Description,
        time: TimeNs,
        raw: RawRecord<'_>,
        record: Record<'_>,
    ) -> Option<Step> {
        let ReplayedEvent { decoder, sampling, new_samples } = self.events.get_mut(raw.event)?;
        *new_samples += 1;
        let decoded = decoder.event.sample(record).and_then(|sample| {
            let sample = sampling.unpack(sample)?;
            Some((decoder.decode_sample(&sample, raw.cpu, target.model)?, sample))
        });
        self.undecodable += u64::from(decoded.is_none());
        let (mut event, sample) = decoded?;
        if sampling.is_needed() {
            let tasks = &mut self.driver.kernel.tasks;
            let thread = tasks.origin(target.model, &event.origin);
            let thread = thread.unwrap_or_else(|| tasks.idle_thread(target.model));
            let taken = (self.driver.now().max(time), thread, record.misc());
            let stack = self.sampler.add(target, perf, sampling, &sample, taken);
            self.sampler.name_event(target, sampling, &sample, (stack, raw.cpu), &mut event);
        }
        Some(Step::Event(event))
    }

    fn side_record(
        &mut self,
        target: &mut ReadTarget<'_>,
        raw: RawRecord<'_>,
        record: Record<'_>,
    ) -> Option<Step> {
        let decoder = &mut self.events.get_mut(raw.event)?.decoder;
        if record.kind() == RecordKind::CALLCHAIN_DEFERRED {
            let ids = SampleId::parse_trailer(record, &decoder.event.attr)?;
            let thread =
                self.driver.kernel.tasks.origin(target.model, &EventOrigin::from_ids(&ids))?;
            self.sampler.add_user_stack(target, thread, ids, record);
        } else if self.has_stacks {
            self.sampler.stacks.follow(target, &SideRecord::parse(record)?);
        }
        let mut event = decoder.decode(record, raw.cpu, target.model)?;
        // Only samples count as the events of a perf.data file.
        event.details = None;
        Some(Step::Event(event))
    }

    /// Takes in a record that perf made up for what existed when it began.
    fn list(&mut self, target: &mut ReadTarget<'_>, side: Option<SideRecord<'_>>) {
        match side {
            Some(SideRecord::Fork(change)) => self.listed_parent = (change.pid, change.parent_pid),
            Some(SideRecord::Comm { pid, tid, name, .. }) if tid != 0 => {
                let mut task = Task::default();
                (task.pid, task.tid, task.name) = (pid, tid, text(name));
                task.parent_pid =
                    if self.listed_parent.0 == pid { self.listed_parent.1 } else { 0 };
                // perf gives this name to the child that is about to become the command.
                task.target = self.lists_only_targets || name == b"perf-exec";
                self.driver.kernel.tasks.list(target.model, &task);
            }
            Some(side @ SideRecord::Mmap(_)) if self.has_stacks => {
                self.sampler.stacks.follow(target, &side)
            }
            _ => {}
        }
    }

    /// Brings the model's range and counts up to date.
    pub fn publish(&mut self, model: &mut Model) {
        model.cover(self.driver.now());
        for event in self.events.iter_mut().filter(|event| event.new_samples > 0) {
            let count = std::mem::take(&mut event.new_samples);
            model.sources[self.source].count_events(&event.decoder.event.name, count);
        }
    }

    pub fn finish(&mut self, target: &mut ReadTarget<'_>, file: &mut ImportedFile) {
        use DiagnosticKind::{Limited, Reordered, Undecodable};
        self.driver.finish(target.model, self.driver.now());
        self.sampler.finish(target.model);
        self.sampler.stacks.diagnose(target.model, file);
        let events = self.events.iter().map(|event| &event.decoder.event);
        let mut tracepoints =
            events.filter(|event| event.attr.event_type == event_type::TRACEPOINT);
        let findings = [
            (Undecodable, self.undecodable, "samples are shorter than their event says"),
            (
                Reordered,
                self.driver.reordered,
                "records came after newer ones, and were moved up to those",
            ),
            (
                Limited,
                tracepoints.any(|event| event.format.is_none()).into(),
                "it lacks the formats of its tracepoints, so they have no fields and show no scheduling",
            ),
        ];
        for (kind, count, message) in findings {
            file.note(target.model, kind, count, message);
        }
    }
}

fn decoder(event: &Event, perf: &Description) -> EventDecoder {
    let is_tracepoint = event.attr.event_type == event_type::TRACEPOINT;
    let format = perf.formats.get(&event.attr.config).filter(|_| is_tracepoint);
    // perf's name for a tracepoint may carry modifiers, or be one that the user chose.
    let name = format.map(|(system, format)| format!("{system}:{}", format.name()));
    let name = name.or_else(|| event.name.clone().filter(|name| !name.is_empty()));
    let name = name.unwrap_or_else(|| name_from_attr(&event.attr));
    EventDecoder::from_parts(name, event.attr, format.map(|(_, format)| format.clone()))
}

/// When the first thing happens. Names and mappings only describe what is there.
fn first_time_ns(waiting: &Sorter<RawRecords>) -> i64 {
    let timed = waiting.iter().filter(|(time_ns, _)| (1..AT_THE_END).contains(time_ns));
    let ranked = timed.map(|(time_ns, raw)| {
        let side = raw.record.and_then(SideRecord::parse);
        (matches!(side, Some(SideRecord::Comm { exec: false, .. } | SideRecord::Mmap(_))), time_ns)
    });
    ranked.min().map_or(0, |(_, time_ns)| time_ns)
}

/// In a namespace, a tracepoint's own id for the running thread is not perf's.
fn is_in_namespace(decoders: &[EventDecoder], waiting: &Sorter<RawRecords>) -> bool {
    let differs = |raw: RawRecord<'_>| {
        let decoder = decoders.get(raw.event)?;
        let sample = decoder.sample(raw.record?)?;
        let kernel_tid = decoder.format.as_ref()?.field("common_pid").ok()?.number(sample.raw)?;
        let tid = sample.origin.tid.filter(|&tid| tid != u32::MAX && tid != 0)?;
        Some(i64::from(tid) != kernel_tid)
    };
    let timed = waiting.iter().filter(|&(time_ns, _)| time_ns > 0);
    timed.take(NAMESPACE_PROBE_RECORDS).any(|(_, raw)| differs(raw) == Some(true))
}

#[inline]
fn is_sample(record: Record<'_>) -> bool {
    record.kind() == RecordKind::SAMPLE
}
