//! Values that wait for the next frame.

use std::collections::BTreeMap;

use ringscope_protocol::payload::{Readings, Series};

/// What a curve shows.
#[derive(Clone, Copy)]
pub(super) struct Quantity<'a> {
    pub name: &'a str,
    pub unit: &'static str,
    pub cumulative: bool,
}

#[derive(Default)]
pub(super) struct Curves {
    by_process: BTreeMap<Option<u32>, Vec<Series>>,
}

impl Curves {
    /// Adds a value of the process `pid`, or else of the whole target.
    pub fn push(&mut self, quantity: Quantity<'_>, pid: Option<u32>, time_ns: u64, value: f64) {
        let all = self.by_process.entry(pid).or_default();
        let index = all.iter().position(|series| series.name == quantity.name).unwrap_or(all.len());
        if index == all.len() {
            let mut series = Series::default();
            (series.name, series.unit) = (quantity.name.into(), quantity.unit.into());
            series.pid = pid.map_or(-1, u32::cast_signed);
            series.cumulative = quantity.cumulative;
            all.push(series);
        }
        all[index].times_ns.push(time_ns);
        all[index].values.push(value);
    }

    /// All that was pushed since the last call, if anything was.
    pub fn take(&mut self) -> Option<Readings> {
        let mut readings = Readings::default();
        readings.series = std::mem::take(&mut self.by_process).into_values().flatten().collect();
        (!readings.series.is_empty()).then_some(readings)
    }
}
