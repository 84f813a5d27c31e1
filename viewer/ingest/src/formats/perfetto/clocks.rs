//! Times of any clock to those of the trace's own, by the snapshots that read several at once.

use rustc_hash::FxHashMap;

use crate::import::protobuf::{Fields, Value};

const REALTIME: u32 = 1;
pub(super) const MONOTONIC: u32 = 3;
pub(super) const BOOTTIME: u32 = 6;

#[derive(Default)]
pub(super) struct Clocks {
    primary: Option<u32>,
    /// By sequence, or 0 for a clock of all, and id.
    clocks: FxHashMap<(u32, u32), Clock>,
}

#[derive(Default)]
struct Clock {
    unit_ns: i64,
    /// For one whose times each count from the one before: the latest.
    latest_ns: Option<i64>,
    /// From each of its own times on, what to add for the trace's. In order.
    offsets_ns: Vec<(i64, i64)>,
}

fn key(sequence: u32, id: u32) -> (u32, u32) {
    (if (64..128).contains(&id) { sequence } else { 0 }, id)
}

impl Clocks {
    pub fn add_snapshot(&mut self, sequence: u32, snapshot: &Fields<'_>) {
        let stated = snapshot.get(2).map(|it| it.number() as u32);
        let primary = *self.primary.get_or_insert(stated.unwrap_or(BOOTTIME));
        let read = |clock: Fields<'_>| {
            let unit_ns = (clock.number(4) as i64).max(1);
            (
                clock.number(1) as u32,
                (clock.number(2) as i64).saturating_mul(unit_ns),
                unit_ns,
                clock.number(3) != 0,
            )
        };
        let readings: Vec<_> = snapshot.all(1).map(Value::fields).map(read).collect();
        let of_machine = || readings.iter().filter(|it| it.0 < 64);
        let placed = |&(id, own_ns, ..): &(u32, i64, i64, bool)| {
            Some(self.clocks.get(&(0, id))?.to_trace_ns(own_ns))
        };
        let now_ns = (of_machine().find(|it| it.0 == primary).map(|it| it.1))
            .or_else(|| of_machine().find_map(placed))
            // With no way to the trace's clock, this one stands in for it.
            .or_else(|| of_machine().max_by_key(|it| it.0).map(|it| it.1));
        for (id, own_ns, unit_ns, is_incremental) in readings {
            let clock = self.clocks.entry(key(sequence, id)).or_default();
            (clock.unit_ns, clock.latest_ns) = (unit_ns, is_incremental.then_some(own_ns));
            let offset_ns = now_ns.unwrap_or(own_ns).saturating_sub(own_ns);
            if is_incremental {
                clock.offsets_ns.clear();
            }
            if clock.offsets_ns.last().is_none_or(|last| last.0 <= own_ns && last.1 != offset_ns) {
                clock.offsets_ns.push((own_ns, offset_ns));
            }
        }
    }

    /// Without an id, or a snapshot of that clock, the time is taken to be the trace's.
    pub fn trace_ns(&mut self, sequence: u32, id: u32, time: u64) -> i64 {
        let Some(clock) = self.clocks.get_mut(&key(sequence, id)) else { return time as i64 };
        let mut own_ns = (time as i64).saturating_mul(clock.unit_ns);
        if let Some(latest_ns) = &mut clock.latest_ns {
            own_ns = own_ns.saturating_add(*latest_ns);
            *latest_ns = own_ns;
        }
        clock.to_trace_ns(own_ns)
    }

    /// How far the wall clock is ahead of the trace's.
    pub fn wall_ahead_ns(&self) -> Option<i64> {
        Some(self.clocks.get(&(0, REALTIME))?.offsets_ns.first()?.1.saturating_neg())
    }
}

impl Clock {
    fn to_trace_ns(&self, own_ns: i64) -> i64 {
        let index = self.offsets_ns.partition_point(|it| it.0 <= own_ns).saturating_sub(1);
        own_ns.saturating_add(self.offsets_ns.get(index).map_or(0, |it| it.1))
    }
}
