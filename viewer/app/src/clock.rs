//! How far a collector's clock is from the browser's, as round trips bound it.

/// Browsers round their timers, to a millisecond at worst, and it is read twice for a round trip.
const TIMER_STEP_NS: i64 = 1_000_000;

/// One clock less another: the truth is within `error_ns` of `ns`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Offset {
    pub ns: i64,
    pub error_ns: i64,
}

impl Offset {
    /// The collector read `remote_ns` at some moment between the two local times.
    pub fn from_round_trip(sent_ns: i64, remote_ns: i64, received_ns: i64) -> Self {
        Self {
            ns: remote_ns.saturating_sub(sent_ns.midpoint(received_ns)),
            error_ns: (received_ns - sent_ns) / 2 + TIMER_STEP_NS,
        }
    }

    /// Between two collectors, each of which was compared with the browser.
    pub fn less(self, other: Self) -> Self {
        Self { ns: self.ns.saturating_sub(other.ns), error_ns: self.error_ns + other.error_ns }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_true_offset_is_within_the_error_however_uneven_the_two_ways_are() {
        const MS: i64 = 1_000_000;
        let measure = |ahead_ns: i64, out_ns: i64, back_ns: i64| {
            Offset::from_round_trip(7 * MS, 7 * MS + out_ns + ahead_ns, 7 * MS + out_ns + back_ns)
        };
        let even = measure(5000 * MS, 20 * MS, 20 * MS).less(measure(-300 * MS, MS, MS));
        assert_eq!(even, Offset { ns: 5300 * MS, error_ns: 23 * MS });
        let uneven = measure(5000 * MS, 40 * MS, 0).less(measure(-300 * MS, 0, 2 * MS));
        assert_eq!(uneven, Offset { ns: 5321 * MS, error_ns: 23 * MS });
    }
}
