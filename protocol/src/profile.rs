//! Samples with named stacks. `schema/profile.fbs` documents the fields.

use crate::generated::profile_generated as wire;
use crate::payload::impl_payload;
use crate::varint;

pub use wire::{
    CodeKind, SampleMeasure, SampledEventT as SampledEvent, StackFrameT as StackFrame, StackRoot,
    StackSamplesT as StackSamples, StackTableT as StackTable,
};

impl_payload!(StackTable, wire::StackTable<'_>, STACK_TABLE);
impl_payload!(StackSamples, wire::StackSamples<'_>, STACK_SAMPLES);

/// With a tracepoint's name, that of the perf event which samples its stacks. The tracepoint's own
/// records are the events, so these samples are not counted.
pub const STACK_TWIN_PREFIX: &str = "stack at ";

/// With an event's name, that of its samples of threads which the target waited for.
pub const WAITED_FOR_PREFIX: &str = "waited for: ";

/// The lower ids are those of [`StackRoot`].
pub const FIRST_STACK: u32 = 8;

/// The most of a stack that the kernel copies: a record's length has 16 bits.
pub const MAX_STACK_BYTES: u32 = 65_528;

/// Says why stacks on `root` were cut short, and what helps. It follows "10% of the".
pub fn advice(root: StackRoot, stack_bytes: u32) -> String {
    let why = match root {
        StackRoot::CopyTooSmall if stack_bytes < MAX_STACK_BYTES => format!(
            "they are deeper than the {stack_bytes} bytes that were copied; \
             record with --call-graph dwarf,{MAX_STACK_BYTES}"
        ),
        StackRoot::CopyTooSmall => "they are deeper than the kernel can copy; build with \
            -fno-omit-frame-pointer and record with --call-graph fp"
            .to_owned(),
        StackRoot::NoFramePointer => {
            "some code has no frame pointers; record with --call-graph dwarf \
            if it was compiled ahead of time, and start Java with -XX:+PreserveFramePointer"
                .to_owned()
        }
        _ => "some code has neither unwind information nor frame pointers; build it with \
            -fasynchronous-unwind-tables, or start Java with -XX:+PreserveFramePointer"
            .to_owned(),
    };
    format!("stacks were cut short: {why}")
}

/// A frame, and the stack from which it was called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub caller: u32,
    pub frame: u32,
}

impl StackTable {
    /// Defines the stacks from `first_stack` on. Each caller's id is below the stack's own.
    pub fn set_stacks(&mut self, first_stack: u32, calls: &[Call]) {
        self.first_stack = first_stack;
        self.stacks.clear();
        let mut frame = 0;
        for (call, id) in calls.iter().zip(first_stack..) {
            varint::put(&mut self.stacks, id.wrapping_sub(call.caller).into());
            put_distance(&mut self.stacks, &mut frame, call.frame.into());
        }
    }

    /// Each stack's id and definition.
    pub fn calls(&self) -> impl Iterator<Item = (u32, Call)> {
        let (mut bytes, mut frame) = (&self.stacks[..], 0);
        (self.first_stack..u32::MAX).map_while(move |id| {
            let caller = id.wrapping_sub(varint::take(&mut bytes)? as u32);
            Some((id, Call { caller, frame: take_distance(&mut bytes, &mut frame)? as u32 }))
        })
    }
}

/// One row of [`StackSamples`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StackSample {
    pub time_ns: u64,
    pub event_index: u32,
    pub cpu: u32,
    pub pid: u32,
    pub tid: u32,
    pub stack: u32,
    pub weight: u64,
}

impl StackSamples {
    /// Fills the columns, which are empty.
    pub fn set_samples(&mut self, samples: &[StackSample]) {
        let column = |value: fn(&StackSample) -> u64| distances(samples.iter().map(value));
        let mut time_ns = 0;
        self.time_steps_ns = distances(samples.iter().map(|sample| {
            sample.time_ns.wrapping_sub(std::mem::replace(&mut time_ns, sample.time_ns))
        }));
        self.event_indices = column(|sample| sample.event_index.into());
        self.cpus = column(|sample| sample.cpu.into());
        self.pids = column(|sample| sample.pid.into());
        self.tids = column(|sample| sample.tid.into());
        self.weights = column(|sample| sample.weight);
        samples.iter().for_each(|sample| varint::put(&mut self.stacks, sample.stack.into()));
    }

    /// The samples, as far as the shortest column reaches.
    pub fn samples(&self) -> impl Iterator<Item = StackSample> {
        let (mut stacks, mut time_ns) = (&self.stacks[..], 0u64);
        let mut columns = [
            &self.time_steps_ns,
            &self.event_indices,
            &self.cpus,
            &self.pids,
            &self.tids,
            &self.weights,
        ]
        .map(|bytes| (&bytes[..], 0));
        std::iter::from_fn(move || {
            let [step_ns, event_index, cpu, pid, tid, weight] =
                columns.each_mut().map(|(bytes, last)| take_distance(bytes, last));
            time_ns = time_ns.wrapping_add(step_ns?);
            Some(StackSample {
                time_ns,
                event_index: event_index? as u32,
                cpu: cpu? as u32,
                pid: pid? as u32,
                tid: tid? as u32,
                stack: varint::take(&mut stacks)? as u32,
                weight: weight?,
            })
        })
    }
}

fn distances(values: impl Iterator<Item = u64>) -> Vec<u8> {
    let (mut bytes, mut last) = (Vec::new(), 0);
    values.for_each(|value| put_distance(&mut bytes, &mut last, value));
    bytes
}

fn put_distance(bytes: &mut Vec<u8>, last: &mut u64, value: u64) {
    let distance = value.wrapping_sub(std::mem::replace(last, value));
    varint::put(bytes, varint::zigzag_from_signed(distance as i64));
}

fn take_distance(bytes: &mut &[u8], last: &mut u64) -> Option<u64> {
    *last = last.wrapping_add_signed(varint::signed_from_zigzag(varint::take(bytes)?));
    Some(*last)
}
