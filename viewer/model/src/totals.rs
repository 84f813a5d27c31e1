//! Counters and timers that programs sum up themselves. The fields are the keys of
//! `report counters --json`.

use serde::{Deserialize, Serialize};

use crate::number::Number;

/// One counter of one process. `total` already includes the shares.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CounterTotal {
    /// Who counted, such as `trace2` or `probe`.
    pub source: String,
    pub category: String,
    pub name: String,
    pub pid: u32,
    pub total: Number,
    pub threads: Vec<CounterShare>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CounterShare {
    /// The thread's name.
    pub thread: String,
    pub value: i64,
}

/// One stopwatch of one process.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimerTotal {
    pub source: String,
    pub category: String,
    pub name: String,
    pub pid: u32,
    pub intervals: u64,
    pub total_ns: i64,
    pub min_ns: i64,
    pub max_ns: i64,
    /// Each thread's part of `total_ns`.
    pub threads: Vec<CounterShare>,
}

/// In the order in which they were read.
#[derive(Default)]
pub struct ProgramTotals {
    counters: Vec<CounterTotal>,
    timers: Vec<TimerTotal>,
}

impl ProgramTotals {
    /// Returns its index.
    pub fn add_counter(&mut self, counter: CounterTotal) -> usize {
        self.counters.push(counter);
        self.counters.len() - 1
    }

    /// Returns its index.
    pub fn add_timer(&mut self, timer: TimerTotal) -> usize {
        self.timers.push(timer);
        self.timers.len() - 1
    }

    pub fn counter_mut(&mut self, index: usize) -> &mut CounterTotal {
        &mut self.counters[index]
    }

    pub fn timer_mut(&mut self, index: usize) -> &mut TimerTotal {
        &mut self.timers[index]
    }

    pub fn counters(&self) -> &[CounterTotal] {
        &self.counters
    }

    pub fn timers(&self) -> &[TimerTotal] {
        &self.timers
    }

    pub fn is_empty(&self) -> bool {
        self.counters.is_empty() && self.timers.is_empty()
    }
}
