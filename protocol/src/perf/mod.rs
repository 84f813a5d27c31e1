//! The records of a perf ring, as perf_event_open(2) lays them out on a little-endian machine.
//!
//! [`Records`] cuts ring bytes into records. The event's [`EventAttr`] then says how to read one
//! as a [`Sample`] or as a [`SideRecord`].

mod attr;
mod cursor;
mod record;
mod sample;
mod schema;
mod side;

pub use attr::{AttrFlag, EventAttr, TimeLayout, event_type, read_format, sample_type};
pub use cursor::{Cursor, text_until_nul};
pub use record::{Record, RecordKind, Records};
pub use sample::{Sample, SampleId, Words};
pub use schema::{EventDecoder, SchemaError};
pub use side::{Mapping, SideRecord, TaskChange};
