//! The list of all sources.

use std::sync::Arc;

use crate::batch::Receive;
use crate::error::Error;
use crate::kernel::{Kernel, Plan};
use crate::source::{Setup, Source};
use crate::target_programs::{self, TargetPrograms};
use crate::{
    counters, function_tracer, probe, processes, profile, quotas, spans, stalls, syscalls, trace2,
    waits,
};

/// Makes the sources that `setup.options` ask for. One that feeds another comes before it: they
/// are started from the last to the first, and all else happens in this order.
pub fn prepare(
    setup: &mut Setup<'_>,
    receive: Option<Receive>,
) -> Result<Vec<Box<dyn Source>>, Error> {
    // Waits are part of the default set, and a program that takes the records itself gets none.
    let has_waits = setup.options.events.is_empty() && receive.is_none();
    let bpf_waits = waits::bpf_settings(setup).filter(|_| has_waits);
    let returns = Arc::default();
    let spans = spans::prepare(setup, &returns)?;
    let of_target = target_programs::settings(setup, syscalls::settings(setup.options)?);
    let (options, bpf_target) = (setup.options, Some(&of_target).filter(|_| receive.is_none()));
    let mut plan =
        Plan::new(options, setup.target, setup.notifier, bpf_waits.as_ref(), bpf_target)?;
    let loaded = plan.bpf.as_mut().and_then(|bpf| bpf.programs.take_target());
    let (programs, rings) = TargetPrograms::prepare(setup, &of_target, loaded)?.unzip();
    let (process_ring, calls, stretch_ring) = match rings {
        Some(it) => (Some(it.processes), it.syscalls.zip(Some(it.members)), it.stretches),
        None => (None, None, None),
    };
    let processes = processes::prepare(process_ring, has_waits, &mut plan.task_listener)?;
    let bpf = plan.bpf.as_mut().filter(|_| bpf_waits.is_some());
    let wait_ring = bpf.map(|bpf| bpf.take_waits()).transpose()?;
    if let Some(receive) = receive {
        plan.hand_over_all(receive);
    }
    let (profile, sampler) =
        profile::prepare(setup, &mut plan, wait_ring.is_some(), returns)?.unzip();
    let sampler = sampler.filter(|_| has_waits);
    let others = [
        sampler.clone().and_then(quotas::prepare),
        sampler.map(|sampler| waits::prepare(setup, wait_ring, sampler)).transpose()?,
        profile,
        trace2::prepare(setup)?,
        counters::prepare(setup)?,
        probe::prepare(setup)?,
        function_tracer::prepare(setup)?,
        programs,
        processes,
        calls.map(|(ring, members)| syscalls::prepare(setup, ring, members)),
        spans,
        stalls::prepare(setup, stretch_ring),
    ];
    let kernel: Box<dyn Source> = Box::new(Kernel::new(plan, setup));
    Ok([kernel].into_iter().chain(others.into_iter().flatten()).collect())
}
