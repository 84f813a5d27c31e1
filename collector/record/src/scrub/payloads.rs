//! Erases the data that some tracepoints copy from a program: what it writes, sends or types.

use std::ops::Range;

use ringscope_protocol::payload::Schema;
use ringscope_protocol::perf::{EventDecoder, Record};

use crate::options::Options;

/// Globs of tracepoints, and their fields that hold such data. Paths and names are not among them.
const PAYLOAD_FIELDS: [(&str, &[&str]); 9] = [
    ("*", &["__buf_val", "__u_msg_ptr_val", "__shmaddr_val", "__list_val"]),
    ("*", &["___payload_val", "___value_val", "__value_val", "___callout_info_val"]),
    ("i2c:*", &["buf"]),
    ("i2c_slave:*", &["buf"]),
    ("smbus:*", &["buf"]),
    ("spi:*", &["tx_buf", "rx_buf"]),
    ("9p:9p_protocol_dump", &["line"]),
    ("tpm:*", &["buf"]),
    ("qcom_geni_serial:*", &["data"]),
];

/// Overwrites those fields with zeros, so that records keep their layout.
pub struct PayloadEraser {
    events: Vec<Event>,
}

struct Event {
    decoder: EventDecoder,
    fields: Vec<&'static str>,
}

impl PayloadEraser {
    pub fn new(schemas: &[Schema], options: &Options) -> Self {
        let event = |schema: &Schema| {
            let matches = |glob| glob::Pattern::new(glob).is_ok_and(|it| it.matches(&schema.name));
            let decoder = EventDecoder::new(schema).ok()?;
            let format = decoder.format.as_ref()?;
            let listed = PAYLOAD_FIELDS.iter().filter(|(glob, _)| matches(glob));
            let fields = listed.flat_map(|(_, fields)| fields.iter().copied());
            let fields: Vec<_> = fields.filter(|name| format.field(name).is_ok()).collect();
            (!fields.is_empty()).then_some(Event { decoder, fields })
        };
        Self { events: schemas.iter().filter(|_| !options.payloads).filter_map(event).collect() }
    }

    /// `records` are the whole records of a ring.
    pub fn erase(&self, records: &mut [u8]) {
        let mut at = 0;
        while !self.events.is_empty()
            && let Some(record) = Record::parse(&records[at..])
        {
            let (len_bytes, payloads) = (record.bytes().len(), self.payloads(record));
            payloads.into_iter().for_each(|payload| records[at..][payload].fill(0));
            at += len_bytes;
        }
    }

    /// A tracepoint's record begins with its id, which unlike a perf event's holds for every CPU.
    fn payloads(&self, record: Record<'_>) -> Vec<Range<usize>> {
        let place = |part: &[u8]| {
            let start = part.as_ptr().addr() - record.bytes().as_ptr().addr();
            start..start + part.len()
        };
        let of_event = |event: &Event| {
            let (format, raw) = (event.decoder.format.as_ref()?, event.decoder.sample(record)?.raw);
            let payloads =
                event.fields.iter().filter_map(|name| format.field(name).ok()?.bytes(raw));
            (u64::from(u16::from_le_bytes(*raw.first_chunk()?)) == format.id())
                .then(|| payloads.map(place).collect())
        };
        self.events.iter().find_map(of_event).unwrap_or_default()
    }
}
