//! What one file holds, read frame by frame without the engine.

use ringscope_protocol::batch::UnpackedBatch;
use ringscope_protocol::frame::{FrameDecoder, FrameKind, FrameSplitter, Piece};
use ringscope_protocol::payload::{Checkpoint, Note, NoteKind, Schema, Status, Task};
use ringscope_protocol::perf::{EventDecoder, RecordKind, Records, Sample};
use std::collections::BTreeMap;
use std::path::Path;

#[derive(Default)]
pub struct Stored {
    /// Those of the first checkpoint.
    pub schemas: Vec<Schema>,
    pub tasks: Vec<Task>,
    pub notes: Vec<Note>,
    pub is_complete: bool,
    /// By schema.
    lost: Vec<u64>,
    /// The records of each stream.
    pub rings: BTreeMap<u32, Vec<u8>>,
}

impl Stored {
    pub fn read(path: &Path) -> Self {
        Self::parse(&std::fs::read(path).unwrap_or_else(|e| panic!("{}: {e}", path.display())))
    }

    pub fn parse(bytes: &[u8]) -> Self {
        let (mut stored, mut splitter) = (Self::default(), FrameSplitter::default());
        let mut decoder = FrameDecoder::default();
        splitter.feed(bytes);
        while let Some(piece) = splitter.next_piece() {
            let Piece::Frame(frame) = piece else { panic!("{piece:?}") };
            stored.is_complete = frame.header.kind == FrameKind::END;
            match frame.header.kind {
                FrameKind::CHECKPOINT if stored.schemas.is_empty() => {
                    let definitions = decoder.decode::<Checkpoint>(&frame).unwrap().definitions;
                    stored.lost = vec![0; definitions.schemas.len()];
                    (stored.schemas, stored.tasks) = (definitions.schemas, definitions.tasks);
                }
                FrameKind::BATCH => {
                    let batch = UnpackedBatch::new(decoder.decode(&frame).unwrap()).unwrap();
                    stored
                        .rings
                        .entry(frame.header.place.stream)
                        .or_default()
                        .extend(batch.to_ring_bytes());
                }
                FrameKind::STATUS => {
                    let status: Status = decoder.decode(&frame).unwrap();
                    status.losses.iter().for_each(|l| stored.lost[l.schema as usize] += l.count);
                    stored.notes.extend(status.notes);
                }
                _ => {}
            }
        }
        stored
    }

    pub fn schema(&self, event: &str) -> &Schema {
        let found = self.schemas.iter().find(|schema| schema.name == event);
        found.unwrap_or_else(|| panic!("no event {event}"))
    }

    pub fn lost(&self, event: &str) -> u64 {
        self.lost[self.schema(event).index as usize]
    }

    pub fn overwritten(&self) -> u64 {
        self.notes
            .iter()
            .filter(|note| note.kind == NoteKind::Overwritten)
            .map(|note| note.count)
            .sum()
    }

    /// In the order of time.
    pub fn samples(&self, event: &str) -> Vec<Sample<'_>> {
        let schema = self.schema(event);
        let decoder = EventDecoder::new(schema).unwrap();
        let mut samples: Vec<_> = (self.rings.values().flat_map(|ring| Records::new(ring)))
            .filter(|record| record.kind() == RecordKind::SAMPLE)
            .filter(|record| schema.ids.contains(&record.identifier().unwrap()))
            .map(|record| decoder.sample(record).unwrap())
            .collect();
        samples.sort_by_key(|sample| sample.origin.time_ns);
        samples
    }

    /// One field of each sample.
    pub fn values(&self, event: &str, field: &str) -> Vec<i64> {
        let format = EventDecoder::new(self.schema(event)).unwrap().format.unwrap();
        let field = format.field(field).unwrap();
        self.samples(event).iter().map(|sample| field.number(sample.raw).unwrap()).collect()
    }
}
