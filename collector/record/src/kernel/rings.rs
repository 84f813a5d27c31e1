//! Makes the rings, as large as the limit on locked memory allows.

use std::sync::Arc;

use ringscope_perf::{self as perf, CpuSet, Ring};

use super::open::{OpenEvent, RingEvents, runs_on};
use super::plan::{Plan, Planned, RingKind};
use crate::error::Error;
use crate::notice::Notifier;
use crate::options::Options;
use crate::target::Target;
use crate::threads::lock;

/// Holds the busiest CPU's events for tens of milliseconds in which its reader cannot run.
const DEFAULT_BYTES: usize = 4 << 20;
/// The default for all CPUs of a large machine together.
const DEFAULT_TOTAL_BYTES: usize = 256 << 20;
/// What the kernel grants any user for each CPU, and what perf uses.
const MODEST_BYTES: usize = 512 << 10;

/// One ring, which is one stream.
pub struct Slot {
    pub stream: u32,
    pub cpu: u32,
    pub kind: RingKind,
    pub ring: Arc<Ring>,
    pub events: RingEvents,
    /// Its CPU is one of those to record. The others' rings only follow tasks.
    pub is_recorded: bool,
    pub was_online: bool,
}

/// One ring of each kind that is needed, on every CPU: an offline one may come back.
pub fn make(
    plan: &Plan,
    options: &Options,
    target: &Target,
    notifier: &Notifier,
) -> Result<Vec<Slot>, Error> {
    let (present, online) = (CpuSet::present()?, CpuSet::online()?);
    let default_bytes = match crate::host::may_lock_memory() {
        true => (DEFAULT_TOTAL_BYTES / present.len()).clamp(MODEST_BYTES, DEFAULT_BYTES),
        false => MODEST_BYTES,
    };
    // A flight recorder's size is that of its history.
    let asked_bytes = options.ring_bytes.filter(|_| !options.overwrite);
    let wanted_bytes = |cpu, kind| match kind {
        RingKind::Mappings => default_bytes.min(MODEST_BYTES * 2) / 4,
        _ if !target.cpus.contains(cpu) => MODEST_BYTES,
        RingKind::Events => asked_bytes.unwrap_or(default_bytes),
        RingKind::Samples => asked_bytes.or(plan.sample_ring_bytes).unwrap_or(default_bytes),
    };
    let mut places = Vec::new();
    for kind in [RingKind::Events, RingKind::Samples, RingKind::Mappings] {
        let is_used =
            |&cpu: &u32| plan.events.iter().any(|e| e.ring == kind && runs_on(e, cpu, target));
        places.extend(present.iter().filter(is_used).map(|cpu| (cpu, kind)));
    }

    let make_all = |max_bytes: usize| {
        let mut slots = Vec::new();
        for &(cpu, kind) in &places {
            let make = if kind == RingKind::Mappings { Ring::eager_on_cpu } else { Ring::on_cpu };
            let ring = match make(cpu, wanted_bytes(cpu, kind).min(max_bytes)) {
                Err(perf::Error::CpuOffline(_)) => continue,
                ring => ring?,
            };
            slots.push(Slot {
                stream: slots.len() as u32 + 1,
                cpu,
                kind,
                ring: Arc::new(ring),
                events: RingEvents::default(),
                is_recorded: target.cpus.contains(cpu),
                was_online: online.contains(cpu),
            });
        }
        Ok(slots)
    };
    let largest_bytes =
        places.iter().map(|&(cpu, kind)| wanted_bytes(cpu, kind)).max().unwrap_or(0);
    // Root has no lock limit, and would find the end of memory the hard way.
    let affordable_bytes =
        usize::try_from(crate::host::memory_bytes() / 4).unwrap_or(usize::MAX) / places.len();
    let mut max_bytes = if largest_bytes > affordable_bytes {
        1 << affordable_bytes.max(MODEST_BYTES).ilog2()
    } else {
        usize::MAX
    };
    let mut reason = "they may take a quarter of the machine's memory";
    loop {
        match make_all(max_bytes) {
            Err(perf::Error::LockLimit { len_bytes }) if len_bytes > rustix::param::page_size() => {
                max_bytes = max_bytes.min(largest_bytes.next_power_of_two()) / 2;
                reason = "the limit on locked memory allows no more (`ulimit -l`, sysctl kernel.perf_event_mlock_kb)";
            }
            Ok(slots)
                if max_bytes < largest_bytes
                    && (asked_bytes.is_some() || max_bytes < MODEST_BYTES) =>
            {
                notifier.say(format!(
                    "shrank the rings from {} KiB to {} KiB: {reason}",
                    largest_bytes >> 10,
                    max_bytes >> 10
                ));
                return Ok(slots);
            }
            outcome => return Ok(outcome?),
        }
    }
}

/// Connects events to the rings of their CPU.
pub fn connect(
    events: Vec<OpenEvent>,
    plan: &[Planned],
    slots: &[Slot],
    cpu: u32,
) -> Result<(), Error> {
    let slots: Vec<&Slot> = slots.iter().filter(|slot| slot.cpu == cpu).collect();
    for open in events {
        if let Some(slot) = slots.iter().find(|slot| slot.kind == plan[open.schema].ring) {
            open.event.write_to(&slot.ring)?;
            lock(&slot.events.0).push(open);
        }
    }
    Ok(())
}
