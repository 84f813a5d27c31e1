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
