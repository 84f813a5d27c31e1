//! What sampled stacks add to an explanation.

use std::cmp::Reverse;

use ringscope_model::store::{Lane, Row};
use ringscope_model::time::TimeRange;
use ringscope_model::{Measure, Model, StackId, ThreadId};
use rustc_hash::FxHashMap;

use super::reader::Reader;
use crate::late::HotStack;

const MAX_STACKS: usize = 3;

/// How long before a switch the kernel may sample the stack that leaves the CPU.
const SAMPLE_LEAD_NS: i64 = 20_000;

/// How long after the start of its interrupt a sample may be taken.
const MAX_INTERRUPT_NS: i64 = 100_000;

/// Each thread's first lane of samples on a CPU, and of samples as it left one.
pub(super) struct SampleLanes<'a> {
    model: &'a Model,
    on_cpu: FxHashMap<ThreadId, &'a Lane>,
    off_cpu: FxHashMap<ThreadId, &'a Lane>,
}

/// Where a thread was while it ran.
#[derive(Default)]
pub(in crate::late) struct Hot {
    pub stacks: Vec<HotStack>,
    /// The function that most samples were in, if one has most.
    pub function: Option<String>,
}

impl<'a> SampleLanes<'a> {
    pub fn new(model: &'a Model) -> Self {
        let mut lanes = Self { model, on_cpu: FxHashMap::default(), off_cpu: FxHashMap::default() };
        for &(event, thread, track) in model.samples.tracks() {
            let is_off_cpu = model.samples.events()[event].measure == Measure::OffCpu;
            let by_thread = if is_off_cpu { &mut lanes.off_cpu } else { &mut lanes.on_cpu };
            by_thread.entry(thread).or_insert(model.tracks[track].lane());
        }
        lanes
    }

    /// Whether the thread began `sleep` in one of the kernel's waits for I/O.
    pub fn slept_for_io(&self, reader: &mut Reader, thread: ThreadId, sleep: &Row) -> bool {
        let Some(lane) = self.off_cpu.get(&thread) else { return false };
        let near = reader.starting_from(lane, sleep.start - SAMPLE_LEAD_NS);
        near.iter().take_while(|sample| sample.start < sleep.end).last().is_some_and(|sample| {
            let mut frames = self.model.stacks.walk(sample.stack());
            frames.any(|frame| self.model.function_name(frame.function).starts_with("io_schedule"))
        })
    }

    /// `ranges` are in order, and end where an interrupt begins: a timer's sample is taken in one.
    pub fn hottest(&self, thread: ThreadId, ranges: &[TimeRange]) -> Hot {
        let Some((lane, all)) =
            self.on_cpu.get(&thread).zip(ranges.iter().copied().reduce(TimeRange::hull))
        else {
            return Hot::default();
        };
        let mut by_stack: FxHashMap<StackId, u64> = FxHashMap::default();
        for sample in lane.rows(all) {
            let begun = ranges.partition_point(|range| range.start <= sample.start);
            if ranges[..begun]
                .last()
                .is_some_and(|range| sample.start < range.end + MAX_INTERRUPT_NS)
            {
                *by_stack.entry(sample.stack()).or_default() += 1;
            }
        }
        // Stacks that differ only in their lines count as one.
        let mut by_names: FxHashMap<Vec<&str>, u64> = FxHashMap::default();
        let mut by_function: FxHashMap<&str, u64> = FxHashMap::default();
        for (&stack, &samples) in &by_stack {
            let frames = self.model.stacks.walk(stack);
            let names: Vec<&str> =
                frames.map(|frame| self.model.function_name(frame.function)).collect();
            if let Some(innermost) = names.first() {
                *by_function.entry(innermost).or_default() += samples;
                *by_names.entry(names).or_default() += samples;
            }
        }
        let half = by_stack.values().sum::<u64>() / 2;
        let mut hottest: Vec<_> =
            by_names.into_iter().map(|(names, samples)| (Reverse(samples), names)).collect();
        hottest.sort_unstable();
        let stacks = hottest.into_iter().take(MAX_STACKS).map(|(Reverse(samples), names)| {
            HotStack { samples, frames: names.into_iter().map(str::to_owned).collect() }
        });
        let function = by_function.into_iter().find(|&(_, samples)| samples > half.max(2));
        Hot { stacks: stacks.collect(), function: function.map(|(name, _)| name.to_owned()) }
    }
}
