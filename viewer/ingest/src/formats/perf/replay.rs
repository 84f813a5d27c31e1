//! A perf recording's records, in time order, to the model.

use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{CpuId, DiagnosticKind, EventSettings, GapReason, Host, Model, SourceId};
use ringscope_protocol::payload::Task;
use ringscope_protocol::perf::{
    AttrFlag, EventDecoder, Record, RecordKind, Sample, SideRecord, event_type,
};
use rustc_hash::FxHashMap;

use super::Target;
use super::description::{Description, text};
use super::events::{Event, name_from_attr};
use super::order::{Entry, Waiting};
use super::sampling::{Sampler, Sampling};
use super::stand_ins::StandInCpus;
use crate::formats::file::shifted;
use crate::formats::{File, OwnClock};
use crate::kernel::{Action, Kernel, RecordDecoder, Switches, Tasks};

/// How many waiting records are looked at to tell whether perf ran in a pid namespace.
const NAMESPACE_PROBE_RECORDS: usize = 20_000;

pub(super) struct Replay {
    pub has_stacks: bool,
    source: SourceId,
    kernel: Kernel,
    sampler: Sampler,
    events: Vec<ReplayedEvent>,
    /// No event was opened for whole CPUs, so every task in the file is one that was asked for.
    lists_only_targets: bool,
    offset_ns: i64,
    now: TimeNs,
    stand_ins: StandInCpus,
    gap_starts: FxHashMap<CpuId, TimeNs>,
    /// The newest process and parent that perf listed.
    listed_parent: (u32, u32),
    reordered: u64,
    undecodable: u64,
}

struct ReplayedEvent {
    decoder: RecordDecoder,
    sampling: Sampling,
    /// It opens or closes a span whose other end is recorded too.
    has_partner: bool,
    /// Samples that the source does not count yet.
    new_samples: u64,
}

impl Replay {
    pub fn new(
        target: &mut Target<'_>,
        file: &mut File,
        perf: &Description,
        waiting: &Waiting,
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

        let times = waiting.iter().map(|(entry, _)| signed(entry.time_ns));
        let first_ns = times.filter(|&time_ns| time_ns > 0).min().unwrap_or(0);
        let clock = perf.wall_ahead_ns.map(|ahead_ns| OwnClock::Wall { ahead_ns });
        let clock = clock.unwrap_or(OwnClock::from_first_time(first_ns));
        let offset_ns = file.place(model, clock, first_ns);
        let start = shifted(first_ns, offset_ns);

        let decoders: Vec<_> = perf.events.list.iter().map(|event| decoder(event, perf)).collect();
        let tasks = Tasks::new(source, is_in_namespace(&decoders, waiting), None);
        let mut replay = Self {
            has_stacks: false,
            source,
            kernel: Kernel::new(model, source, start, tasks),
            sampler: Sampler::new(source),
            events: Vec::new(),
            lists_only_targets: true,
            offset_ns,
            now: start,
            stand_ins: StandInCpus::default(),
            gap_starts: FxHashMap::default(),
            listed_parent: (0, 0),
            reordered: 0,
            undecodable: 0,
        };
        for (event, decoder) in perf.events.list.iter().zip(decoders) {
            replay.add_event(model, perf, event, decoder);
        }
        for event in &mut replay.events {
            event.has_partner = replay.kernel.coverage.has_partner_of(&event.decoder.event.name);
        }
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
        if decoder.format.is_some() {
            self.kernel.coverage.add_event(name, all_tasks, perf.is_filtered(name));
        }
        if attr.has(AttrFlag::ContextSwitch) {
            self.kernel.coverage.add_switches(Switches::Records);
        }
        if !attr.is_dummy() {
            self.lists_only_targets &= !all_tasks;
            let source = &mut model.sources[self.source];
            source.count_events(name, 0);
            source
                .settings
                .push(EventSettings { all_tasks, ..EventSettings::from_attr(name, attr) });
        }
        self.events.push(ReplayedEvent {
            sampling: Sampling::new(model, &decoder),
            decoder: RecordDecoder::new(decoder, &perf.host.arch, model),
            has_partner: false,
            new_samples: 0,
        });
    }

    /// Empty `bytes` stand for the start of a gap.
    #[inline]
    pub fn apply(
        &mut self,
        target: &mut Target<'_>,
        perf: &Description,
        entry: &Entry,
        bytes: &[u8],
    ) {
        let record = Record::parse(bytes);
        let is_sample = record.is_some_and(|record| record.kind() == RecordKind::SAMPLE);
        if entry.time_ns == 0 && !is_sample {
            return self.list(target, record.and_then(SideRecord::parse));
        }
        let time = shifted(signed(entry.time_ns), self.offset_ns);
        self.reordered += u64::from(time < self.now && is_sample);
        self.now = self.now.max(time);
        let cpu = entry.cpu.and_then(|number| self.kernel.cpu(target.model, number.into()));
        match record {
            Some(record) if is_sample => self.apply_sample(target, perf, entry, cpu, record),
            Some(record) => self.apply_side_record(target, entry, cpu, record),
            None => self.begin_gap(target.model, cpu),
        }
    }

    #[inline]
    fn apply_sample(
        &mut self,
        target: &mut Target<'_>,
        perf: &Description,
        entry: &Entry,
        cpu: Option<CpuId>,
        record: Record<'_>,
    ) {
        let Some(replayed) = self.events.get_mut(usize::from(entry.event)) else { return };
        replayed.new_samples += 1;
        let decoded = replayed.decoder.decode(record, entry.cpu.map(u32::from), target.model);
        let Some(mut event) = decoded else { return self.undecodable += 1 };
        if event.action.is_edge_of_span() && !replayed.has_partner {
            event.action = Action::Instant;
        }
        let attr = &replayed.decoder.event.attr;
        if replayed.sampling.is_needed()
            && let Some(sample) = Sample::parse(record, attr)
        {
            let thread = self.kernel.tasks.origin(target.model, &event.origin);
            let taken = (self.now, thread, record.misc());
            let stack = self.sampler.add(target, perf, &replayed.sampling, &sample, taken);
            let place = (stack, entry.cpu.map(u32::from));
            self.sampler.name_event(target, &replayed.sampling, &sample, place, &mut event);
        }
        self.kernel.apply(target.model, self.now, cpu, &event);
    }

    fn apply_side_record(
        &mut self,
        target: &mut Target<'_>,
        entry: &Entry,
        cpu: Option<CpuId>,
        record: Record<'_>,
    ) {
        let Some(side) = SideRecord::parse(record) else { return };
        if self.has_stacks {
            self.sampler.stacks.follow(target, &side);
        }
        let model = &mut *target.model;
        if let (SideRecord::Lost { .. }, Some(cpu)) = (side, cpu) {
            self.end_gap(model, cpu);
        }
        let replayed = self.events.get_mut(usize::from(entry.event));
        let number = entry.cpu.map(u32::from);
        if let Some(mut event) = replayed.and_then(|it| it.decoder.decode(record, number, model)) {
            // Only samples count as the events of a perf.data file.
            event.details = None;
            let needs_cpu = cpu.is_none() && self.kernel.coverage.switches == Switches::Records;
            let stand_in = needs_cpu.then(|| self.stand_ins.number_for(&event)).flatten();
            let cpu = cpu.or_else(|| self.kernel.cpu(model, stand_in?));
            self.kernel.apply(model, self.now, cpu, &event);
        }
    }

    /// Takes in a record that perf made up for what existed when it began.
    fn list(&mut self, target: &mut Target<'_>, side: Option<SideRecord<'_>>) {
        match side {
            Some(SideRecord::Fork(change)) => self.listed_parent = (change.pid, change.parent_pid),
            Some(SideRecord::Comm { pid, tid, name, .. }) if tid != 0 => {
                let mut task = Task::default();
                (task.pid, task.tid, task.name) = (pid, tid, text(name));
                task.parent_pid =
                    if self.listed_parent.0 == pid { self.listed_parent.1 } else { 0 };
                // perf gives this name to the child that is about to become the command.
                task.target = self.lists_only_targets || name == b"perf-exec";
                self.kernel.tasks.list(target.model, &task);
            }
            Some(side @ SideRecord::Mmap(_)) if self.has_stacks => {
                self.sampler.stacks.follow(target, &side)
            }
            _ => {}
        }
    }

    fn begin_gap(&mut self, model: &mut Model, cpu: Option<CpuId>) {
        if let Some(cpu) = cpu.filter(|cpu| !self.gap_starts.contains_key(cpu)) {
            self.gap_starts.insert(cpu, self.now);
            self.kernel.begin_gap(model, self.now, Some(cpu));
        }
    }

    fn end_gap(&mut self, model: &mut Model, cpu: CpuId) {
        if let Some(start) = self.gap_starts.remove(&cpu) {
            self.kernel.end_gap(model, TimeRange::new(start, self.now), Some(cpu), GapReason::Lost);
        }
    }

    /// Brings the model's range and counts up to date.
    pub fn publish(&mut self, model: &mut Model) {
        model.cover(self.now);
        for event in self.events.iter_mut().filter(|event| event.new_samples > 0) {
            let count = std::mem::take(&mut event.new_samples);
            model.sources[self.source].count_events(&event.decoder.event.name, count);
        }
    }

    pub fn finish(&mut self, target: &mut Target<'_>, file: &mut File) {
        use DiagnosticKind::{Limited, Reordered, Undecodable};
        self.kernel.finish(target.model, self.now);
        self.sampler.finish(target.model);
        self.sampler.stacks.diagnose(target.model, file);
        let events = self.events.iter().map(|event| &event.decoder.event);
        let mut tracepoints =
            events.filter(|event| event.attr.event_type == event_type::TRACEPOINT);
        let findings = [
            (
                Limited,
                self.stand_ins.were_used().into(),
                "it does not say on which CPU a thread ran, so the CPU numbers are made up; record with --sample-cpu",
            ),
            (Undecodable, self.undecodable, "samples are shorter than their event says"),
            (
                Reordered,
                self.reordered,
                "samples came after newer ones, and were moved up to those",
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

/// In a namespace, a tracepoint's own id for the running thread is not perf's.
fn is_in_namespace(decoders: &[EventDecoder], waiting: &Waiting) -> bool {
    let differs = |(entry, bytes): (&Entry, &[u8])| {
        let decoder = decoders.get(usize::from(entry.event))?;
        let sample = decoder.sample(Record::parse(bytes)?)?;
        let kernel_tid = decoder.format.as_ref()?.field("common_pid").ok()?.number(sample.raw)?;
        let tid = sample.origin.tid.filter(|&tid| tid != u32::MAX && tid != 0)?;
        Some(i64::from(tid) != kernel_tid)
    };
    let timed = waiting.iter().filter(|(entry, _)| entry.time_ns > 0);
    timed.take(NAMESPACE_PROBE_RECORDS).any(|record| differs(record) == Some(true))
}

fn signed(time_ns: u64) -> i64 {
    i64::try_from(time_ns).unwrap_or(i64::MAX)
}
