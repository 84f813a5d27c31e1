//! Makes the rings, as large as the limit on locked memory allows.

use std::sync::Arc;

use ringscope_perf::{self as perf, CpuSet, Ring};

use super::open::{OpenEvent, RingEvents, runs_on};
use super::plan::{Plan, Planned, RingKind};
use super::reader::Feed;
use super::ring_size::{self, MODEST_BYTES};
use crate::error::Error;
use crate::notice::Notifier;
use crate::options::Options;
use crate::target::Target;
use crate::threads::lock;

/// One ring, which is one stream.
pub struct Slot {
    pub stream: u32,
    pub cpu: u32,
    pub kind: RingKind,
    pub ring: Feed,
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
        true => ring_size::by_default(present.len()),
        false => MODEST_BYTES,
    };
    let asked_bytes = ring_size::asked(options);
    let wanted_bytes = |cpu, kind| match kind {
        RingKind::Mappings => default_bytes.min(MODEST_BYTES * 2) / 4,
        _ if !target.cpus.contains(cpu) => MODEST_BYTES,
        RingKind::Events if plan.bpf.is_some() && options.added_events.is_empty() => {
            asked_bytes.unwrap_or(default_bytes.min(MODEST_BYTES * 2))
        }
        RingKind::Events | RingKind::Bpf => asked_bytes.unwrap_or(default_bytes),
        RingKind::Samples => asked_bytes.or(plan.sample_ring_bytes).unwrap_or(default_bytes),
    };
    let mut places = Vec::new();
    for kind in [RingKind::Events, RingKind::Samples, RingKind::Mappings] {
        let is_used =
            |&cpu: &u32| plan.events.iter().any(|e| e.ring == kind && runs_on(e, cpu, target));
        places.extend(present.iter().filter(is_used).map(|cpu| (cpu, kind)));
    }

    let bpf_rings = || plan.bpf.iter().flat_map(|bpf| bpf.programs.rings());
    let make_all = |max_bytes: usize| {
        let bpf_slot = |((cpu, ring), stream)| Slot {
            stream,
            cpu,
            kind: RingKind::Bpf,
            ring: Feed::Bpf(ring),
            events: RingEvents::default(),
            is_recorded: true,
            was_online: online.contains(cpu),
        };
        let mut slots: Vec<Slot> = bpf_rings().zip(1..).map(bpf_slot).collect();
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
                ring: Feed::Perf(Arc::new(ring)),
                events: RingEvents::default(),
                is_recorded: target.cpus.contains(cpu),
                was_online: online.contains(cpu),
            });
        }
        Ok(slots)
    };
    let largest_bytes =
        places.iter().map(|&(cpu, kind)| wanted_bytes(cpu, kind)).max().unwrap_or(0);
    let mut max_bytes = ring_size::affordable(places.len() + bpf_rings().count());
    let mut reason = "they may take a quarter of the machine's memory";
    loop {
        match make_all(max_bytes) {
            Err(perf::Error::LockLimit { len_bytes }) if len_bytes > rustix::param::page_size() => {
                max_bytes = max_bytes.min(largest_bytes).next_power_of_two() / 2;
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
        if let Some(slot) = slots.iter().find(|slot| slot.kind == plan[open.schema].ring)
            && let Some(ring) = slot.ring.perf()
        {
            open.event.write_to(ring)?;
            lock(&slot.events.0).push(open);
        }
    }
    Ok(())
}
