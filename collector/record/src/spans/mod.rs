//! Regions from any binary: uprobes on a function's entry and exits, or on two USDT probes.
//!
//! The events follow the target's tasks, so other processes that run the same file get no breakpoints.

mod collector;
mod events;
mod locate;
mod pairing;
mod sites;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use ringscope_perf::{self as perf, CpuSet, Event, Ring, Scope, now_ns};

use crate::deadlines::Deadlines;
use crate::error::Error;
use crate::kernel::{self, OpenEvent, Planned, RingEvents};
use crate::notice::Notifier;
use crate::return_addresses::ReturnAddresses;
use crate::source::{Context, Setup, Source};
use crate::span_writer::SpanWriter;
use crate::target::{Target, Who};
use crate::threads::lock;
use crate::worker::Worker;
use collector::{CpuRing, HitCollector};
use events::HitDecoder;
use pairing::Pairing;
use sites::Sites;

/// For each CPU, and for all together. A CPU that does nothing but hit probes fills it in 50 ms.
const RING_BYTES: usize = 8 << 20;
const ALL_RINGS_BYTES: usize = 256 << 20;

pub fn prepare(
    setup: &Setup<'_>,
    returns: &Arc<ReturnAddresses>,
) -> Result<Option<Box<dyn Source>>, Error> {
    let (options, target) = (setup.options, setup.target);
    if options.spans.is_empty() {
        return Ok(None);
    }
    let (mut sites, pids) = (Sites::default(), target.processes());
    for request in &options.spans {
        sites.add(request, locate::open(&request.file, &pids)?, setup.notifier)?;
    }
    let mut schemas = events::define(&sites)?;
    let mut anchors = Vec::new();
    if target.is_tasks() && !events::bind_to_tasks(&mut schemas) {
        let cpu = CpuSet::online()?.iter().next();
        anchors =
            schemas.iter().map(|it| it.open(Scope::AllTasks, cpu)).collect::<Result<_, _>>()?;
        setup.notifier.say(
            "before Linux 6.12, --span also slows the other processes that run the probed code",
        );
    }
    let waits_for_exec = matches!(target.who, Who::Command) && !options.start_disabled;
    schemas.iter_mut().for_each(|it| it.attr_mut().set_enable_on_exec(waits_for_exec.into()));
    let default_bytes = RING_BYTES.min(1 << (ALL_RINGS_BYTES / target.cpus.len()).ilog2());
    Ok(Some(Box::new(Spans {
        decoder: Some(HitDecoder::new(&schemas)?),
        planned: schemas.into_iter().map(Planned::new).collect(),
        sites,
        returns: returns.clone(),
        rings: Vec::new(),
        ring_bytes: options.ring_bytes.filter(|_| !options.overwrite).unwrap_or(default_bytes),
        _anchors: anchors,
        is_enabled: !options.start_disabled,
        waits_for_exec,
        ignored_pid: (!target.is_tasks()).then(std::process::id),
        deadlines: options.deadlines.clone(),
        notifier: setup.notifier.clone(),
        switched_ns: Arc::default(),
        worker: None,
    })))
}

/// The functions of a program or a library, and its USDT probes as `PROVIDER:NAME`, each in order.
pub fn list_probes(file: &Path) -> Result<[BTreeSet<String>; 2], Error> {
    let files = locate::open(file, &BTreeSet::new())?;
    let functions = files.iter().flat_map(|file| &file.functions).filter(|it| !it.is_piece);
    let probes =
        files.iter().flat_map(|file| &file.probes).map(|it| format!("{}:{}", it.provider, it.name));
    Ok([functions.map(|it| it.name.clone()).collect(), probes.collect()])
}

struct Spans {
    sites: Sites,
    planned: Vec<Planned>,
    decoder: Option<HitDecoder>,
    returns: Arc<ReturnAddresses>,
    rings: Vec<CpuRing>,
    ring_bytes: usize,
    /// Events of all tasks that stay disabled, and only keep the breakpoints in place.
    _anchors: Vec<Event>,
    is_enabled: bool,
    waits_for_exec: bool,
    ignored_pid: Option<u32>,
    deadlines: Vec<(String, Duration)>,
    notifier: Notifier,
    switched_ns: Arc<AtomicU64>,
    worker: Option<Worker<HitCollector>>,
}

impl Spans {
    fn connect(&self, cpu: u32, events: Vec<OpenEvent>) -> Result<(), Error> {
        if let Some(ring) = self.rings.iter().find(|ring| ring.cpu == cpu) {
            events.iter().try_for_each(|open| open.event.write_to(&ring.ring))?;
            lock(&ring.events.0).extend(events);
        }
        Ok(())
    }

    fn switch(&self, on: bool) -> Result<(), Error> {
        for ring in &self.rings {
            for open in lock(&ring.events.0).iter() {
                if on { open.event.enable() } else { open.event.disable() }?;
            }
        }
        Ok(())
    }
}

impl Source for Spans {
    fn attach(&mut self, target: &Target) -> Result<(), Error> {
        for cpu in target.cpus.iter() {
            let opened = Ring::on_cpu(cpu, self.ring_bytes).map(Arc::new).and_then(|ring| {
                self.rings.push(CpuRing { cpu, ring, events: RingEvents::default() });
                kernel::on_cpu(&self.planned, target, cpu)
            });
            match opened {
                Err(perf::Error::CpuOffline(_)) => {}
                events => self.connect(cpu, events?)?,
            }
        }
        let on_tasks = kernel::on_tasks(&self.planned, target, &target.cpus, &self.notifier)?;
        on_tasks.into_iter().try_for_each(|(cpu, events)| self.connect(cpu, events))
    }

    fn start(&mut self, context: &Context) -> Result<(), Error> {
        let Sites { spans, sites, .. } = std::mem::take(&mut self.sites);
        let has_return_probes = spans.iter().any(|span| span.has_return_probe);
        let deadlines = Deadlines::new(&self.deadlines, &context.misses);
        let pairing = Pairing::new(spans, SpanWriter::new(context.open_stream(), false), deadlines);
        let (rings, decoder) =
            (self.rings.clone(), self.decoder.take().expect("a source is started once"));
        let collector = HitCollector::new(
            rings,
            decoder,
            sites,
            pairing,
            self.returns.clone(),
            self.ignored_pid,
            self.switched_ns.clone(),
        );
        let worker = self.worker.insert(Worker::start("spans", collector, context.flush_interval)?);
        if has_return_probes {
            self.returns.connect(worker.prompter());
        }
        if self.is_enabled && !self.waits_for_exec { self.switch(true) } else { Ok(()) }
    }

    fn set_enabled(&mut self, enabled: bool) -> Result<(), Error> {
        self.is_enabled = enabled;
        self.switch(enabled)?;
        if !enabled {
            self.switched_ns.store(now_ns(), Ordering::Relaxed);
        }
        Ok(())
    }

    fn cpu_online(&mut self, cpu: u32, target: &Target) -> Result<(), Error> {
        let events = kernel::on_cpu(&self.planned, target, cpu)?;
        for ring in self.rings.iter().filter(|ring| ring.cpu == cpu) {
            lock(&ring.events.0).retain(|open| !open.is_cpu_wide);
        }
        self.connect(cpu, events)?;
        self.switch(self.is_enabled)
    }

    fn flush(&mut self) {
        self.worker.iter().for_each(Worker::flush);
    }

    fn stop(&mut self) {
        // An event that cannot be disabled is closed soon anyway.
        let _ = self.switch(false);
    }

    fn finish(&mut self) {
        self.worker.take().into_iter().for_each(Worker::finish);
    }
}
