//! Each process's newest counters and timers, to the model's tables.

use std::collections::hash_map::Entry;

use ringscope_model::{CounterShare, CounterTotal, Model, TimerTotal};
use ringscope_protocol::probe::{self, Share};
use rustc_hash::FxHashMap;

const SOURCE: &str = "probe";

/// The process, whether it is a timer, the category and the name.
type Key = (u64, bool, String, String);

/// Where each total is in its table.
#[derive(Default)]
pub(super) struct Totals(FxHashMap<Key, usize>);

impl Totals {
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
                put(&mut model.timers, place, timer);
            } else {
                let counter = CounterTotal {
                    source,
                    category,
                    name,
                    pid,
                    total: (total.total as i64).into(),
                    threads,
                };
                put(&mut model.counters, place, counter);
            }
        }
    }
}

fn put<T>(table: &mut Vec<T>, place: Entry<'_, Key, usize>, row: T) {
    let index = *place.or_insert(table.len());
    match table.get_mut(index) {
        Some(old) => *old = row,
        None => table.push(row),
    }
}

/// Threads often share a name, so it comes with the tid.
fn share(Share { tid, thread_name, value, .. }: Share) -> CounterShare {
    let thread =
        if tid == 0 { "other threads".to_owned() } else { format!("{thread_name} ({tid})") };
    CounterShare { thread, value: value as i64 }
}
