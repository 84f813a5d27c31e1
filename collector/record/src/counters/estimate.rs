//! What a counter would have counted, had it not taken turns with others on the hardware.

/// The totals of one reading.
#[derive(Clone, Copy, Default)]
pub(super) struct Reading {
    pub value: u64,
    pub enabled_ns: u64,
    pub running_ns: u64,
}

/// Each interval is scaled by its own share of the hardware. Scaling the totals instead would
/// rewrite the past at every reading, and could make the curve fall.
#[derive(Default)]
pub(super) struct Estimate {
    previous: Reading,
}

impl Estimate {
    /// The estimated count since the previous reading.
    pub fn growth(&mut self, reading: Reading) -> f64 {
        let grown =
            |of: fn(&Reading) -> u64| of(&reading).saturating_sub(of(&self.previous)) as f64;
        let (enabled_ns, running_ns) = (grown(|r| r.enabled_ns), grown(|r| r.running_ns));
        // An interval without a turn tells nothing, and is merged into the next.
        if running_ns == 0.0 {
            return 0.0;
        }
        let growth = grown(|r| r.value) * (enabled_ns / running_ns).max(1.0);
        self.previous = reading;
        growth
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `readings` are (value, enabled, running).
    fn growths<const N: usize>(readings: [(u64, u64, u64); N]) -> [f64; N] {
        let mut estimate = Estimate::default();
        readings.map(|(value, enabled_ns, running_ns)| {
            estimate.growth(Reading { value, enabled_ns, running_ns })
        })
    }

    #[test]
    fn a_counter_that_always_runs_is_exact() {
        assert_eq!(growths([(0, 0, 0), (7, 10, 10), (9, 30, 30)]), [0.0, 7.0, 2.0]);
    }

    #[test]
    fn each_interval_is_scaled_by_its_own_share() {
        assert_eq!(growths([(100, 10, 5), (100, 20, 15), (110, 30, 16)]), [200.0, 0.0, 100.0]);
    }

    #[test]
    fn an_interval_without_a_turn_is_estimated_from_the_next() {
        assert_eq!(growths([(0, 10, 0), (50, 20, 10)]), [0.0, 100.0]);
    }
}
