//! The named fields of an event or a span, kept as one blob and decoded when someone looks.

use std::fmt;

use ringscope_protocol::tracepoint::{Field, SchedSwitchDecoder, TracepointFormat, Value};
use ringscope_protocol::varint;
use serde::{Deserialize, Serialize};

use super::{FormatId, LabelId, Model};
use crate::store::BlobId;

/// The details of a call name its caller in these fields.
pub const CALLER_FIELD: &str = "caller";
pub const CALLER_FILE_FIELD: &str = "caller_file";
/// A span with this field adds its time, but is no new call.
pub const CONTINUED_FIELD: &str = "continued";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FieldValue {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    Address(u64),
    /// A number for which the kernel has a name.
    Named(i64, String),
    Text(String),
    List(Vec<FieldValue>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Details {
    pub label: LabelId,
    /// The number of the CPU on which it happened.
    pub cpu: Option<u32>,
    pub fields: Vec<(String, FieldValue)>,
}

impl Model {
    pub fn add_details(
        &mut self,
        label: LabelId,
        cpu: Option<u32>,
        fields: &[(&str, FieldValue)],
    ) -> BlobId {
        self.add_fields(label, cpu, fields)
    }

    /// As [`add_details`](Self::add_details), for names of any string type.
    pub fn add_fields(
        &mut self,
        label: LabelId,
        cpu: Option<u32>,
        fields: &[(impl AsRef<str> + Serialize, FieldValue)],
    ) -> BlobId {
        let body = postcard::to_stdvec(fields).expect("fields are plain data");
        self.add_details_blob(label, cpu, None, &body)
    }

    /// Keeps a tracepoint's bytes as they are.
    pub fn add_raw_details(
        &mut self,
        label: LabelId,
        cpu: Option<u32>,
        format: FormatId,
        raw: &[u8],
    ) -> BlobId {
        self.add_details_blob(label, cpu, Some(format), raw)
    }

    fn add_details_blob(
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

    /// Cheaper than [`details`](Self::details).
    pub fn details_label(&self, id: BlobId) -> Option<LabelId> {
        self.blobs.read(id, |mut bytes| Some(LabelId(varint::take(&mut bytes)? as u32)))
    }

    pub fn details(&self, id: BlobId) -> Option<Details> {
        self.blobs.read(id, |mut bytes| {
            let label = LabelId(varint::take(&mut bytes)? as u32);
            let mut optional =
                || Some(varint::take(&mut bytes)?.checked_sub(1).map(|number| number as u32));
            let (cpu, format) = (optional()?, optional()?);
            let fields = match format {
                Some(format) => match self.formats.get(FormatId(format)) {
                    Some(format) => tracepoint_fields(format, bytes),
                    None => super::text_details::fields(FormatId(format), bytes)?,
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

impl From<Value<'_>> for FieldValue {
    fn from(value: Value<'_>) -> Self {
        match value {
            Value::Signed(number) => Self::Signed(number),
            Value::Unsigned(number) => Self::Unsigned(number),
            Value::Address(address) => Self::Address(address),
            Value::List(items) => Self::List(items.into_iter().map(Self::from).collect()),
            other => Self::Text(other.to_string()),
        }
    }
}

impl FieldValue {
    /// The value for a plot.
    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Signed(number) | Self::Named(number, _) => Some(number as f64),
            Self::Unsigned(number) | Self::Address(number) => Some(number as f64),
            Self::Float(number) => Some(number),
            Self::Text(_) | Self::List(_) => None,
        }
    }

    /// A number, a string or an array. An address is a string, since JSON readers round it.
    pub fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Signed(number) | Self::Named(number, _) => (*number).into(),
            Self::Unsigned(number) => (*number).into(),
            Self::Float(number) => (*number).into(),
            Self::Address(_) | Self::Text(_) => self.to_string().into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
        }
    }
}

impl fmt::Display for FieldValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signed(number) => write!(f, "{number}"),
            Self::Unsigned(number) => write!(f, "{number}"),
            Self::Float(number) => write!(f, "{number}"),
            Self::Address(address) => write!(f, "{address:#x}"),
            Self::Named(_, text) | Self::Text(text) => f.write_str(text),
            Self::List(items) => {
                let items: Vec<String> = items.iter().map(Self::to_string).collect();
                write!(f, "[{}]", items.join(", "))
            }
        }
    }
}
