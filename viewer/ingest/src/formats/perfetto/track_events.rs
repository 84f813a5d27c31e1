//! Track events: slices, instants and counter values. They are replayed as Chrome's events.

use std::borrow::Cow;

use bytemuck::{Pod, Zeroable};
use ringscope_model::store::{BlobId, Blobs, Sortable, Sorter, Store};
use ringscope_model::{Model, StrId};
use rustc_hash::FxHashMap;

use super::annotations;
use super::sequence::{CATEGORIES, NAMES, Sequence};
use super::tracks::Tracks;
use crate::formats::chrome::{RawEvent, UnsortedEvents};
use crate::import::protobuf::Fields;

const HAS_DURATION: u8 = 1;
const HAS_ID: u8 = 2;
const ID_IS_LOCAL: u8 = 4;
const FLOWS_IN: u8 = 8;
const FLOWS_OUT: u8 = 16;
const BINDS_TO_ENCLOSING: u8 = 32;
/// Its phase is that of a legacy event, and does not depend on its track.
const IS_LEGACY: u8 = 64;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct PendingEvent {
    time_ns: i64,
    track: u64,
    /// The code of a `BlobId`.
    args: u64,
    /// The bits of a counter's value, or a duration in microseconds.
    value: u64,
    id: u64,
    flow: u64,
    name: StrId,
    category: StrId,
    /// For a legacy event that is about another thread, that one's ids. 0 for its own.
    ids: [u32; 2],
    phase: u8,
    flags: u8,
    reach: u8,
    padding: [u8; 5],
}

impl Sortable for PendingEvent {
    type Key = i64;

    fn key(&self) -> i64 {
        self.time_ns
    }
}

pub(super) struct TrackEvents {
    events: Sorter<PendingEvent>,
    args: Blobs,
    pub first_ns: Option<i64>,
}

impl TrackEvents {
    pub fn new(store: &Store) -> Self {
        Self { events: Sorter::new(store), args: Blobs::new(store.clone()), first_ns: None }
    }

    /// Returns false for one of no known type.
    pub fn add(
        &mut self,
        model: &mut Model,
        sequence: &Sequence,
        time_ns: i64,
        event: &Fields<'_>,
    ) -> bool {
        let mut pending =
            PendingEvent { time_ns, track: sequence.track, ..PendingEvent::default() };
        let mut has_args = false;
        for (number, value) in event.clone() {
            match number {
                3 => {
                    pending.category =
                        sequence.text(CATEGORIES, event.varints(3).next().unwrap_or(0))
                }
                22 => pending.category = model.strings.intern_bytes(value.bytes()),
                10 => pending.name = sequence.text(NAMES, value.number()),
                23 => pending.name = model.strings.intern_bytes(value.bytes()),
                9 if pending.flags & IS_LEGACY == 0 => {
                    pending.phase = b"\0BEiC".get(value.number() as usize).copied().unwrap_or(0);
                }
                11 => pending.track = value.number(),
                30 => pending.value = (value.number() as i64 as f64).to_bits(),
                44 => pending.value = value.number(),
                36 | 47 => {
                    (pending.flow, pending.flags) =
                        (value.first_fixed(), pending.flags | FLOWS_IN | FLOWS_OUT)
                }
                42 | 48 if pending.flags & FLOWS_OUT == 0 => {
                    (pending.flow, pending.flags) = (value.first_fixed(), pending.flags | FLOWS_IN)
                }
                4 => has_args = true,
                6 => pending.read_legacy(sequence, value.fields()),
                _ => {}
            }
        }
        if pending.phase == 0 {
            return false;
        }
        if has_args && (model.events.are_kept() || matches!(pending.phase, b'C' | b'P')) {
            let json = serde_json::Value::from(annotations::object(model, sequence, event, 4, 0));
            pending.args = BlobId::code(Some(self.args.add(&[json.to_string().as_bytes()])));
        }
        self.first_ns = Some(self.first_ns.map_or(time_ns, |first| first.min(time_ns)));
        self.events.push(pending);
        true
    }

    pub fn replay(self, model: &mut Model, tracks: &Tracks, target: &mut UnsortedEvents) {
        let (mut totals, mut texts) = (FxHashMap::<u64, f64>::default(), FxHashMap::default());
        for event in self.events.into_sorted() {
            let (track, owner) = tracks.get(event.track);
            let has = |flag| event.flags & flag != 0;
            let mut args = BlobId::from_code(event.args)
                .and_then(|id| self.args.read(id, |it| Some(it.to_vec())));
            let (mut name, mut id, mut reach) =
                (event.name, has(HAS_ID).then_some(event.id), event.reach);
            let phase = match event.phase {
                phase if has(IS_LEGACY) => phase,
                b'C' => {
                    let (factor, is_step) = track.counter.unwrap_or((1.0, false));
                    let mut value = f64::from_bits(event.value) * factor;
                    if is_step {
                        value = *totals
                            .entry(event.track)
                            .and_modify(|it| *it += value)
                            .or_insert(value);
                    }
                    (name, args) =
                        (track.name, Some(format!("{{\"value\":{value:?}}}").into_bytes()));
                    b'C'
                }
                phase if track.tid.is_some() => phase,
                b'i' => {
                    reach = if owner.is_some() { b'p' } else { b'g' };
                    b'i'
                }
                phase => {
                    id = Some(event.track);
                    phase.to_ascii_lowercase()
                }
            };
            // Such a span is closed by its track alone.
            let is_track_span = !has(IS_LEGACY) && matches!(phase, b'B' | b'E' | b'b' | b'e');
            if is_track_span && matches!(phase, b'E' | b'e') {
                name = StrId::default();
            }
            for text in [name, event.category] {
                texts.entry(text).or_insert_with(|| escaped(&model.strings[text]).into_owned());
            }
            let (pid, tid) = owner.unwrap_or_default();
            let [pid, tid] = [(pid, event.ids[0]), (tid, event.ids[1])]
                .map(|(own, other)| if other == 0 { own } else { other }.to_string());
            let number = |number: Option<u64>| number.map(|it| it.to_string()).unwrap_or_default();
            let (id, duration) = (number(id), number(has(HAS_DURATION).then_some(event.value)));
            let flow = number(has(FLOWS_IN | FLOWS_OUT).then_some(event.flow));
            let time_ns = event.time_ns.max(0);
            let time = format!("{}.{:03}", time_ns / 1000, time_ns % 1000);
            let raw = RawEvent {
                phase: &[phase],
                name: texts[&name].as_bytes(),
                category: texts[&event.category].as_bytes(),
                time: time.as_bytes(),
                duration: duration.as_bytes(),
                pid: pid.as_bytes(),
                tid: tid.as_bytes(),
                args: args.as_deref().unwrap_or_default(),
                id: id.as_bytes(),
                is_id_local: has(ID_IS_LOCAL),
                is_id_enough: is_track_span,
                reach: &[reach],
                bind_id: flow.as_bytes(),
                flows_in: has(FLOWS_IN),
                flows_out: has(FLOWS_OUT),
                binds_to_enclosing: has(BINDS_TO_ENCLOSING),
                ..RawEvent::default()
            };
            target.add(model, &raw);
        }
    }
}

impl PendingEvent {
    fn read_legacy(&mut self, sequence: &Sequence, legacy: Fields<'_>) {
        for (number, value) in legacy {
            let value = value.number();
            match number {
                1 => self.name = sequence.text(NAMES, value),
                2 if value != 0 => (self.phase, self.flags) = (value as u8, self.flags | IS_LEGACY),
                3 => (self.value, self.flags) = (value, self.flags | HAS_DURATION),
                6 | 11 => (self.id, self.flags) = (value, self.flags | HAS_ID),
                10 => (self.id, self.flags) = (value, self.flags | HAS_ID | ID_IS_LOCAL),
                8 => self.flow = value,
                12 if value != 0 => self.flags |= BINDS_TO_ENCLOSING,
                // In, out, or both.
                13 => self.flags |= (value as u8 & 3) * FLOWS_IN,
                14 => self.reach = b"tgpt"[value as usize & 3],
                18 | 19 => self.ids[number as usize - 18] = value as u32,
                _ => {}
            }
        }
    }
}

/// As it is inside a JSON string, where that differs.
fn escaped(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned().into()
}
