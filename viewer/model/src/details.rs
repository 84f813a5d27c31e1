//! The named fields of an event or a span, kept as one blob and decoded when someone looks.

use ringscope_protocol::tracepoint::{Field, SchedSwitchDecoder, TracepointFormat};
use ringscope_protocol::varint;
use serde::Serialize;

use crate::store::{BlobId, Blobs, Store};
use crate::text_details::{self, JSON, KEYS_AND_VALUES};
use crate::{Arena, FieldValue, FormatId, LabelId};

/// The details of a call name its caller in these fields.
pub const CALLER_FIELD: &str = "caller";
pub const CALLER_FILE_FIELD: &str = "caller_file";
/// A span with this field adds its time, but is no new call.
pub const CONTINUED_FIELD: &str = "continued";

#[derive(Clone, Debug, PartialEq)]
pub struct Details {
    pub label: LabelId,
    /// The number of the CPU on which it happened.
    pub cpu: Option<u32>,
    pub fields: Vec<(String, FieldValue)>,
}

pub struct DetailStore {
    blobs: Blobs,
    formats: Arena<FormatId, TracepointFormat>,
    scratch: Vec<u8>,
}

impl DetailStore {
    pub(crate) fn new(store: Store) -> Self {
        Self { blobs: Blobs::new(store), formats: Arena::default(), scratch: Vec::new() }
    }

    pub fn add_format(&mut self, format: TracepointFormat) -> FormatId {
        self.formats.push(format)
    }

    pub fn add(
        &mut self,
        label: LabelId,
        cpu: Option<u32>,
        fields: &[(&str, FieldValue)],
    ) -> BlobId {
        self.add_fields(label, cpu, fields)
    }

    /// As [`add`](Self::add), for names of any string type.
    pub fn add_fields(
        &mut self,
        label: LabelId,
        cpu: Option<u32>,
        fields: &[(impl AsRef<str> + Serialize, FieldValue)],
    ) -> BlobId {
        let body = postcard::to_stdvec(fields).expect("fields are plain data");
        self.add_blob(label, cpu, None, &body)
    }

    /// Keeps a tracepoint's bytes as they are.
    pub fn add_raw(
        &mut self,
        label: LabelId,
        cpu: Option<u32>,
        format: FormatId,
        raw: &[u8],
    ) -> BlobId {
        self.add_blob(label, cpu, Some(format), raw)
    }

    /// `objects` are JSON objects, one after the other.
    pub fn add_json(&mut self, label: LabelId, objects: &[u8]) -> BlobId {
        self.add_raw(label, None, JSON, objects)
    }

    /// `text` is as the kernel prints a tracepoint: mostly `key=value` words.
    pub fn add_printed(&mut self, label: LabelId, cpu: Option<u32>, text: &str) -> BlobId {
        self.add_raw(label, cpu, KEYS_AND_VALUES, text.as_bytes())
    }

    /// What was given to [`add_json`](Self::add_json).
    pub fn json(&self, id: BlobId) -> Option<Vec<u8>> {
        self.blobs.read(id, |mut bytes| {
            for _label_cpu_and_format in 0..3 {
                varint::take(&mut bytes)?;
            }
            Some(bytes.to_vec())
        })
    }

    fn add_blob(
        &mut self,
        label: LabelId,
        cpu: Option<u32>,
        format: Option<FormatId>,
        body: &[u8],
    ) -> BlobId {
        self.scratch.clear();
        varint::put(&mut self.scratch, label.0.into());
        for number in [cpu, format.map(|format| format.0)] {
            varint::put(&mut self.scratch, number.map_or(0, |number| u64::from(number) + 1));
        }
        self.blobs.add(&[&self.scratch, body])
    }

    /// Cheaper than [`get`](Self::get).
    pub fn label(&self, id: BlobId) -> Option<LabelId> {
        self.blobs.read(id, |mut bytes| Some(LabelId(varint::take(&mut bytes)? as u32)))
    }

    pub fn get(&self, id: BlobId) -> Option<Details> {
        self.blobs.read(id, |mut bytes| {
            let label = LabelId(varint::take(&mut bytes)? as u32);
            let mut optional =
                || Some(varint::take(&mut bytes)?.checked_sub(1).map(|number| number as u32));
            let (cpu, format) = (optional()?, optional()?);
            let fields = match format {
                Some(format) => match self.formats.get(FormatId(format)) {
                    Some(format) => tracepoint_fields(format, bytes),
                    None => text_details::fields(FormatId(format), bytes)?,
                },
                None => postcard::from_bytes(bytes).ok()?,
            };
            Some(Details { label, cpu, fields })
        })
    }
}

fn tracepoint_fields(format: &TracepointFormat, raw: &[u8]) -> Vec<(String, FieldValue)> {
    let named = |field: &Field| {
        let number = field.number(raw)?;
        // The format has no letter for a task that is still runnable.
        let is_task_state = field.name() == "prev_state" && SchedSwitchDecoder::new(format).is_ok();
        let runnable = || is_task_state.then(|| if number == 0 { "R" } else { "R+" }.to_owned());
        Some(FieldValue::Named(number, field.symbol(number).or_else(runnable)?))
    };
    let entry = |field: &Field| {
        let value = named(field).or_else(|| field.value(raw).map(FieldValue::from))?;
        Some((field.name().to_owned(), value))
    };
    // Fields that all lie over each other would multiply the record.
    let mut room_bytes = (4 * raw.len()).max(4096);
    let fits = |field: &&Field| {
        let left = room_bytes.checked_sub(field.bytes(raw).map_or(0, <[u8]>::len));
        left.inspect(|&left| room_bytes = left).is_some()
    };
    format.fields().filter(fits).filter_map(entry).collect()
}
