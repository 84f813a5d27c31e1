//! The scheduler's events from BPF programs: when they are used, and their way into the streams.

use std::os::fd::AsFd;

use ringscope_bpf::{
    self as bpf, Expander, Programs, Repeats, Settings, TargetSettings, Tracepoint, WaitRing,
    WaitSettings,
};
use ringscope_protocol::batch::EntryHandle;
use ringscope_protocol::payload::{Loss, Schema};
use ringscope_protocol::perf::Records;

use super::ring_size;
use crate::error::Error;
use crate::options::{Options, SchedulerSource};
use crate::target::Target;
use crate::threads::{Bell, Watcher};

/// The loaded programs, as part of a plan.
pub struct BpfEvents {
    pub programs: Programs,
    /// Each of their events starts a new part.
    triggers: Vec<Tracepoint>,
}

impl BpfEvents {
    /// The inner error says why perf events are used instead.
    pub fn load(
        options: &Options,
        target: &Target,
        waits: Option<&WaitSettings>,
        of_target: Option<&TargetSettings>,
    ) -> Result<Result<Self, String>, Error> {
        let is_required = options.scheduler_source == SchedulerSource::Bpf;
        if options.scheduler_source == SchedulerSource::Perf {
            return Ok(Err("--scheduler-source asked for them".to_owned()));
        }
        if !options.events.is_empty() {
            let conflict = "-e replaces the default events, and is read through perf events; \
                            leave out -e or --scheduler-source bpf";
            let reason = "-e chose the events".to_owned();
            return if is_required { Err(Error::Conflict(conflict)) } else { Ok(Err(reason)) };
        }
        let ring_bytes = ring_size::of_bpf(options, target.cpus.len());
        let loaded =
            Programs::load(&Settings { cpus: &target.cpus, ring_bytes, waits, target: of_target });
        match loaded.map_err(|error| format!("BPF cannot be used: {error}")) {
            Ok(programs) => Ok(Ok(Self { programs, triggers: Vec::new() })),
            Err(reason) if is_required => Err(Error::refused(reason)),
            Err(reason) => Ok(Err(reason)),
        }
    }

    pub fn take_waits(&mut self) -> Result<WaitRing, Error> {
        self.programs.take_waits().map_err(|error| Error::refused(error.to_string()))
    }

    pub fn find(&self, name: &str) -> Option<Tracepoint> {
        self.programs.tracepoints().iter().copied().find(|it| it.name() == name)
    }

    /// Returns false if no program records the event of this name.
    pub fn trigger_on(&mut self, name: &str) -> bool {
        self.find(name).map(|tracepoint| self.triggers.push(tracepoint)).is_some()
    }

    pub fn schemas(&self, first_index: u32) -> Vec<Schema> {
        let describe = |(tracepoint, index): (&Tracepoint, u32)| {
            let mut schema = tracepoint.describe();
            schema.index = index;
            schema
        };
        self.programs.tracepoints().iter().zip(first_index..).map(describe).collect()
    }

    /// Rings a CPU's bell whenever its ring is filling up.
    pub fn watch(&mut self, bells: Vec<(u32, Bell)>) -> Result<Watcher, Error> {
        let mut wakeups =
            self.programs.take_wakeups().map_err(|e| Error::refused(e.to_string()))?;
        let fd = wakeups.as_fd().try_clone_to_owned();
        let fd = fd.map_err(|cause| Error::io("wait for the BPF programs", cause))?;
        Watcher::new("wakeups", fd, move |_| {
            for cpu in &mut wakeups {
                bells.iter().filter(|(it, _)| *it == cpu).for_each(|(_, bell)| bell.ring());
            }
        })
    }

    /// `first_index` is the one that [`schemas`](Self::schemas) got.
    pub fn stream(&self, ring: bpf::Ring, first_index: u32) -> BpfStream {
        let tracepoints = self.programs.tracepoints().iter().zip(first_index..);
        BpfStream {
            ring,
            expander: Expander::default(),
            repeats: Repeats::default(),
            events: tracepoints.map(|(&tracepoint, schema)| (tracepoint, schema, 0)).collect(),
            reported_cost_ns: 0,
            trigger_ids: self.triggers.iter().flat_map(|it| it.describe().ids).collect(),
        }
    }
}

/// What a packer needs for one ring of the programs.
pub struct BpfStream {
    ring: bpf::Ring,
    pub expander: Expander,
    pub repeats: Repeats<EntryHandle>,
    /// Each with the index of its schema, and the losses that have been reported.
    events: Vec<(Tracepoint, u32, u64)>,
    trigger_ids: Vec<u64>,
    reported_cost_ns: u64,
}

impl BpfStream {
    /// What was lost since the last call.
    pub fn new_losses(&mut self, stream: u32) -> Vec<Loss> {
        let grown = |(tracepoint, schema, reported): &mut (Tracepoint, u32, u64)| {
            let count = self.ring.lost(*tracepoint) - *reported;
            *reported += count;
            (count > 0).then_some(Loss { count, stream, schema: *schema })
        };
        self.events.iter_mut().filter_map(grown).collect()
    }

    /// What the programs have cost since the last call.
    pub fn new_cost_ns(&mut self) -> u64 {
        let added_ns = self.ring.cost_ns().saturating_sub(self.reported_cost_ns);
        self.reported_cost_ns += added_ns;
        added_ns
    }

    pub fn has_triggers(&self) -> bool {
        !self.trigger_ids.is_empty()
    }

    pub fn has_trigger_in(&self, expanded: &[u8]) -> bool {
        let events = Records::new(expanded).filter(|record| record.kind().is_event());
        let mut ids = events.filter_map(|record| record.identifier());
        self.has_triggers() && ids.any(|id| self.trigger_ids.contains(&id))
    }
}
