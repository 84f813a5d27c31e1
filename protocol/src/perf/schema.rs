//! An event's stored description, parsed and ready to decode its records.

use super::{EventAttr, Record, Sample};
use crate::payload::Schema;
use crate::tracepoint::{FormatError, TracepointFormat};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EventDecoder {
    pub name: String,
    pub attr: EventAttr,
    /// Present for a tracepoint or a probe.
    pub format: Option<TracepointFormat>,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SchemaError {
    #[error("the perf_event_attr of event `{0}` is cut short")]
    ShortAttr(String),
    #[error(transparent)]
    Format(#[from] FormatError),
}

impl EventDecoder {
    pub fn new(schema: &Schema) -> Result<Self, SchemaError> {
        let name = schema.name.clone();
        let Some(attr) = EventAttr::parse(&schema.attr) else {
            return Err(SchemaError::ShortAttr(name));
        };
        let text = schema.format.as_deref().filter(|text| !text.is_empty());
        Ok(Self { name, attr, format: text.map(TracepointFormat::parse).transpose()? })
    }

    pub fn from_parts(name: String, attr: EventAttr, format: Option<TracepointFormat>) -> Self {
        Self { name, attr, format }
    }

    /// Reads one of this event's records as a sample.
    pub fn sample<'a>(&self, record: Record<'a>) -> Option<Sample<'a>> {
        Sample::parse(record, &self.attr)
    }
}
