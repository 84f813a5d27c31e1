//! Percentiles and histograms of durations, in bounded memory.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Up to this many distinct durations, percentiles are exact.
const MAX_EXACT_VALUES: usize = 8192;

/// Past that, a duration keeps this many leading bits: it is at most 0.8% too low.
const COARSE_BITS: u32 = 8;

#[derive(Clone, Debug, Default)]
pub struct Distribution {
    counts: BTreeMap<i64, u64>,
    /// New values gather here, since sorting many at once beats inserting each.
    pending: Vec<i64>,
    is_coarse: bool,
    count: u64,
    max_ns: i64,
}

/// The durations from `from_ns` up to, and without, `to_ns`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HistogramBar {
    pub from_ns: i64,
    pub to_ns: i64,
    pub count: u64,
}

impl Distribution {
    #[inline]
    pub fn add(&mut self, duration_ns: i64) {
        self.pending.push(duration_ns.max(0));
        self.count += 1;
        self.max_ns = self.max_ns.max(duration_ns);
        if self.pending.len() == MAX_EXACT_VALUES {
            self.settle();
        }
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn max_ns(&self) -> i64 {
        self.max_ns
    }

    /// The least duration that `share` of all do not exceed; 0 if there are none.
    pub fn percentile_ns(&mut self, share: f64) -> i64 {
        self.settle();
        let rank = (share * self.count as f64).ceil() as u64;
        let mut seen = 0;
        let reached = self.counts.iter().find(|(_, count)| {
            seen += **count;
            seen >= rank
        });
        reached.filter(|_| rank < self.count).map_or(self.max_ns, |(&duration_ns, _)| duration_ns)
    }

    /// Two bars to each doubling, from the shortest duration to the longest, empty ones too.
    pub fn histogram(&mut self) -> Vec<HistogramBar> {
        self.settle();
        let Some((&shortest, _)) = self.counts.first_key_value() else { return Vec::new() };
        let mut bars = Vec::new();
        let mut from_ns = keep_leading_bits(shortest, 2);
        while from_ns <= self.max_ns && from_ns < i64::MAX {
            let to_ns =
                from_ns.saturating_add(1 << from_ns.checked_ilog2().unwrap_or(0).saturating_sub(1));
            bars.push(HistogramBar {
                from_ns,
                to_ns,
                count: self.counts.range(from_ns..to_ns).map(|(_, count)| count).sum(),
            });
            from_ns = to_ns;
        }
        bars
    }

    fn settle(&mut self) {
        if self.is_coarse {
            self.pending.iter_mut().for_each(|ns| *ns = keep_leading_bits(*ns, COARSE_BITS));
        }
        self.pending.sort_unstable();
        for equal in self.pending.chunk_by(i64::eq) {
            *self.counts.entry(equal[0]).or_default() += equal.len() as u64;
        }
        self.pending.clear();
        if !self.is_coarse && self.counts.len() > MAX_EXACT_VALUES {
            self.is_coarse = true;
            for (duration_ns, count) in std::mem::take(&mut self.counts) {
                *self.counts.entry(keep_leading_bits(duration_ns, COARSE_BITS)).or_default() +=
                    count;
            }
        }
    }
}

fn keep_leading_bits(value: i64, bits: u32) -> i64 {
    let dropped = (i64::BITS - value.leading_zeros()).saturating_sub(bits);
    value >> dropped << dropped
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(durations: impl IntoIterator<Item = i64>) -> Distribution {
        let mut distribution = Distribution::default();
        durations.into_iter().for_each(|ns| distribution.add(ns));
        distribution
    }

    #[test]
    fn few_durations_give_exact_ranks() {
        let mut distribution = of((1..=100).map(|n| n * 1001));
        assert_eq!(
            [0.5, 0.99, 0.999].map(|share| distribution.percentile_ns(share)),
            [50_050, 99_099, 100_100]
        );
    }

    #[test]
    fn many_durations_stay_small_and_close() {
        let mut distribution = of(1..=200_000);
        assert!((99_200..=100_000).contains(&distribution.percentile_ns(0.5)));
        assert!(distribution.counts.len() < 2000);
        assert_eq!(distribution.histogram().iter().map(|bar| bar.count).sum::<u64>(), 200_000);
    }

    #[test]
    fn bars_are_half_a_doubling_wide() {
        let bars: Vec<_> =
            of([9, 11, 30]).histogram().iter().map(|bar| (bar.from_ns, bar.count)).collect();
        assert_eq!(bars, [(8, 2), (12, 0), (16, 0), (24, 1)]);
    }
}
