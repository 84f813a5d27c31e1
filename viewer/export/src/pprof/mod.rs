//! The gzipped protocol buffer that pprof reads. The field numbers are those of its `profile.proto`.
//!
//! A profile is a run of fields in any order, so each thing is written when it is first needed.

use std::io::{self, BufWriter, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use ringscope_analysis::profile::{Profile, Weight, WeightUnit, WeightedStack};
use ringscope_model::time::TimeRange;
use ringscope_model::{FrameId, FunctionId, Model, StrId};
use ringscope_protocol::varint;
use rustc_hash::{FxHashMap, FxHashSet};

const SAMPLE_TYPE: u64 = 1;
const SAMPLE: u64 = 2;
const MAPPING: u64 = 3;
const LOCATION: u64 = 4;
const FUNCTION: u64 = 5;
const STRING_TABLE: u64 = 6;
const TIME_NANOS: u64 = 9;
const DURATION_NANOS: u64 = 10;

/// Each stack has its samples and, unless that is the same, the `weight` by which the profile was made.
pub fn write_pprof(
    model: &Model,
    profile: &Profile,
    weight: Weight,
    window: TimeRange,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut gzip = BufWriter::new(GzEncoder::new(out, Compression::fast()));
    let mut writer = Writer { model, fields: Message::default(), written: Written::default() };
    writer.string("");
    writer.sample_type("samples", "count");
    let event =
        profile.event.map_or("", |event| &model.strings[model.samples.events()[event].name]);
    match (profile.unit, weight) {
        (WeightUnit::Samples, _) => {}
        (WeightUnit::Occurrences, _) => writer.sample_type(event, "count"),
        (_, Weight::OffCpu) => writer.sample_type("off-cpu", "nanoseconds"),
        (_, Weight::Wall) => writer.sample_type("wall", "nanoseconds"),
        _ => writer.sample_type("cpu", "nanoseconds"),
    }
    if let Some(offset_ns) = model.wall_offset_ns {
        writer.fields.number(TIME_NANOS, window.start.saturating_add(offset_ns) as u64);
    }
    writer.fields.number(DURATION_NANOS, window.len_ns() as u64);
    for stack in &profile.stacks {
        writer.sample(stack, profile.unit);
        gzip.write_all(&std::mem::take(&mut writer.fields).0)?;
    }
    gzip.write_all(&writer.fields.0)?;
    gzip.into_inner()?.finish().map(drop)
}

struct Writer<'a> {
    model: &'a Model,
    /// Fields of the profile that are not passed on yet.
    fields: Message,
    written: Written<'a>,
}

#[derive(Default)]
struct Written<'a> {
    strings: FxHashMap<&'a str, u64>,
    mappings: FxHashSet<StrId>,
    locations: FxHashSet<FrameId>,
    /// pprof keeps the file with the function, not with the line.
    functions: FxHashMap<(FunctionId, StrId), u64>,
}

impl<'a> Writer<'a> {
    fn sample_type(&mut self, name: &'a str, unit: &'a str) {
        let value_type = Message::of_numbers([(1, self.string(name)), (2, self.string(unit))]);
        self.fields.bytes(SAMPLE_TYPE, &value_type.0);
    }

    fn sample(&mut self, stack: &WeightedStack, unit: WeightUnit) {
        let stacks = &self.model.stacks;
        let nodes = std::iter::successors(stacks.split(stack.stack), |node| stacks.split(node.0));
        let mut sample = Message::default();
        for (_, frame) in nodes {
            sample.number(1, self.location(frame));
        }
        sample.number(2, stack.samples);
        if unit != WeightUnit::Samples {
            sample.number(2, stack.weight);
        }
        self.fields.bytes(SAMPLE, &sample.0);
    }

    fn location(&mut self, innermost: FrameId) -> u64 {
        let id = u64::from(innermost.0) + 1;
        if self.written.locations.insert(innermost) {
            let stacks = &self.model.stacks;
            let module = stacks.functions()[stacks.frames()[innermost].function].module;
            let mut location = Message::of_numbers([(1, id), (2, self.mapping(module))]);
            for frame in stacks.walk_inlined(innermost) {
                let function = self.function(frame.function, frame.file);
                location.bytes(4, &Message::of_numbers([(1, function), (2, frame.line.into())]).0);
            }
            self.fields.bytes(LOCATION, &location.0);
        }
        id
    }

    fn mapping(&mut self, module: StrId) -> u64 {
        let id = u64::from(module.0) + 1;
        if self.written.mappings.insert(module) {
            let file = self.string(&self.model.strings[module]);
            // It has functions, files, lines and inlined frames, so pprof looks for no binary.
            let named = [7, 8, 9, 10].map(|flag| (flag, 1));
            let mapping = Message::of_numbers([(1, id), (5, file)].into_iter().chain(named));
            self.fields.bytes(MAPPING, &mapping.0);
        }
        id
    }

    fn function(&mut self, function: FunctionId, file: StrId) -> u64 {
        let next_id = self.written.functions.len() as u64 + 1;
        let id = *self.written.functions.entry((function, file)).or_insert(next_id);
        if id == next_id {
            let name = self.string(self.model.function_name(function));
            let file = self.string(&self.model.strings[file]);
            self.fields.bytes(FUNCTION, &Message::of_numbers([(1, id), (2, name), (4, file)]).0);
        }
        id
    }

    fn string(&mut self, text: &'a str) -> u64 {
        let next_index = self.written.strings.len() as u64;
        *self.written.strings.entry(text).or_insert_with(|| {
            self.fields.bytes(STRING_TABLE, text.as_bytes());
            next_index
        })
    }
}

#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn of_numbers(fields: impl IntoIterator<Item = (u64, u64)>) -> Self {
        let mut message = Self::default();
        fields.into_iter().for_each(|(field, number)| message.number(field, number));
        message
    }

    fn number(&mut self, field: u64, number: u64) {
        varint::put(&mut self.0, field << 3);
        varint::put(&mut self.0, number);
    }

    fn bytes(&mut self, field: u64, bytes: &[u8]) {
        varint::put(&mut self.0, field << 3 | 2);
        varint::put(&mut self.0, bytes.len() as u64);
        self.0.extend_from_slice(bytes);
    }
}
