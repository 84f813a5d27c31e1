//! Unwinds samples on the packer threads, so that no copy of a stack goes any further.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use ringscope_perf::Ring;
use ringscope_protocol::payload::Schema;
use ringscope_protocol::perf::{AttrFlag, EventAttr, Records, Sample, event_type};
use ringscope_protocol::profile::{SampleMeasure, SampledEvent, StackSample};
use ringscope_stacks::{Arch, Place, Unwinder};

use super::events::OFF_CPU;
use super::mappings::Mappings;
use super::namer::{Unwound, Work};
use crate::entry::Cut;
use crate::kernel::Tap;
use crate::queue;
use crate::threads::lock;

/// The software events `cpu-clock` and `task-clock`, and the hardware events that count cycles.
const CLOCK_CONFIGS: [u64; 2] = [0, 1];
const CYCLES_CONFIGS: [u32; 3] = [0, 6, 9];

thread_local! {
    static UNWINDER: RefCell<Unwinder> =
        RefCell::new(Unwinder::new(Arch::from_name(std::env::consts::ARCH)));
}

pub struct Sampler {
    mappings: Arc<Mappings>,
    namer: queue::Sender<Work>,
    /// Each event's index and attr, by the ids of its descriptors.
    events: Mutex<Arc<HashMap<u64, (u32, EventAttr)>>>,
    /// By CPU.
    watermarks_ns: Mutex<HashMap<u32, u64>>,
}

impl Sampler {
    pub fn new(mappings: Arc<Mappings>, namer: queue::Sender<Work>) -> Self {
        Self { mappings, namer, events: Mutex::default(), watermarks_ns: Mutex::default() }
    }

    fn unwind(&self, sample: &Sample<'_>, attr: &EventAttr, unwinder: &mut Unwinder) -> Unwound {
        let mut row = StackSample::default();
        row.time_ns = sample.origin.time_ns.unwrap_or(0);
        row.pid = sample.origin.pid.unwrap_or(0);
        row.tid = sample.origin.tid.unwrap_or(0);
        row.weight = sample.period.unwrap_or(attr.period);
        let user_address = sample.ip.filter(|ip| ip >> 63 == 0);
        let space = self.mappings.space(row.pid, row.time_ns, user_address);
        let mut places = Vec::new();
        let ending = unwinder.unwind(sample, attr, &space, &mut places);
        Unwound { row, places, ending }
    }
}

impl Tap for Sampler {
    fn connect(&self, cpus: &[u32], mapping_rings: Vec<Arc<Ring>>) {
        lock(&self.watermarks_ns).extend(cpus.iter().map(|&cpu| (cpu, 0)));
        self.mappings.set_rings(mapping_rings);
    }

    fn describe(&self, schemas: &[Schema]) {
        let (mut by_id, mut described) = (HashMap::new(), Vec::new());
        for schema in schemas {
            let Some(attr) = EventAttr::parse(&schema.attr) else { continue };
            if attr.sample_type & ringscope_protocol::perf::sample_type::IP != 0 {
                by_id.extend(schema.ids.iter().map(|&id| (id, (described.len() as u32, attr))));
                described.push(sampled_event(&schema.name, &attr));
            }
        }
        self.namer.send_now(Work::Events(described), 0);
        *lock(&self.events) = Arc::new(by_id);
    }

    fn records(&self, cpu: u32, bytes: &[u8]) {
        self.mappings.catch_up();
        let events = lock(&self.events).clone();
        let (mut samples, mut len_bytes) = (Vec::new(), 0);
        UNWINDER.with_borrow_mut(|unwinder| {
            for record in Records::new(bytes) {
                if let Some((index, attr)) = record.identifier().and_then(|id| events.get(&id))
                    && let Some(sample) = Sample::parse(record, attr)
                {
                    let mut unwound = self.unwind(&sample, attr, unwinder);
                    (unwound.row.event_index, unwound.row.cpu) = (*index, cpu);
                    len_bytes +=
                        size_of::<Unwound>() + unwound.places.capacity() * size_of::<Place>();
                    samples.push(unwound);
                }
            }
        });
        self.namer.send(Work::Samples(samples), len_bytes);
    }

    fn watermark(&self, cpu: u32, time_ns: u64) {
        let mut watermarks_ns = lock(&self.watermarks_ns);
        let lowest = |all: &HashMap<u32, u64>| all.values().copied().min().unwrap_or(0);
        let before_ns = lowest(&watermarks_ns);
        watermarks_ns.insert(cpu, time_ns);
        let lowest_ns = lowest(&watermarks_ns);
        drop(watermarks_ns);
        if lowest_ns > before_ns {
            self.namer.send(Work::Watermark(lowest_ns), 0);
            self.mappings.forget_before(lowest_ns);
        }
    }

    fn pass_on(&self, cut: &Cut) {
        self.namer.send_now(Work::Cut(cut.clone()), 0);
    }

    fn stores_events(&self) -> bool {
        true
    }
}

fn sampled_event(name: &str, attr: &EventAttr) -> SampledEvent {
    let mut event = SampledEvent::default();
    event.name = name.to_owned();
    event.stack_bytes = attr.sample_stack_user;
    event.measure = match attr.event_type {
        _ if name == OFF_CPU => SampleMeasure::OffCpu,
        event_type::SOFTWARE if CLOCK_CONFIGS.contains(&attr.config) => SampleMeasure::CpuTime,
        _ => SampleMeasure::Occurrences,
    };
    // On a hybrid machine, the upper half of the config names the kind of core.
    let is_cycles =
        attr.event_type == event_type::HARDWARE && CYCLES_CONFIGS.contains(&(attr.config as u32));
    if is_cycles && attr.has(AttrFlag::Frequency) {
        event.interval_ns = 1_000_000_000 / attr.period.max(1);
    }
    event
}
