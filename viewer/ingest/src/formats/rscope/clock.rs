//! A recording's own times on the timeline.

use ringscope_model::Model;
use ringscope_model::time::{TimeNs, clamp_time};

pub(crate) struct RecordingClock {
    /// The timeline's clock less the recording's.
    offset_ns: i64,
    /// The part of that which the user asked for.
    shift_ns: i64,
}

impl RecordingClock {
    /// The first recording's clock is the timeline's. One from another boot is placed by the
    /// wall clock.
    pub fn new(
        model: &mut Model,
        monotonic_ns: u64,
        wall_ns: u64,
        same_boot: Option<&RecordingClock>,
        shift_ns: i64,
    ) -> Self {
        let wall_offset_ns = signed(wall_ns) - signed(monotonic_ns);
        let by_wall = || match wall_ns {
            0 => 0,
            _ => wall_offset_ns.saturating_sub(model.clock.wall_offset_or(wall_offset_ns)),
        };
        let unshifted = |clock: &RecordingClock| clock.offset_ns.saturating_sub(clock.shift_ns);
        Self {
            offset_ns: same_boot.map_or_else(by_wall, unshifted).saturating_add(shift_ns),
            shift_ns,
        }
    }

    #[inline]
    pub fn time(&self, monotonic_ns: u64) -> TimeNs {
        clamp_time(signed(monotonic_ns).saturating_add(self.offset_ns))
    }
}

fn signed(time_ns: u64) -> i64 {
    clamp_time(i64::try_from(time_ns).unwrap_or(i64::MAX))
}
