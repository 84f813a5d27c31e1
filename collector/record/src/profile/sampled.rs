//! The events whose samples get stacks: how their records are read, and what the file calls them.

use ringscope_protocol::payload::Schema;
use ringscope_protocol::perf::{
    AttrFlag, EventAttr, Record, Records, Sample, event_type, sample_type,
};
use ringscope_protocol::profile::{SampleMeasure, SampledEvent, WAITED_FOR_PREFIX};
use rustc_hash::FxHashMap;

/// What the samples of `--off-cpu` are called.
pub const OFF_CPU: &str = "off-cpu";

/// The software events `cpu-clock` and `task-clock`, and the hardware events that count cycles.
const CLOCK_CONFIGS: [u64; 2] = [0, 1];
const CYCLES_CONFIGS: [u32; 3] = [0, 6, 9];
const WORD_BYTES: usize = 8;

#[derive(Default)]
pub struct SampledEvents {
    pub described: Vec<SampledEvent>,
    /// Of the event that BPF delivers.
    pub off_cpu_index: Option<u32>,
    /// By the ids of their descriptors.
    by_id: FxHashMap<u64, Sampled>,
}

#[derive(Clone, Copy)]
pub struct Sampled {
    pub attr: EventAttr,
    /// Into `described`.
    pub index: u32,
    pub waited_for_index: Option<u32>,
    /// It also samples tasks outside the target.
    pub is_shared: bool,
}

impl SampledEvents {
    pub fn new(schemas: &[Schema], shared: &[String], has_others: bool, off_cpu: bool) -> Self {
        let (mut described, mut by_id) = (Vec::new(), FxHashMap::default());
        let mut add = |event| {
            described.push(event);
            described.len() as u32 - 1
        };
        for schema in schemas {
            let attr = EventAttr::parse(&schema.attr);
            let Some(attr) = attr.filter(|it| it.sample_type & sample_type::IP != 0) else {
                continue;
            };
            let is_shared = shared.contains(&schema.name);
            let index = add(describe(&schema.name, &attr));
            let waited_for = || describe(&format!("{WAITED_FOR_PREFIX}{}", schema.name), &attr);
            let waited_for_index = (is_shared && has_others).then(|| add(waited_for()));
            let sampled = Sampled { attr, index, waited_for_index, is_shared };
            by_id.extend(schema.ids.iter().map(|&id| (id, sampled)));
        }
        let off_cpu_index = off_cpu.then(|| {
            let mut event = SampledEvent::default();
            (event.name, event.measure) = (OFF_CPU.to_owned(), SampleMeasure::OffCpu);
            add(event)
        });
        Self { described, off_cpu_index, by_id }
    }

    pub fn parse<'a>(&self, record: Record<'a>) -> Option<(&Sampled, Sample<'a>)> {
        let event = self.by_id.get(&record.identifier()?)?;
        Some((event, Sample::parse(record, &event.attr)?))
    }

    /// Copies a ring's records. A sample has room for the largest copy of a stack, and most stacks
    /// fill a tenth of it: to move the rest too costs more than all else that is done with it.
    pub fn copy_without_padding(&self, [first, second]: [&[u8]; 2], bytes: &mut Vec<u8>) {
        let mut records = Records::new(first);
        records.by_ref().for_each(|record| self.copy_record(record, bytes));
        let mut second = second;
        if let torn @ [_, _, _, _, _, _, low, high, ..] = records.rest() {
            let len_bytes = usize::from(u16::from_le_bytes([*low, *high]));
            let (rest, after) = second.split_at(len_bytes - torn.len());
            Records::new(&[torn, rest].concat()).for_each(|it| self.copy_record(it, bytes));
            second = after;
        }
        Records::new(second).for_each(|record| self.copy_record(record, bytes));
    }

    fn copy_record(&self, record: Record<'_>, bytes: &mut Vec<u8>) {
        let whole = record.bytes();
        let stack = self.parse(record).map(|(_, sample)| sample.user_stack);
        let Some(stack) = stack.filter(|stack| !stack.is_empty()) else {
            return bytes.extend_from_slice(whole);
        };
        // The stack is the last field: its room, its bytes, and how many of them are filled.
        let stack_at = stack.as_ptr().addr() - whole.as_ptr().addr();
        let room_bytes = stack.len().next_multiple_of(WORD_BYTES);
        let start = bytes.len();
        bytes.extend_from_slice(&whole[..stack_at + room_bytes]);
        bytes.extend((stack.len() as u64).to_le_bytes());
        let copy = &mut bytes[start..];
        let len_bytes = copy.len() as u16;
        copy[6..8].copy_from_slice(&len_bytes.to_le_bytes());
        copy[stack_at - WORD_BYTES..stack_at].copy_from_slice(&(room_bytes as u64).to_le_bytes());
    }
}

fn describe(name: &str, attr: &EventAttr) -> SampledEvent {
    let mut event = SampledEvent::default();
    event.name = name.to_owned();
    event.stack_bytes = attr.sample_stack_user;
    event.measure = match attr.event_type {
        _ if name == OFF_CPU => SampleMeasure::OffCpu,
        event_type::SOFTWARE if CLOCK_CONFIGS.contains(&attr.config) => SampleMeasure::CpuTime,
        _ => SampleMeasure::Occurrences,
    };
    // On a hybrid machine, the upper half of the config names the kind of core.
    let is_cycles =
        attr.event_type == event_type::HARDWARE && CYCLES_CONFIGS.contains(&(attr.config as u32));
    if is_cycles && attr.has(AttrFlag::Frequency) {
        event.interval_ns = 1_000_000_000 / attr.period.max(1);
    }
    event
}
