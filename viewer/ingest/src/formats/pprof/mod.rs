//! pprof's `profile.proto`. Each of its sample types becomes a sampled event.
//!
//! Its parts refer to each other in any order, so the file is held until it ends.

mod locations;

use ringscope_model::limits::{MAX_PPROF_BYTES, MAX_PPROF_SAMPLES_APART};
use ringscope_model::{DiagnosticKind, Measure, Model, StackId};

use crate::error::LoadError;
use crate::format::Head;
use crate::import::file::{ImportedFile, OwnClock, add_lone_thread, shifted};
use crate::import::protobuf::{Fields, Flaw, Value, fields};
use crate::importer::Importer;
use locations::Locations;

const SAMPLE_TYPE: u32 = 1;
const SAMPLE: u32 = 2;
const TIME: u32 = 9;
const DURATION: u32 = 10;
const DEFAULT_SAMPLE_TYPE: u32 = 14;
/// So many fields at the start must fit a profile.
const CHECKED_FIELDS: usize = 8;

struct PprofImporter {
    file: ImportedFile,
    bytes: Vec<u8>,
}

pub(crate) fn open(head: &Head<'_>) -> Option<Box<dyn Importer>> {
    let is_value_type = |value: Value<'_>| {
        let mut parts = value.fields();
        let fits = parts.by_ref().all(|it| matches!(it, (1 | 2, Value::Varint(_))));
        fits && parts.rest.is_empty()
    };
    let fits = |&(number, value): &(u32, Value<'_>)| match (number, value) {
        (SAMPLE_TYPE | 11, Value::Bytes(_)) => is_value_type(value),
        (2..=6 | 13, Value::Bytes(_)) | (7..=10 | 12..=15, Value::Varint(_)) => true,
        _ => false,
    };
    let first: Vec<_> = fields(head.bytes).take(CHECKED_FIELDS).collect();
    let has_type = first.iter().any(|it| it.0 == SAMPLE_TYPE && !it.1.bytes().is_empty());
    let file = ImportedFile::new(head, "pprof");
    (first.iter().all(fits)
        && (has_type || first.len() == CHECKED_FIELDS && head.bytes.contains(&0)))
    .then(|| Box::new(PprofImporter { file, bytes: Vec::new() }) as _)
}

impl Importer for PprofImporter {
    fn feed(&mut self, _: &mut Model, bytes: &[u8]) -> Result<(), LoadError> {
        if self.bytes.len() + bytes.len() > MAX_PPROF_BYTES {
            return Err(self.file.error(format!(
                "the profile is over {} MiB; narrow it with `pprof -proto -focus FUNCTION`",
                MAX_PPROF_BYTES >> 20
            )));
        }
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn finish(&mut self, model: &mut Model) -> Result<(), LoadError> {
        let (profile, file) = (fields(&self.bytes), &mut self.file);
        let source = file.source(model);
        note_flaw(model, file, &self.bytes);
        let mut locations = Locations::new(&profile);
        let mut types: Vec<SampleType> = (0..)
            .zip(profile.all(SAMPLE_TYPE))
            .map(|(index, it)| SampleType::new(index, &it.fields(), &locations))
            .collect();
        let count_index = types.iter().find(|it| it.name == "samples").map(|it| it.index);
        // The first event is the one that is shown, and pprof shows the last type.
        let default = locations.string(profile.number(DEFAULT_SAMPLE_TYPE));
        let default = types.iter().position(|it| it.name == default && !default.is_empty());
        let default = default.unwrap_or(types.len().saturating_sub(1));
        types.rotate_left(default);
        let events: Vec<_> =
            types.iter().map(|it| model.sampled_event(&it.name, it.measure)).collect();

        let start_ns = profile.number(TIME) as i64;
        let clock = if start_ns > 0 { OwnClock::from_first_time(start_ns) } else { OwnClock::None };
        let time = shifted(start_ns.max(0), file.place(model, clock, start_ns.max(0)));
        model.cover(shifted(time, (profile.number(DURATION) as i64).max(1)));
        let thread = add_lone_thread(model, source, file.short_name());
        let (mut count, mut negative, mut room) = (0u64, 0, MAX_PPROF_SAMPLES_APART);
        for sample in profile.all(SAMPLE).map(Value::fields) {
            let values: Vec<i64> = sample.varints(2).map(|it| it as i64).collect();
            let stack: StackId = locations.stack(model, &sample.varints(1).collect::<Vec<_>>());
            let samples =
                count_index.and_then(|index| values.get(index)).map_or(1, |&it| it.max(0) as u64);
            count = count.saturating_add(samples);
            negative += u64::from(values.iter().any(|&value| value < 0));
            for (kind, &event) in types.iter().zip(&events) {
                let Some(value @ 1..) = values.get(kind.index).map(|&it| it.max(0) as u64) else {
                    continue;
                };
                // A row of any other measure is one sample, so the value is shared out.
                let is_shared = kind.measure != Measure::Samples && (2..=room).contains(&samples);
                let rows = if is_shared { samples } else { 1 };
                room -= rows - 1;
                for row in 0..rows {
                    let weight = value / rows + u64::from(row < value % rows);
                    model.add_sample(event, thread, time, stack, weight);
                }
            }
        }
        model.sources[source].count_events("samples", count);
        let message = "samples have negative values, as in a difference, and those are left out; \
                       give the two profiles to `ringscope diff`";
        file.note(model, DiagnosticKind::Skipped, negative, message);
        file.note(model, DiagnosticKind::Missing, locations.missing, "frames are not in the file");
        Ok(())
    }
}

struct SampleType {
    /// Among a sample's values.
    index: usize,
    name: String,
    measure: Measure,
}

impl SampleType {
    fn new(index: usize, value_type: &Fields<'_>, locations: &Locations<'_>) -> Self {
        let [name, unit] = [1, 2].map(|field| locations.string(value_type.number(field)));
        let measure = match (&*name, &*unit) {
            ("samples", _) => Measure::Samples,
            ("cpu", "nanoseconds") => Measure::CpuTime,
            (_, "nanoseconds") => Measure::OffCpuTime,
            _ => Measure::Amount,
        };
        let name = if name.is_empty() { format!("value {}", index + 1) } else { name.into_owned() };
        Self { index, name, measure }
    }
}

fn note_flaw(model: &mut Model, file: &mut ImportedFile, bytes: &[u8]) {
    let mut profile = fields(bytes);
    profile.by_ref().for_each(drop);
    let offset = bytes.len() - profile.rest.len();
    let (kind, message) = match profile.try_next() {
        Err(Flaw::Short) => (DiagnosticKind::Incomplete, "the profile is cut short".to_owned()),
        _ => (DiagnosticKind::Damaged, format!("the profile is damaged from offset {offset} on")),
    };
    file.note(model, kind, (offset < bytes.len()).into(), &message);
}
