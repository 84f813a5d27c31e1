//! Each process's newest counters and timers, to the model's tables.

use ringscope_model::{CounterShare, CounterTotal, Model, TimerTotal};
use ringscope_protocol::probe::{self, Share};
use rustc_hash::FxHashMap;

const SOURCE: &str = "probe";

/// The process, whether it is a timer, the category and the name.
type TotalKey = (u64, bool, String, String);

/// Where each total is in its table.
#[derive(Default)]
pub(super) struct ProbeTotals(FxHashMap<TotalKey, usize>);

impl ProbeTotals {
    pub fn replace(
        &mut self,
        probe::Totals { process, pid, totals, .. }: probe::Totals,
        model: &mut Model,
    ) {
        for total in totals {
            let (source, category, name) = (SOURCE.to_owned(), total.category, total.name);
            let place = self.0.entry((process, total.is_timer, category.clone(), name.clone()));
            let threads = total.shares.into_iter().map(share).collect();
            if total.is_timer {
                let [total_ns, min_ns, max_ns] =
                    [total.total, total.min_ns, total.max_ns].map(|ns| ns as i64);
                let intervals = total.intervals;
                let timer = TimerTotal {
                    source,
                    category,
                    name,
                    pid,
                    intervals,
                    total_ns,
                    min_ns,
                    max_ns,
                    threads,
                };
                let index = *place.or_insert_with(|| model.totals.add_timer(Default::default()));
                *model.totals.timer_mut(index) = timer;
            } else {
                let counter = CounterTotal {
                    source,
                    category,
                    name,
                    pid,
                    total: (total.total as i64).into(),
                    threads,
                };
                let index = *place.or_insert_with(|| model.totals.add_counter(Default::default()));
                *model.totals.counter_mut(index) = counter;
            }
        }
    }
}

/// Threads often share a name, so it comes with the tid.
fn share(Share { tid, thread_name, value, .. }: Share) -> CounterShare {
    let thread =
        if tid == 0 { "other threads".to_owned() } else { format!("{thread_name} ({tid})") };
    CounterShare { thread, value: value as i64 }
}
