//! One thread's waits for a CPU: how long, when, and behind whom.

use ringscope_model::time::TimeRange;
use ringscope_model::{Model, ThreadId, ThreadState};
use serde::{Deserialize, Serialize};

use super::DescribedCause;
use super::explain::{Tally, Walker, describe_share};
use crate::distribution::{Distribution, HistogramBar};

/// Stretches into which [`DelayProfile::over_time`] cuts the range.
const TIME_SLOTS: usize = 120;

const MAX_CULPRITS: usize = 10;

/// Of very many delays, the long ones matter most, and get more of a walker's allowance.
const LONG_NS: i64 = 100_000;
const LONG_SHARE: f64 = 0.25;
const SHORT_SHARE: f64 = 0.05;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DelayProfile {
    pub tid: u32,
    pub name: String,
    pub count: u64,
    pub total_ns: i64,
    pub p50_ns: i64,
    pub p99_ns: i64,
    pub p999_ns: i64,
    pub max_ns: i64,
    pub histogram: Vec<HistogramBar>,
    /// For each of some equal parts of the range, the longest delay that began in it: its start,
    /// from the start of the recording, and its length.
    pub over_time: Vec<Option<(i64, i64)>>,
    /// Who delayed it most, largest first.
    pub delayed_by: Vec<DescribedCause>,
    /// The part of `total_ns` whose causes were looked up: all, unless there are very many delays.
    pub examined_ns: i64,
}

/// Counts the delays that lie wholly in `range`, which is on the timeline's clock.
pub fn delays(model: &Model, thread: ThreadId, range: TimeRange) -> DelayProfile {
    let range = range.clip(model.range());
    let slot_ns = range.len_ns() / TIME_SLOTS as i64 + 1;
    let mut over_time = vec![None; TIME_SLOTS];
    let mut lengths = Distribution::default();
    let (mut walker, mut tally) = (Walker::new(model), Tally::default());
    let (mut total_ns, mut examined_ns) = (0, 0);
    for row in model.states(thread).into_iter().flat_map(|states| states.rows(range)) {
        let is_delay =
            matches!(ThreadState::from_row(&row), ThreadState::Waiting { is_whole: true, .. });
        if !is_delay || row.start < range.start || row.end > range.end {
            continue;
        }
        let ns = row.len_ns();
        lengths.add(ns);
        total_ns += ns;
        let slot = &mut over_time[((row.start - range.start) / slot_ns) as usize];
        let is_peak = slot.is_none_or(|(_, longest_ns)| ns > longest_ns);
        if is_peak {
            *slot = Some((row.start - model.range().start, ns));
        }
        let allowed_share = if ns >= LONG_NS { LONG_SHARE } else { SHORT_SHARE };
        if is_peak || walker.spent_share() < allowed_share {
            walker.walk(thread, row.range(), |piece, chain| tally.add(model, piece, chain));
            examined_ns += ns;
        }
    }
    DelayProfile {
        tid: model.tasks[thread].tid,
        name: crate::words::thread(model, thread),
        count: lengths.count(),
        total_ns,
        p50_ns: lengths.percentile_ns(0.5),
        p99_ns: lengths.percentile_ns(0.99),
        p999_ns: lengths.percentile_ns(0.999),
        max_ns: lengths.max_ns(),
        histogram: lengths.histogram(),
        over_time,
        delayed_by: tally
            .into_shares()
            .iter()
            .take(MAX_CULPRITS)
            .map(|share| describe_share(model, share))
            .collect(),
        examined_ns,
    }
}
