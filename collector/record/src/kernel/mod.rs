//! The kernel's side of a recording: perf events and BPF programs, their rings, and the threads that drain them.

mod bpf;
mod hotplug;
mod open;
mod pacer;
mod packer;
mod placement;
mod plan;
mod prices;
mod reader;
mod ring_size;
mod rings;
mod tap;

use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use ringscope_perf::{self as perf, CpuSet, Scope, close_in_background, now_ns, sys};
use ringscope_protocol::frame::FrameEncoder;
use ringscope_protocol::payload::{Schema, Stream, StreamKind};
use ringscope_protocol::perf::TimeLayout;
use ringscope_protocol::profile::STACK_TWIN_PREFIX;

pub use open::{OpenEvent, RingEvents, allow_descriptors, on_cpu, on_tasks};
pub use pacer::Rule as PaceRule;
pub use packer::REORDER_NS;
pub use plan::{Pace, Plan, Planned, RingKind, set_rate, switch_records};
pub use tap::{ProgramTaker, Tap};

use crate::entry::{Cut, Entry};
use crate::error::Error;
use crate::layout::Layout;
use crate::notice::Notifier;
use crate::options::Options;
use crate::scrub::PayloadEraser;
use crate::source::{Context, Setup, Source};
use crate::target::{Target, Who};
use crate::threads::{self, Bell, Watcher, lock};
use crate::{output, queue};
use pacer::Pacer;
use packer::{BatchOutput, Packer, StreamPacker, Writers};
use placement::{Placement, Topology};
use prices::Prices;
use reader::{Feed, Order, Reader};
use rings::Slot;

/// Copied bytes that may wait for one packer.
const PACKER_QUEUE_BYTES: usize = 16 << 20;
/// Ring bytes in one batch. A larger one repeats fewer records, and makes coarser parts.
const BATCH_BYTES: usize = 4 << 20;
/// Emptied buffers that wait for the reader to use them again.
const SPARE_BUFFERS: usize = 4;

pub struct Kernel {
    plan: Plan,
    options: Options,
    notifier: Notifier,
    enabled: bool,
    prices: Prices,
    /// The plan's events as the file describes them.
    schemas: Vec<Schema>,
    slots: Vec<Slot>,
    placements: Vec<Placement>,
    readers: Vec<RunningReader>,
    /// By the streams that they count.
    pacers: HashMap<u32, Arc<Pacer>>,
    /// Of CPUs that come online, and of BPF rings that fill up.
    watchers: Vec<Watcher>,
}

struct RunningReader {
    orders: mpsc::Sender<Order>,
    bell: Bell,
    threads: [JoinHandle<()>; 2],
}

impl Source for Kernel {
    /// Opens all events, disabled, and connects them to their rings.
    fn attach(&mut self, target: &Target) -> Result<(), Error> {
        let present = CpuSet::present()?;
        open::allow_descriptors((self.plan.events.len() + 4) * (present.len() + 1));
        open::vet(&mut self.plan, target, &self.notifier)?;
        self.prices = Prices::measure(&self.plan, target);
        self.placements = Topology::read(&present).share_out(&target.cpus, self.options.threads);

        for (planned, index) in self.plan.events.iter_mut().zip(0..) {
            let scope = open::cpu_wide_scope(planned, target);
            let is_on_at_start = planned.is_side() || (self.enabled && !is_slow(planned));
            if scope.is_none() && matches!(target.who, Who::Command) && is_on_at_start {
                planned.schema.attr_mut().set_enable_on_exec(1);
            }
            let mut schema = planned.schema.describe();
            schema.index = index;
            schema.all_tasks = matches!(scope, Some(Scope::AllTasks)) && !planned.is_shared;
            self.schemas.push(schema);
        }
        if let Some(bpf) = &self.plan.bpf {
            self.schemas.extend(bpf.schemas(self.plan.events.len() as u32));
        }
        self.slots = rings::make(&self.plan, &self.options, target, &self.notifier)?;
        for cpu in present.iter() {
            match open::on_cpu(&self.plan.events, target, cpu) {
                Err(perf::Error::CpuOffline(_)) => {}
                events => self.add(events?, cpu)?,
            }
        }
        for (cpu, events) in open::on_tasks(&self.plan.events, target, &present, &self.notifier)? {
            self.add(events, cpu)?;
        }
        if let Some(tap) = &self.plan.sample_tap {
            let of_kind = |kind| self.slots.iter().filter(move |slot| slot.kind == kind);
            let cpus: Vec<u32> = of_kind(RingKind::Samples).map(|slot| slot.cpu).collect();
            tap.connect(
                &cpus,
                of_kind(RingKind::Mappings).filter_map(|slot| slot.ring.perf().cloned()).collect(),
            );
        }
        self.describe_to_taps();
        Ok(())
    }

    /// Enables the side events. The stream of an offline CPU is left until that has a record.
    fn declare(&mut self, start_ns: u64, layout: &mut Layout) -> Result<(), Error> {
        let online = self.streams().filter(|slot| slot.was_online);
        layout.definitions.streams.extend(online.map(|slot| self.stream_of(slot, start_ns)));
        layout.definitions.schemas.clone_from(&self.schemas);
        layout.scheduler_source = if self.plan.bpf.is_some() { "bpf" } else { "perf" };
        layout.scheduler_reason.clone_from(&self.plan.bpf_reason);
        layout.cpu_count = self.cpu_count();
        layout.reader_count = self.placements.len();
        layout.reader_of_stream.extend(self.slots.iter().map(|s| (s.stream, self.reader_of(s))));
        let is_side =
            |it: &Planned| it.is_side() || it.schema.name().starts_with(STACK_TWIN_PREFIX);
        let sides = self.plan.events.iter().zip(0..).filter(|(planned, _)| is_side(planned));
        layout.side_schemas.extend(sides.map(|(_, index)| index));
        self.switch(true, |planned, _| planned.is_side() && !waits_for_exec(planned))
    }

    /// Starts the readers, and then the events.
    fn start(&mut self, context: &Context) -> Result<(), Error> {
        self.pacers = self.make_pacers(context);
        for index in 0..self.placements.len() {
            let reader = self.start_reader(index, context)?;
            self.readers.push(reader);
        }
        let bell = |slot: &Slot| (slot.cpu, self.readers[self.reader_of(slot)].bell.clone());
        let bells = self.slots.iter().filter(|slot| slot.kind == RingKind::Bpf).map(bell).collect();
        if let Some(bpf) = &mut self.plan.bpf {
            self.watchers.push(bpf.watch(bells)?);
            bpf.programs.set_enabled(self.enabled);
        }
        if self.slots.iter().any(|slot| lock(&slot.events.0).iter().any(|open| open.is_cpu_wide)) {
            match hotplug::watch(context.control.clone()) {
                Ok(watcher) => self.watchers.push(watcher),
                Err(error) => context
                    .notifier
                    .say(format!("a CPU that comes online will not be recorded: {error}")),
            }
        }
        self.pacers.values().for_each(|pacer| pacer.set_enabled(self.enabled, now_ns()));
        self.switch(true, |planned, _| {
            self.enabled && !planned.is_side() && !waits_for_exec(planned) && !is_slow(planned)
        })
    }

    fn set_enabled(&mut self, enabled: bool) -> Result<(), Error> {
        if let Some(bpf) = &self.plan.bpf {
            bpf.programs.set_enabled(enabled);
        }
        self.pacers.values().for_each(|pacer| pacer.set_enabled(enabled, now_ns()));
        self.switch(enabled, |planned, _| !(planned.is_side() || (enabled && is_slow(planned))))?;
        self.enabled = enabled;
        Ok(())
    }

    /// Replaces the CPU-wide events of that CPU.
    fn cpu_online(&mut self, cpu: u32, target: &Target) -> Result<(), Error> {
        if !self.slots.iter().any(|slot| slot.cpu == cpu) {
            return Err(Error::refused("it was added to the machine after the recording began"));
        }
        self.order(|| Order::Settle);
        let events = open::on_cpu(&self.plan.events, target, cpu)?;
        let mut old = Vec::new();
        for slot in self.slots.iter().filter(|slot| slot.cpu == cpu) {
            for open in lock(&slot.events.0).iter().filter(|open| open.is_cpu_wide) {
                // They are normally dead, but not if the CPU came online just before they were opened.
                let _ = open.event.disable();
            }
            if let Some(losses) =
                slot.events.new_losses(slot.stream).filter(|losses| !losses.is_empty())
            {
                self.notifier.inlet.send_now(Entry::Status(table!(Status { losses: losses })));
            }
            old.extend(lock(&slot.events.0).extract_if(.., |open| open.is_cpu_wide));
        }
        let ids: Vec<_> = events.iter().map(|open| open.event.id()).collect();
        self.add(events, cpu)?;
        self.describe_to_taps();
        self.notifier.inlet.send_now(Entry::Schemas(self.schemas.clone()));
        let slots = self.slots.iter().filter(|slot| slot.cpu == cpu);
        for pacer in slots.filter_map(|slot| self.pacers.get(&slot.stream)) {
            pacer.set_enabled(self.enabled, now_ns());
        }
        self.switch(true, |planned, open| {
            (self.enabled || planned.is_side())
                && !is_slow(planned)
                && ids.contains(&open.event.id())
        })
    }

    fn pass_on(&self, cut: &Cut) {
        self.order(|| Order::Cut(cut.clone()));
    }

    fn stop(&mut self) {
        self.watchers.clear();
        // An event that cannot be disabled is closed soon anyway.
        let _ = self.set_enabled(false);
        let _ = self.switch(false, |planned, _| planned.is_side());
    }

    fn close_streams(&mut self, end_ns: u64) {
        self.order(|| Order::Finish(end_ns));
        self.readers.drain(..).flat_map(|reader| reader.threads).for_each(threads::join);
    }
}

impl Kernel {
    pub fn new(plan: Plan, setup: &Setup<'_>) -> Self {
        let (prices, schemas, slots, placements, readers, pacers, watchers) = Default::default();
        let (options, notifier) = (setup.options.clone(), setup.notifier.clone());
        let enabled = !options.start_disabled;
        Self {
            plan,
            options,
            notifier,
            enabled,
            prices,
            schemas,
            slots,
            placements,
            readers,
            pacers,
            watchers,
        }
    }

    fn add(&mut self, events: Vec<OpenEvent>, cpu: u32) -> Result<(), Error> {
        for open in &events {
            self.schemas[open.schema].ids.push(open.event.id());
        }
        rings::connect(events, &self.plan.events, &self.slots, cpu)
    }

    /// One for each CPU if the clock is on whole CPUs, or else one for all tasks.
    fn make_pacers(&self, context: &Context) -> HashMap<u32, Arc<Pacer>> {
        let events = &self.plan.events;
        let pacer = |rule, rings, timer_ns| {
            Arc::new(Pacer::new(rule, events, rings, timer_ns, context.meter.clone()))
        };
        let of_kind = |kind| self.slots.iter().filter(move |slot| slot.kind == kind);
        let rings = || of_kind(RingKind::Samples).map(|slot| slot.events.clone());
        let follows_tasks = rings().any(|it| lock(&it.0).iter().any(|open| !open.is_cpu_wide));
        if !events.iter().any(is_slow) {
            HashMap::new()
        } else if follows_tasks {
            let only = pacer(&PaceRule::OF_TASKS, rings().collect(), self.prices.paced_timer_ns);
            of_kind(RingKind::Events).map(|slot| (slot.stream, only.clone())).collect()
        } else {
            let own = |slot: &Slot| pacer(&PaceRule::OF_CPU, vec![slot.events.clone()], 0);
            of_kind(RingKind::Samples).map(|slot| (slot.stream, own(slot))).collect()
        }
    }

    /// The rings that readers drain.
    fn streams(&self) -> impl Iterator<Item = &Slot> {
        self.slots.iter().filter(|slot| slot.kind != RingKind::Mappings)
    }

    fn describe_to_taps(&self) {
        for tap in [&self.plan.event_tap, &self.plan.sample_tap].into_iter().flatten() {
            tap.describe(&self.schemas);
        }
        if let Some(tap) = &self.plan.sample_tap {
            let slots = self.slots.iter().filter(|slot| slot.kind == RingKind::Samples);
            tap.offer_events(slots.map(|slot| slot.events.program_taker()).collect());
        }
    }

    fn switch(
        &self,
        on: bool,
        is_wanted: impl Fn(&Planned, &OpenEvent) -> bool,
    ) -> Result<(), Error> {
        for slot in &self.slots {
            for open in lock(&slot.events.0).iter() {
                if open.leads && is_wanted(&self.plan.events[open.schema], open) {
                    if on { open.event.enable() } else { open.event.disable() }?;
                }
            }
        }
        Ok(())
    }

    fn order(&self, order: impl Fn() -> Order) {
        for reader in &self.readers {
            let _ = reader.orders.send(order());
            reader.bell.ring();
        }
    }

    fn cpu_count(&self) -> usize {
        self.placements.iter().map(|placement| placement.cpus.len()).sum()
    }

    /// The first reader also serves the CPUs on which tasks are only followed.
    fn reader_of(&self, slot: &Slot) -> usize {
        self.placements.iter().position(|placement| placement.cpus.contains(slot.cpu)).unwrap_or(0)
    }

    fn start_reader(&self, index: usize, context: &Context) -> Result<RunningReader, Error> {
        let slots: Vec<_> = self.streams().filter(|slot| self.reader_of(slot) == index).collect();
        let (work_sender, work) = queue::bounded(PACKER_QUEUE_BYTES);
        let (spare_sender, spare_buffers) = mpsc::sync_channel(SPARE_BUFFERS);
        let (order_sender, orders) = mpsc::channel();
        let (placement, bell) = (self.placements[index].clone(), Bell::new()?);
        let reader = Reader {
            rings: slots.iter().map(|slot| slot.ring.clone()).collect(),
            taps: slots.iter().map(|slot| self.sample_tap_of(slot)).collect(),
            pacers: slots.iter().map(|slot| self.pacers.get(&slot.stream).cloned()).collect(),
            placement: placement.clone(),
            flush_interval: context.flush_interval,
            bell: bell.clone(),
            orders,
            packer: work_sender,
            spare_buffers,
        };
        let packer = Packer {
            streams: slots.iter().map(|slot| self.stream_packer(slot, context.start_ns)).collect(),
            spare_buffers: spare_sender,
            payloads: PayloadEraser::new(&self.schemas, &self.options),
            control: context.control.clone(),
            output: BatchOutput {
                encoder: FrameEncoder::new(self.options.compression_level),
                inlet: context.inlet.clone(),
                meter: context.meter.clone(),
                batch_bytes: self.batch_bytes(),
            },
        };
        let packer = threads::spawn(&format!("packer-{index}"), move || {
            placement.settle_nearby();
            perf::urgency::raise_priority(threads::WORKER_PRIORITY);
            packer.run(work);
        })?;
        let reader = threads::spawn(&format!("reader-{index}"), move || reader.run())?;
        Ok(RunningReader { orders: order_sender, bell, threads: [reader, packer] })
    }

    fn sample_tap_of(&self, slot: &Slot) -> Option<Arc<dyn Tap>> {
        self.plan.sample_tap.clone().filter(|_| slot.kind == RingKind::Samples)
    }

    fn stream_packer(&self, slot: &Slot, start_ns: u64) -> StreamPacker {
        let (tap, address) = match slot.kind {
            RingKind::Events | RingKind::Bpf => (&self.plan.event_tap, 0),
            RingKind::Samples | RingKind::Mappings => (&self.plan.sample_tap, sys::PERF_SAMPLE_IP),
        };
        let prefix =
            sys::PERF_SAMPLE_IDENTIFIER | address | sys::PERF_SAMPLE_TID | sys::PERF_SAMPLE_TIME;
        let layout = TimeLayout::from_sample_type(prefix.into());
        let writers = match (&slot.ring, &self.plan.bpf) {
            (Feed::Bpf(ring), Some(bpf)) => {
                Writers::Bpf(bpf.stream(ring.clone(), self.plan.events.len() as u32))
            }
            _ => Writers::Perf {
                events: slot.events.clone(),
                record_ns: self.prices.of_record_ns(slot.kind),
            },
        };
        StreamPacker::new(
            self.stream_of(slot, start_ns),
            slot.was_online,
            slot.cpu,
            layout,
            writers,
            tap.clone(),
        )
    }

    fn stream_of(&self, slot: &Slot, opened_ns: u64) -> Stream {
        let kind = match slot.kind {
            RingKind::Events if self.plan.bpf.is_some() => StreamKind::Auxiliary,
            RingKind::Events | RingKind::Bpf => StreamKind::Events,
            RingKind::Samples | RingKind::Mappings => StreamKind::Samples,
        };
        table!(Stream {
            id: slot.stream,
            kind: kind,
            cpu: if slot.is_recorded { slot.cpu as i32 } else { -1 },
            opened_ns: opened_ns,
            ring_bytes: slot.ring.len_bytes() as u64,
        })
    }

    /// A history and a part are made of whole batches, so small ones need small batches.
    fn batch_bytes(&self) -> usize {
        let options = &self.options;
        let of_history =
            options.overwrite.then(|| output::history_bytes_per_cpu(options, self.cpu_count()) / 4);
        let of_part = options.switch_bytes.and_then(|bytes| usize::try_from(bytes.get()).ok());
        of_history.or(of_part).map_or(BATCH_BYTES, |bytes| bytes.clamp(1 << 10, BATCH_BYTES))
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        let mut events = std::mem::take(&mut self.plan.trials);
        for slot in self.slots.drain(..) {
            events.extend(lock(&slot.events.0).drain(..).map(|open| open.event));
        }
        close_in_background(events);
    }
}

fn is_slow(planned: &Planned) -> bool {
    planned.pace == Some(Pace::Slow)
}

fn waits_for_exec(planned: &Planned) -> bool {
    planned.schema.attr().enable_on_exec() == 1
}
