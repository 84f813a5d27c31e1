//! perf records, the batches that hold them, and the formats of tracepoints.

use std::hint::black_box;

use ringscope_protocol::batch::{BatchPacker, UnpackedBatch};
use ringscope_protocol::perf::{EventAttr, Records, Sample, SampleId, SideRecord, TimeLayout};
use ringscope_protocol::tracepoint::{SchedSwitchDecoder, TracepointFormat};

pub const ATTR_BYTES: usize = 96;

/// A `perf_event_attr`, and then what its ring holds.
pub fn ring(bytes: &[u8]) -> bool {
    let Some((attr, ring)) = bytes.split_at_checked(ATTR_BYTES) else { return false };
    let attr = EventAttr::parse(attr).expect("it is long enough");
    let layout = TimeLayout::from_sample_type(attr.sample_type);
    for record in Records::new(ring) {
        black_box((record.kind().name(), record.identifier(), layout.time_ns(record)));
        black_box((Sample::parse(record, &attr), SampleId::parse_trailer(record, &attr)));
        black_box(SideRecord::parse(record));
    }

    let mut packer = BatchPacker::new(layout);
    let (records, rest) = ring.split_at(packer.push(ring, |_| {}));
    let (mut batch, _) = packer.finish();
    assert_eq!(UnpackedBatch::new(batch.clone()).unwrap().to_ring_bytes(), records);

    // What is no record spoils the batch: a byte picks the column, and two more the change.
    for &[column, at, value] in rest.as_chunks().0 {
        let column = match column % 6 {
            0 => &mut batch.entries,
            1 => &mut batch.picks,
            2 => &mut batch.times_low,
            3 => &mut batch.times_high,
            _ => {
                (batch.sample_time_at, batch.other_time_back) = (at.into(), value.into());
                continue;
            }
        };
        match column.get_mut(usize::from(at)) {
            Some(byte) => *byte = value,
            None => column.push(value),
        }
    }
    if let Ok(spoilt) = UnpackedBatch::new(batch) {
        assert_eq!(spoilt.to_ring_bytes().len(), spoilt.ring_bytes());
    }
    true
}

/// The text of a `format` file, a NUL, and a record's raw bytes. Without those, the text is both.
pub fn tracepoint(bytes: &[u8]) -> bool {
    let nul = bytes.iter().position(|&byte| byte == 0);
    let (text, raw) = nul.map_or((bytes, bytes), |at| (&bytes[..at], &bytes[at + 1..]));
    let Ok(format) = TracepointFormat::parse(&String::from_utf8_lossy(text)) else { return false };
    for field in format.fields() {
        black_box((field.value(raw).map(|value| value.to_string()), field.text(raw)));
        black_box(field.number(raw).map(|number| field.symbol(number)));
    }
    black_box(SchedSwitchDecoder::new(&format).map(|decoder| decoder.decode(raw))).ok();
    true
}
