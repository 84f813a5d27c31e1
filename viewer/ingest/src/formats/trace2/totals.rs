//! The counters and timers of one process, in both dialects.
//!
//! Merged Git writes a total as `counter`, and a thread's share as `th_counter`. The earlier
//! dialect writes both as `counter`, and the total on a thread called `summary`. Timers are alike.

use ringscope_model::{CounterShare, CounterTotal, Model, TimerTotal};
use rustc_hash::FxHashMap;

use super::event::{MAIN_THREAD, Trace2Event};

const SOURCE: &str = "trace2";

#[derive(Default)]
pub(super) struct ProcessTotals {
    /// By category and name.
    counters: FxHashMap<(String, String), Tally>,
    timers: FxHashMap<(String, String), Tally>,
}

struct Tally {
    /// In the model's list.
    index: usize,
    /// What the total rests on. A better basis replaces it; an equal one adds to it.
    basis: Option<Basis>,
    has_marked_shares: bool,
    /// The main thread's line: a share if a summary follows, and otherwise the total.
    main_share: Option<CounterShare>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Basis {
    MarkedShares,
    Threads,
    Summary,
}

enum Effect {
    Replaces,
    Adds,
    None,
}

impl ProcessTotals {
    pub fn add_counter(&mut self, model: &mut Model, pid: u32, event: &Trace2Event<'_>) {
        let Some(value) = event.integer("count").or_else(|| event.integer("value")) else { return };
        let tally = self.counters.entry(key(event)).or_insert_with_key(|key| {
            let ((category, name), source) = (key.clone(), SOURCE.into());
            let index = model.totals.add_counter(CounterTotal {
                source,
                category,
                name,
                pid,
                ..Default::default()
            });
            Tally::new(index)
        });
        let counter = model.totals.counter_mut(tally.index);
        match tally.take(event, value, &mut counter.threads) {
            Effect::Replaces => counter.total = value.into(),
            Effect::Adds => counter.total = counter.total + value.into(),
            Effect::None => {}
        }
    }

    pub fn add_timer(&mut self, model: &mut Model, pid: u32, event: &Trace2Event<'_>) {
        let Some(total_ns) = event.duration_ns("t_total") else { return };
        let [min_ns, max_ns] = ["t_min", "t_max"].map(|name| event.duration_ns(name).unwrap_or(0));
        let intervals = event.integer("intervals").or_else(|| event.integer("count"));
        let intervals = intervals.map_or(0, |intervals| intervals.max(0) as u64);
        let tally = self.timers.entry(key(event)).or_insert_with_key(|key| {
            let ((category, name), source) = (key.clone(), SOURCE.into());
            let index = model.totals.add_timer(TimerTotal {
                source,
                category,
                name,
                pid,
                ..Default::default()
            });
            Tally::new(index)
        });
        let timer = model.totals.timer_mut(tally.index);
        match tally.take(event, total_ns, &mut timer.threads) {
            Effect::Replaces => {
                (timer.intervals, timer.total_ns) = (intervals, total_ns);
                (timer.min_ns, timer.max_ns) = (min_ns, max_ns);
            }
            Effect::Adds => {
                timer.intervals = timer.intervals.saturating_add(intervals);
                timer.total_ns = timer.total_ns.saturating_add(total_ns);
                (timer.min_ns, timer.max_ns) = (timer.min_ns.min(min_ns), timer.max_ns.max(max_ns));
            }
            Effect::None => {}
        }
    }
}

impl Tally {
    fn new(index: usize) -> Self {
        Self { index, basis: None, has_marked_shares: false, main_share: None }
    }

    /// Lists the line among the shares if it is one, and says what it does to the total.
    fn take(
        &mut self,
        event: &Trace2Event<'_>,
        value: i64,
        shares: &mut Vec<CounterShare>,
    ) -> Effect {
        let basis = match &*event.thread {
            _ if event.kind.starts_with("th_") => Basis::MarkedShares,
            "summary" => Basis::Summary,
            _ => Basis::Threads,
        };
        let share = CounterShare { thread: event.thread.to_string(), value };
        self.has_marked_shares |= basis == Basis::MarkedShares;
        match basis {
            Basis::Summary => drop(shares.splice(..0, self.main_share.take())),
            Basis::Threads if self.has_marked_shares => {}
            Basis::Threads if event.thread == MAIN_THREAD && self.basis < Some(Basis::Summary) => {
                self.main_share = Some(share);
            }
            Basis::Threads | Basis::MarkedShares => shares.push(share),
        }
        let before = self.basis;
        self.basis = before.max(Some(basis));
        match Some(basis).cmp(&before) {
            std::cmp::Ordering::Greater => Effect::Replaces,
            std::cmp::Ordering::Equal => Effect::Adds,
            std::cmp::Ordering::Less => Effect::None,
        }
    }
}

fn key(event: &Trace2Event<'_>) -> (String, String) {
    let text = |name| event.text(name).unwrap_or_default().to_owned();
    (text("category"), text("name"))
}
