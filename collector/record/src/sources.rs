//! The list of all sources.

use crate::batch::Receive;
use crate::error::Error;
use crate::kernel::{Kernel, Plan};
use crate::source::{Setup, Source};
use crate::{counters, function_tracer, probe, profile, trace2};

/// Makes the sources that `setup.options` ask for. One that feeds another comes before it: they
/// are started from the last to the first, and all else happens in this order.
pub fn prepare(
    setup: &mut Setup<'_>,
    receive: Option<Receive>,
) -> Result<Vec<Box<dyn Source>>, Error> {
    let mut plan = Plan::new(setup.options, setup.target, setup.notifier)?;
    if let Some(receive) = receive {
        plan.hand_over_all(receive);
    }
    let others = [
        profile::prepare(setup, &mut plan)?,
        trace2::prepare(setup)?,
        counters::prepare(setup)?,
        probe::prepare(setup)?,
        function_tracer::prepare(setup)?,
    ];
    let kernel: Box<dyn Source> = Box::new(Kernel::new(plan, setup));
    Ok([kernel].into_iter().chain(others.into_iter().flatten()).collect())
}
