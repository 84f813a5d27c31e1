//! The gzipped protocol buffer that pprof reads.
//!
//! Messages that follow each other read as one, so the profile is written in pieces, and each thing
//! when it is first needed.

mod proto;

use std::io::{self, BufWriter, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;
use ringscope_analysis::profile::{Profile, Weight, WeightUnit, WeightedStack};
use ringscope_model::time::TimeRange;
use ringscope_model::{FrameId, FunctionId, Model, StrId};
use rustc_hash::{FxHashMap, FxHashSet};

/// Each stack has its samples and, unless that is the same, the `weight` by which the profile was made.
pub fn write_pprof(
    model: &Model,
    profile: &Profile,
    weight: Weight,
    window: TimeRange,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut gzip = BufWriter::new(GzEncoder::new(out, Compression::fast()));
    let mut writer =
        PprofWriter { model, piece: proto::Profile::default(), ids: PprofIds::default() };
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
    writer.piece.time_nanos =
        model.clock.wall_offset_ns().map_or(0, |it| window.start.saturating_add(it));
    writer.piece.duration_nanos = window.len_ns();
    for stack in &profile.stacks {
        writer.sample(stack, profile.unit);
        gzip.write_all(&std::mem::take(&mut writer.piece).encode_to_vec())?;
    }
    gzip.write_all(&writer.piece.encode_to_vec())?;
    gzip.into_inner()?.finish().map(drop)
}

struct PprofWriter<'a> {
    model: &'a Model,
    /// What is not written yet.
    piece: proto::Profile,
    ids: PprofIds<'a>,
}

#[derive(Default)]
struct PprofIds<'a> {
    strings: FxHashMap<&'a str, i64>,
    /// By module and build id.
    mappings: FxHashMap<(StrId, StrId), u64>,
    locations: FxHashSet<FrameId>,
    /// pprof keeps the file with the function, not with the line.
    functions: FxHashMap<(FunctionId, StrId), u64>,
}

impl<'a> PprofWriter<'a> {
    fn sample_type(&mut self, name: &'a str, unit: &'a str) {
        let value_type = proto::ValueType { r#type: self.string(name), unit: self.string(unit) };
        self.piece.sample_type.push(value_type);
    }

    fn sample(&mut self, stack: &WeightedStack, unit: WeightUnit) {
        let stacks = &self.model.stacks;
        let nodes = std::iter::successors(stacks.split(stack.stack), |node| stacks.split(node.0));
        let location_id = nodes.map(|(_, frame)| self.location(frame)).collect();
        let weight = (unit != WeightUnit::Samples).then_some(stack.weight);
        let values = [stack.samples].into_iter().chain(weight);
        let value = values.map(|value| value.try_into().unwrap_or(i64::MAX)).collect();
        self.piece.sample.push(proto::Sample { location_id, value });
    }

    fn location(&mut self, innermost: FrameId) -> u64 {
        let id = u64::from(innermost.0) + 1;
        if self.ids.locations.insert(innermost) {
            let stacks = &self.model.stacks;
            let frame = stacks.frames()[innermost];
            let mapping_id =
                self.mapping(stacks.functions()[frame.function].module, frame.build_id);
            let line = stacks.walk_inlined(innermost).map(|frame| proto::Line {
                function_id: self.function(frame.function, frame.file),
                line: frame.line.into(),
            });
            let line = line.collect();
            self.piece.location.push(proto::Location {
                id,
                mapping_id,
                address: frame.address,
                line,
            });
        }
        id
    }

    fn mapping(&mut self, module: StrId, build_id: StrId) -> u64 {
        let next_id = self.ids.mappings.len() as u64 + 1;
        let id = *self.ids.mappings.entry((module, build_id)).or_insert(next_id);
        if id == next_id {
            // With all of these, pprof looks for no binary.
            let mapping = proto::Mapping {
                id,
                filename: self.string(&self.model.strings[module]),
                build_id: self.string(&self.model.strings[build_id]),
                has_functions: true,
                has_filenames: true,
                has_line_numbers: true,
                has_inline_frames: true,
            };
            self.piece.mapping.push(mapping);
        }
        id
    }

    fn function(&mut self, function: FunctionId, file: StrId) -> u64 {
        let next_id = self.ids.functions.len() as u64 + 1;
        let id = *self.ids.functions.entry((function, file)).or_insert(next_id);
        if id == next_id {
            let name = self.string(self.model.function_name(function));
            let filename = self.string(&self.model.strings[file]);
            self.piece.function.push(proto::Function { id, name, filename });
        }
        id
    }

    fn string(&mut self, text: &'a str) -> i64 {
        let next_index = self.ids.strings.len() as i64;
        *self.ids.strings.entry(text).or_insert_with(|| {
            self.piece.string_table.push(text.to_owned());
            next_index
        })
    }
}
