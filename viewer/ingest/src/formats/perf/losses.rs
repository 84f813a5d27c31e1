//! What perf lost, and since when.

use std::collections::BTreeMap;

use ringscope_model::Source;
use ringscope_protocol::perf::{Record, RecordKind, SideRecord};

use super::events::Stamp;

#[derive(Default)]
pub(super) struct Losses {
    /// By CPU, the time of its last record in the file.
    last_ns: Vec<u64>,
    in_rings: u64,
    by_cpu: BTreeMap<u32, u64>,
    /// What perf read from the events at the end. It is the same loss as that in the rings.
    counted: u64,
    in_hardware: u64,
}

impl Losses {
    /// Takes in each record in the file's order. Returns the start of the gap that it ends.
    #[inline]
    pub fn note(&mut self, record: Record<'_>, stamp: Stamp, time_ns: u64) -> Option<u64> {
        let before_ns = stamp.cpu.filter(|_| time_ns > 0).map(|cpu| {
            let cpu = usize::from(cpu);
            if self.last_ns.len() <= cpu {
                self.last_ns.resize(cpu + 1, 0);
            }
            std::mem::replace(&mut self.last_ns[cpu], time_ns)
        });
        if !matches!(record.kind(), RecordKind::LOST | RecordKind::LOST_SAMPLES) {
            return None;
        }
        let add = |sum: &mut u64, count: u64| *sum = sum.saturating_add(count);
        match SideRecord::parse(record)? {
            SideRecord::Lost { count } => {
                add(&mut self.in_rings, count);
                add(self.by_cpu.entry(stamp.cpu?.into()).or_default(), count);
                return before_ns.filter(|&before_ns| (1..time_ns).contains(&before_ns));
            }
            SideRecord::LostSamples { count } if time_ns == 0 => add(&mut self.counted, count),
            SideRecord::LostSamples { count } => add(&mut self.in_hardware, count),
            _ => {}
        }
        None
    }

    pub fn add_to(&self, source: &mut Source) {
        source.lost = self.in_rings.max(self.counted).saturating_add(self.in_hardware);
        source.lost_by_cpu.clone_from(&self.by_cpu);
    }
}
