//! Changes to an input that keep most of its structure, so that they get past the first check.

use ringscope_protocol::batch::{BatchPacker, UnpackedBatch};
use ringscope_protocol::excerpt::{Excerpt, JsonExcerpt};
use ringscope_protocol::frame::{
    Frame, FrameDecoder, FrameEncoder, FrameKind, FramePlace, FrameSplitter, Piece,
};
use ringscope_protocol::payload::{Batch, Payload, Trace2};
use ringscope_protocol::perf::{Records, TimeLayout};
use ringscope_protocol::probe::Steps;
use ringscope_protocol::spans::Spans;
use ringscope_protocol::varint;

use crate::protobuf;
use crate::records::ATTR_BYTES;

/// Changes the first `len` bytes of a buffer to at most `max_len`, and returns how many they are.
pub type ChangeBytes = fn(buffer: &mut [u8], len: usize, max_len: usize) -> usize;

/// Where sums and products overflow.
#[rustfmt::skip]
const EDGES: [u64; 14] = [
    0, 1, 2, 1 << 15, 1 << 20, (1 << 31) - 1, 1 << 31, (1 << 32) - 1, 1 << 61, (1 << 62) - 1,
    (1 << 63) - 1, 1 << 63, u64::MAX - 1, u64::MAX,
];

pub struct Mutator {
    state: u64,
    change_bytes: ChangeBytes,
}

impl Mutator {
    pub fn new(seed: u32, change_bytes: ChangeBytes) -> Self {
        Self { state: seed.into(), change_bytes }
    }

    /// Lines, with numbers in them.
    pub fn text(&mut self, bytes: &mut Vec<u8>) {
        match self.below(4) {
            0 => self.decimal(bytes),
            1 => {
                let mut lines =
                    bytes.split_inclusive(|&byte| byte == b'\n').map(Vec::from).collect();
                self.shuffle(&mut lines);
                *bytes = lines.concat();
            }
            _ => self.bytes(bytes, 64),
        }
    }

    /// A protocol buffer. The lengths around what is changed stay right.
    pub fn protobuf(&mut self, bytes: &mut Vec<u8>) {
        let mut fields = protobuf::split(bytes);
        if fields.is_empty() || self.below(16) == 0 {
            return self.bytes(bytes, 16);
        }
        let chosen = self.below(fields.len());
        match (self.below(8), &mut fields[chosen]) {
            (0, _) => self.shuffle(&mut fields),
            (_, (tag, content)) if *tag & 7 == 2 => self.protobuf(content),
            (_, (tag, content)) if *tag & 7 == 0 => {
                content.clear();
                varint::put(
                    content,
                    if self.below(2) == 0 { self.edge() } else { self.below(130) as u64 },
                );
            }
            (_, (_, content)) => self.words(content),
        }
        *bytes = protobuf::join(&fields);
    }

    /// Little-endian numbers. The length stays.
    pub fn words(&mut self, bytes: &mut Vec<u8>) {
        let len = bytes.len();
        if self.below(2) == 0 {
            let (at, width) = (self.below(len) & !3, 4 << self.below(2));
            bytes[at..]
                .iter_mut()
                .zip(&self.edge().to_le_bytes()[..width])
                .for_each(|it| *it.0 = *it.1);
        } else {
            self.bytes(bytes, 0);
            bytes.resize(len, 0);
        }
    }

    pub fn ring(&mut self, bytes: &mut Vec<u8>) {
        match self.below(3) {
            0 => self.bytes(bytes, 64),
            _ => self.records(bytes, ATTR_BYTES),
        }
    }

    /// Offsets hold a file together, and only a pipe's records can move.
    pub fn perf_data(&mut self, bytes: &mut Vec<u8>) {
        const PIPE: &[u8] = b"PERFILE2\x10\0\0\0\0\0\0\0";
        match self.below(8) {
            0 => self.bytes(bytes, 64),
            _ if bytes.starts_with(PIPE) => self.records(bytes, PIPE.len()),
            _ => self.words(bytes),
        }
    }

    /// A recording. A frame that is changed gets good checksums, and is stored uncompressed.
    pub fn frames(&mut self, bytes: &mut Vec<u8>) {
        let mut frames = split_frames(bytes);
        if frames.is_empty() || self.below(32) == 0 {
            return self.bytes(bytes, 64);
        }
        let chosen = self.below(frames.len());
        if self.below(8) == 0 {
            self.shuffle(&mut frames);
        } else {
            let mut splitter = FrameSplitter::default();
            splitter.feed(&frames[chosen]);
            if let Some(Piece::Frame(frame)) = splitter.next_piece()
                && let Some(changed) = self.frame(&frame)
            {
                frames[chosen] = changed;
            }
        }
        *bytes = frames.concat();
    }

    fn frame(&mut self, frame: &Frame<'_>) -> Option<Vec<u8>> {
        let mut payload = FrameDecoder::default().payload(frame).ok()?.to_vec();
        let (kind, mut place) = (frame.header.kind, frame.header.place);
        match (self.below(16), kind) {
            (0, _) => place.stream = self.below(4) as u32,
            (1, _) => (place.sequence, place.last_ns) = (self.edge(), self.edge()),
            (6.., FrameKind::BATCH) => payload = self.rebuilt(&payload, Self::batch)?,
            (6.., FrameKind::JSON_EXCERPT) => {
                payload = self.rebuilt(&payload, Self::json_excerpt)?
            }
            (10.., FrameKind::EXCERPT) => payload = self.rebuilt(&payload, Self::excerpt)?,
            (6.., FrameKind::PROBE_STEPS) => payload = self.rebuilt(&payload, Self::steps)?,
            (6.., FrameKind::SPANS) => payload = self.rebuilt(&payload, Self::spans)?,
            (6.., FrameKind::TRACE2) => {
                payload =
                    self.rebuilt(&payload, |this, it: &mut Trace2| this.string(&mut it.lines))?
            }
            _ => self.words(&mut payload),
        }
        Some(plain_frame(kind, place, &payload))
    }

    /// Changes a payload as its table, whose parts can then change their lengths.
    fn rebuilt<P: Payload>(
        &mut self,
        bytes: &[u8],
        change: fn(&mut Self, &mut P),
    ) -> Option<Vec<u8>> {
        let mut payload = P::parse(bytes).ok()?;
        change(self, &mut payload);
        Some(FrameEncoder::new(0).encode(FramePlace::default(), &payload).ok()?.stored)
    }

    fn batch(&mut self, batch: &mut Batch) {
        let Ok(unpacked) = UnpackedBatch::new(batch.clone()) else { return };
        let mut ring = unpacked.to_ring_bytes();
        self.records(&mut ring, 0);
        let (sample_time_at, other_time_back) = (batch.sample_time_at, batch.other_time_back);
        let mut packer = BatchPacker::new(TimeLayout { sample_time_at, other_time_back });
        packer.push(&ring, |_| {});
        let rest = (batch.watermark_ns, batch.lost_after);
        *batch = packer.finish().0;
        (batch.watermark_ns, batch.lost_after) = rest;
    }

    fn excerpt(&mut self, excerpt: &mut Excerpt) {
        let chosen = self.below(excerpt.rows.len());
        match (self.below(6), excerpt.rows.get_mut(chosen)) {
            (0, Some(rows)) => self.varints(&mut rows.pauses_ns),
            (1, Some(rows)) => self.varints(&mut rows.lengths_ns),
            (2, Some(rows)) => self.varints(&mut rows.contents),
            (3, _) => self.varints(&mut excerpt.contents.event_details.field_numbers),
            (4, _) => self.varints(&mut excerpt.contents.event_details.text_lengths),
            _ => self.shuffle(&mut excerpt.rows),
        }
    }

    fn json_excerpt(&mut self, excerpt: &mut JsonExcerpt) {
        let chosen = self.below(excerpt.runs.len());
        match (self.below(7), excerpt.runs.get_mut(chosen)) {
            (0, Some(run)) => self.varints(&mut run.pauses_ns),
            (1, Some(run)) => self.varints(&mut run.lengths_ns),
            (2, Some(run)) => self.varints(&mut run.contents),
            (3 | 4, _) => self.string(&mut excerpt.contents),
            _ => self.string(&mut excerpt.definitions),
        }
    }

    fn steps(&mut self, steps: &mut Steps) {
        let chosen = self.below(steps.runs.len());
        match (self.below(3), steps.runs.get_mut(chosen)) {
            (0, Some(run)) => self.varints(&mut run.steps),
            (1, Some(run)) => self.varints(&mut run.deltas_ns),
            _ => self.shuffle(&mut steps.runs),
        }
    }

    fn spans(&mut self, spans: &mut Spans) {
        let Spans { track_indexes, site_indexes, depths, pauses_ns, lengths_ns, results, .. } =
            spans;
        let columns = [track_indexes, site_indexes, depths, pauses_ns, lengths_ns, results];
        let chosen = self.below(columns.len());
        columns.into_iter().skip(chosen).take(1).for_each(|column| self.varints(column));
    }

    /// perf records from `start` on.
    fn records(&mut self, bytes: &mut Vec<u8>, start: usize) {
        let (front, back) = bytes.split_at(start.min(bytes.len()));
        let mut whole = Records::new(back);
        let mut records: Vec<Vec<u8>> = whole.by_ref().map(|it| it.bytes().to_vec()).collect();
        let chosen = self.below(records.len());
        match (self.below(4), records.get_mut(chosen)) {
            (0, _) | (_, None) => return self.words(bytes),
            (1, _) => self.shuffle(&mut records),
            (_, Some(record)) => self.words(record),
        }
        *bytes = [front, &records.concat(), whole.rest()].concat();
    }

    fn varints(&mut self, bytes: &mut Vec<u8>) {
        let mut rest = &bytes[..];
        let mut values: Vec<u64> = std::iter::from_fn(|| varint::take(&mut rest)).collect();
        let chosen = self.below(values.len());
        match (self.below(3), values.get_mut(chosen)) {
            (0, Some(value)) => *value = self.edge(),
            (1, Some(value)) => *value = self.below(32) as u64,
            _ => self.shuffle(&mut values),
        }
        bytes.clear();
        values.into_iter().for_each(|value| varint::put(bytes, value));
    }

    fn string(&mut self, text: &mut String) {
        let mut bytes = std::mem::take(text).into_bytes();
        self.text(&mut bytes);
        *text = String::from_utf8_lossy(&bytes).into_owned();
    }

    /// Replaces a run of digits with an edge, which may be meant in larger units than nanoseconds.
    fn decimal(&mut self, bytes: &mut Vec<u8>) {
        let from = self.below(bytes.len());
        let Some(found) = bytes[from..].iter().position(u8::is_ascii_digit) else { return };
        let is_digit = |byte: &&u8| byte.is_ascii_digit();
        let start = from + found - bytes[..from + found].iter().rev().take_while(is_digit).count();
        let end = start + bytes[start..].iter().take_while(is_digit).count();
        let sign = ["", "", "", "-"][self.below(4)];
        let number = match self.below(16) {
            0 => "1e308".to_owned(),
            1..4 => self.below(12).to_string(),
            _ => (self.edge() / [1, 1, 1000, 1_000_000_000][self.below(4)]).to_string(),
        };
        bytes.splice(start..end, format!("{sign}{number}").into_bytes());
    }

    /// Removes, repeats or swaps an item.
    fn shuffle<T: Clone>(&mut self, items: &mut Vec<T>) {
        let [one, other] = [(); 2].map(|()| self.below(items.len()));
        match self.below(3) {
            _ if items.is_empty() => {}
            0 => drop(items.remove(one)),
            1 => items.insert(other, items[one].clone()),
            _ => items.swap(one, other),
        }
    }

    fn bytes(&mut self, bytes: &mut Vec<u8>, room_bytes: usize) {
        let (len, max_len) = (bytes.len(), (bytes.len() + room_bytes).max(1));
        bytes.resize(max_len, 0);
        let len = (self.change_bytes)(bytes, len, max_len);
        bytes.truncate(len);
    }

    fn edge(&mut self) -> u64 {
        EDGES[self.below(EDGES.len())]
    }

    /// 0 if `bound` is.
    fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ self.state >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        (mixed >> 32) as usize % bound.max(1)
    }
}

/// The good frames of a recording, each with its header.
pub fn split_frames(bytes: &[u8]) -> Vec<Vec<u8>> {
    let (mut splitter, mut frames) = (FrameSplitter::default(), Vec::new());
    splitter.feed(bytes);
    while let Some(piece) = splitter.next_piece() {
        if let Piece::Frame(frame) = piece {
            frames.push([&frame.header.to_bytes(), frame.stored].concat());
        }
    }
    frames
}

fn plain_frame(kind: FrameKind, place: FramePlace, payload: &[u8]) -> Vec<u8> {
    let mut header = FrameEncoder::new(0).encode(place, &Batch::default()).unwrap().header;
    (header.kind, header.checksum) = (kind, crc32fast::hash(payload));
    (header.stored_bytes, header.payload_bytes) = (payload.len() as u32, payload.len() as u32);
    [&header.to_bytes(), payload].concat()
}
