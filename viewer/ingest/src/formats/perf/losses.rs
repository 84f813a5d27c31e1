//! What perf lost, and since when.

use std::collections::BTreeMap;

use ringscope_model::Source;
use ringscope_protocol::perf::{Record, RecordKind, SideRecord};

use super::events::RecordStamp;
use crate::kernel::stream_of_cpu;

/// In the `misc` of LOST_SAMPLES: the user's BPF filter dropped them.
const FILTERED_OUT: u16 = 1 << 15;

#[derive(Default)]
pub(super) struct PerfLosses {
    /// By stream, the time of its newest record so far.
    last_ns: Vec<u64>,
    /// By CPU, as LOST records tell it.
    in_rings: BTreeMap<Option<u16>, u64>,
    /// What perf read from the events at the end. It is the same loss as that in the rings.
    counted: BTreeMap<Option<u16>, u64>,
    in_hardware: u64,
}

impl PerfLosses {
    /// Takes in each record in the file's order. Returns the start of the gap that it ends.
    #[inline]
    pub fn note(&mut self, record: Record<'_>, stamp: RecordStamp, time_ns: u64) -> Option<u64> {
        let stream = stream_of_cpu(stamp.cpu.map(u32::from));
        if self.last_ns.len() <= stream {
            self.last_ns.resize(stream + 1, 0);
        }
        let before_ns = self.last_ns[stream];
        self.last_ns[stream] = before_ns.max(time_ns);
        if !matches!(record.kind(), RecordKind::LOST | RecordKind::LOST_SAMPLES) {
            return None;
        }
        let add = |sum: &mut u64, count: u64| *sum = sum.saturating_add(count);
        match SideRecord::parse(record)? {
            SideRecord::Lost { count } => {
                add(self.in_rings.entry(stamp.cpu).or_default(), count);
                return (before_ns < time_ns).then_some(before_ns);
            }
            SideRecord::LostSamples { .. } if record.misc() & FILTERED_OUT != 0 => {}
            SideRecord::LostSamples { count } if time_ns == 0 => {
                add(self.counted.entry(stamp.cpu).or_default(), count)
            }
            SideRecord::LostSamples { count } => add(&mut self.in_hardware, count),
            _ => {}
        }
        None
    }

    /// A loss at the very end has no LOST record. Gives each CPU with one, and its last time.
    pub fn at_the_end(&self) -> impl Iterator<Item = (u16, u64)> {
        let is_told = |cpu, count| self.in_rings.get(cpu).copied().unwrap_or(0) >= count;
        let untold = self.counted.iter().filter(move |&(cpu, &count)| !is_told(cpu, count));
        untold.filter_map(|(&cpu, _)| Some((cpu?, self.last_ns[stream_of_cpu(cpu.map(u32::from))])))
    }

    pub fn add_to(&self, source: &mut Source) {
        let sum = |counts: &BTreeMap<_, u64>| counts.values().copied().fold(0, u64::saturating_add);
        source.lost = sum(&self.in_rings).max(sum(&self.counted)).saturating_add(self.in_hardware);
        for (cpu, &count) in self.in_rings.iter().chain(&self.counted) {
            if let Some(cpu) = *cpu {
                let lost = source.lost_by_cpu.entry(cpu.into()).or_default();
                *lost = count.max(*lost);
            }
        }
    }
}
