//! Counts durations in a few hundred bytes, to an eighth of a doubling.

const STEP_BITS: u32 = 3;

#[derive(Clone, Default)]
pub(super) struct LogHistogram {
    counts: Vec<u64>,
    pub count: u64,
    pub total_ns: i64,
}

impl LogHistogram {
    #[inline]
    pub fn add(&mut self, ns: i64) {
        let index = bucket(ns);
        if self.counts.len() <= index {
            self.counts.resize(index + 1, 0);
        }
        self.counts[index] += 1;
        self.count += 1;
        self.total_ns = self.total_ns.saturating_add(ns);
    }

    pub fn joined(&self, other: &Self) -> Self {
        let at = |of: &Self, index: usize| of.counts.get(index).copied().unwrap_or(0);
        let indices = 0..self.counts.len().max(other.counts.len());
        Self {
            counts: indices.map(|index| at(self, index) + at(other, index)).collect(),
            count: self.count + other.count,
            total_ns: self.total_ns.saturating_add(other.total_ns),
        }
    }

    pub fn count_from(&self, ns: i64) -> u64 {
        self.counts.iter().skip(bucket(ns)).sum()
    }

    /// To two digits, which is all that is known of it.
    pub fn median_ns(&self) -> Option<i64> {
        let mut seen = 0;
        let index = self.counts.iter().position(|count| {
            seen += count;
            2 * seen >= self.count
        })? as u32;
        let step = i64::from(index % (1 << STEP_BITS));
        let middle_ns = ((2 << STEP_BITS) + 2 * step + 1) << (index >> STEP_BITS) >> 1;
        let unit = 10_i64.pow(middle_ns.ilog10().saturating_sub(1));
        Some(middle_ns / unit * unit)
    }
}

#[inline]
fn bucket(ns: i64) -> usize {
    let ns = ns.clamp(1 << STEP_BITS, 1 << 60);
    let doublings = ns.ilog2() - STEP_BITS;
    ((i64::from(doublings) << STEP_BITS) + (ns >> doublings) - (1 << STEP_BITS)) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_is_within_a_bucket() {
        for ns in [100, 299_000, 1_000_000, 73_000_000_000] {
            let mut histogram = LogHistogram::default();
            [1, ns, ns, i64::MAX].into_iter().for_each(|ns| histogram.add(ns));
            assert!((histogram.median_ns().unwrap() - ns).abs() <= ns / 7, "{ns}");
            assert_eq!([ns, 2 * ns].map(|from| histogram.count_from(from)), [3, 1]);
        }
    }
}
