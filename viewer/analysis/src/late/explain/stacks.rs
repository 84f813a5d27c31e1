//! What sampled stacks add to an explanation.

use ringscope_model::store::{Lane, Row};
use ringscope_model::time::TimeRange;
use ringscope_model::{Measure, Model, StackId, ThreadId};
use rustc_hash::FxHashMap;

use crate::evidence::{RowCache, function_names};

/// How long before a switch the kernel may sample the stack that leaves the CPU.
const SAMPLE_LEAD_NS: i64 = 20_000;

/// How long after the start of its interrupt a sample may be taken.
const MAX_INTERRUPT_NS: i64 = 100_000;

/// Each thread's first lane of samples on a CPU, and of samples as it left one.
pub(super) struct SampleLanes<'a> {
    model: &'a Model,
    /// With whether their weights are times.
    on_cpu: FxHashMap<ThreadId, (&'a Lane, bool)>,
    off_cpu: FxHashMap<ThreadId, &'a Lane>,
}

impl<'a> SampleLanes<'a> {
    pub fn new(model: &'a Model) -> Self {
        let mut lanes = Self { model, on_cpu: FxHashMap::default(), off_cpu: FxHashMap::default() };
        for &(event, thread, track) in model.samples.tracks() {
            let lane = model.tracks[track].lane();
            match model.samples.events()[event].measure {
                Measure::OffCpu => _ = lanes.off_cpu.entry(thread).or_insert(lane),
                Measure::OffCpuTime => {}
                measure => {
                    _ = lanes.on_cpu.entry(thread).or_insert((lane, measure == Measure::CpuTime))
                }
            }
        }
        lanes
    }

    /// Whether the thread began `sleep` in one of the kernel's waits for I/O.
    pub fn slept_for_io(&self, rows: &mut RowCache, thread: ThreadId, sleep: &Row) -> bool {
        let Some(lane) = self.off_cpu.get(&thread) else { return false };
        let near = rows.starting_from(lane, sleep.start - SAMPLE_LEAD_NS);
        near.iter().take_while(|sample| sample.start < sleep.end).last().is_some_and(|sample| {
            function_names(self.model, sample.stack()).any(|name| name.starts_with("io_schedule"))
        })
    }

    /// `ranges` are in order, and end where an interrupt begins: a timer's sample is taken in one.
    pub fn during(&self, thread: ThreadId, ranges: &[TimeRange]) -> Vec<(StackId, u64)> {
        let Some(((lane, is_clock), all)) =
            self.on_cpu.get(&thread).zip(ranges.iter().copied().reduce(TimeRange::hull))
        else {
            return Vec::new();
        };
        let mut by_stack: FxHashMap<StackId, u64> = FxHashMap::default();
        // Where a clock changes its rate, the faster samples are thinned out to the slower.
        let weight = |sample: &Row| if *is_clock { sample.aux } else { 1 };
        let (step, mut owed) = (lane.rows(all).map(|it| weight(&it)).max().unwrap_or(0), 0u64);
        for sample in lane.rows(all) {
            owed = owed.saturating_add(weight(&sample));
            if owed < step - step / 8 {
                continue;
            }
            owed = owed.saturating_sub(step);
            let begun = ranges.partition_point(|range| range.start <= sample.start);
            if ranges[..begun]
                .last()
                .is_some_and(|range| sample.start < range.end + MAX_INTERRUPT_NS)
            {
                *by_stack.entry(sample.stack()).or_default() += 1;
            }
        }
        let mut samples: Vec<_> = by_stack.into_iter().collect();
        samples.sort_unstable();
        samples
    }
}
