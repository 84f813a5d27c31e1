//! The totals of programs' own counters and timers.

use ringscope_model::{CounterShare, CounterTotal, Model, TimerTotal};
use serde::{Deserialize, Serialize};

use super::Filter;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CountersReport {
    pub counters: Vec<CounterTotal>,
    pub timers: Vec<TimerTotal>,
}

/// A total has no time, so the filter's window does not narrow it. Its threads choose the shares
/// that are listed.
pub fn counters(model: &Model, filter: &Filter) -> CountersReport {
    // A share is called `name`, or `name (tid)`.
    let is_called = |share: &CounterShare, wanted: &String| {
        let parts = share.thread.strip_suffix(')').and_then(|rest| rest.rsplit_once(" ("));
        share.thread == *wanted || parts.is_some_and(|(name, tid)| name == wanted || tid == wanted)
    };
    let keep_shares = |shares: &mut Vec<CounterShare>| {
        shares.retain(|share| {
            filter.threads.is_empty() || filter.threads.iter().any(|it| is_called(share, it))
        });
        filter.threads.is_empty() || !shares.is_empty()
    };
    let (mut counters, mut timers) = (model.counters.clone(), model.timers.clone());
    counters
        .retain_mut(|counter| filter.allows_pid(counter.pid) && keep_shares(&mut counter.threads));
    timers.retain_mut(|timer| filter.allows_pid(timer.pid) && keep_shares(&mut timer.threads));
    counters.sort_by(|a, b| (&a.category, &a.name, a.pid).cmp(&(&b.category, &b.name, b.pid)));
    timers.sort_by(|a, b| (&a.category, &a.name, a.pid).cmp(&(&b.category, &b.name, b.pid)));
    CountersReport { counters, timers }
}

/// The largest share over the mean share: 1 if the work was spread evenly. `None` for one thread.
pub fn imbalance(shares: &[CounterShare]) -> Option<f64> {
    let values = || shares.iter().map(|share| share.value as f64);
    let mean = values().sum::<f64>() / shares.len() as f64;
    (shares.len() > 1 && mean > 0.0).then(|| values().fold(0.0, f64::max) / mean)
}
