//! What each record of a perf ring has cost the task that it came from.

use ringscope_perf::unit_costs::UnitCosts;
use ringscope_perf::{Schema, sys};

use super::open::cpu_wide_scope;
use super::plan::{Plan, Planned, RingKind};
use crate::target::Target;

#[derive(Clone, Copy, Default)]
pub struct Prices {
    event_ns: u64,
    sample_ns: u64,
    /// For each switch while a paced clock runs at its full rate. Its pacer counts those.
    pub paced_timer_ns: u64,
}

impl Prices {
    /// If the trial events cannot be opened, neither can the real ones, which then says why.
    pub fn measure(plan: &Plan, target: &Target) -> Self {
        let sampled = plan.events.iter().find(|event| event.ring == RingKind::Samples);
        let costs = UnitCosts::measure(sampled.map(|event| &event.schema)).unwrap_or_default();
        let follows_tasks = |event: &&Planned| cpu_wide_scope(event, target).is_none();
        let on_tasks = || plan.events.iter().filter(follows_tasks).map(|event| &event.schema);
        // The two records of a switch are then all that tells how often the timer was set.
        let times_each_switch =
            on_tasks().any(is_clock) && on_tasks().any(|it| it.attr().context_switch() == 1);
        let is_paced = plan.events.iter().any(|event| event.pace.is_some());
        let timer_ns = if times_each_switch && !is_paced { costs.timer_ns / 2 } else { 0 };
        let (event_ns, sample_ns) = (costs.record_ns + timer_ns, costs.sample_ns);
        Self { event_ns, sample_ns, paced_timer_ns: costs.timer_ns }
    }

    pub fn of_record_ns(self, ring: RingKind) -> u64 {
        if ring == RingKind::Samples { self.sample_ns } else { self.event_ns }
    }
}

fn is_clock(schema: &Schema) -> bool {
    let attr = schema.attr();
    attr.type_ == sys::PERF_TYPE_SOFTWARE && attr.config <= sys::PERF_COUNT_SW_TASK_CLOCK.into()
}
