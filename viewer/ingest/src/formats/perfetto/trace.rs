//! Hands each packet's content to the part that keeps it, and all of them to the model at the end.

use std::collections::BTreeMap;

use ringscope_model::store::Store;
use ringscope_model::{DiagnosticKind, Model};
use rustc_hash::FxHashMap;

use super::clocks::{BOOTTIME, Clocks, MONOTONIC};
use super::ftrace::FtraceEvents;
use super::packets;
use super::processes::Processes;
use super::sequence::Sequence;
use super::track_events::TrackEvents;
use super::tracks::Tracks;
use crate::formats::chrome::{self, UnsortedEvents};
use crate::import::file::{ImportedFile, OwnClock};
use crate::import::kernel_text::{KernelText, Printer};
use crate::import::protobuf::{Fields, Value, fields};

/// The bits of `sequence_flags`.
const STATE_CLEARED: u64 = 1;
const NEEDS_STATE: u64 = 2;
/// Fields of a packet with data that is not read.
const UNREAD: [(u32, &str); 8] = [
    (7, "system statistics"),
    (9, "process statistics"),
    (37, "heap profiles"),
    (39, "Android's log"),
    (40, "power rails"),
    (54, "stack samples"),
    (66, "stack samples"),
    (76, "frame timelines"),
];

pub(super) struct Trace {
    clocks: Clocks,
    sequences: FxHashMap<u32, Sequence>,
    processes: Processes,
    tracks: Tracks,
    ftrace: FtraceEvents,
    track_events: TrackEvents,
    arch: String,
    after_loss: u64,
    undecodable: u64,
    unread: BTreeMap<&'static str, u64>,
}

impl Trace {
    pub fn new(store: &Store) -> Self {
        let (clocks, sequences, processes, tracks, arch, unread) = Default::default();
        let (ftrace, track_events) = (FtraceEvents::new(store), TrackEvents::new(store));
        Self {
            clocks,
            sequences,
            processes,
            tracks,
            ftrace,
            track_events,
            arch,
            after_loss: 0,
            undecodable: 0,
            unread,
        }
    }

    pub fn add(&mut self, model: &mut Model, packet: &[u8]) {
        let Some((number, compressed)) = fields(packet).find(|it| matches!(it.0, 50 | 133)) else {
            return self.add_plain(model, fields(packet));
        };
        let (bytes, is_whole) = packets::decompress(compressed.bytes(), number == 133);
        self.undecodable += u64::from(!is_whole);
        fields(&bytes).all(1).for_each(|packet| self.add_plain(model, packet.fields()));
    }

    fn add_plain(&mut self, model: &mut Model, packet: Fields<'_>) {
        let (mut id, mut flags, mut is_after_loss, mut time, mut clock) = (0, 0, false, None, None);
        for (number, value) in packet.clone() {
            match number {
                10 => id = value.number() as u32,
                13 => flags |= value.number(),
                41 => flags |= value.number() & STATE_CLEARED,
                42 => is_after_loss = value.number() != 0,
                8 => time = Some(value.number()),
                58 => clock = Some(value.number() as u32),
                _ => {}
            }
        }
        let sequence = self.sequences.entry(id).or_default();
        sequence.is_whole &= !is_after_loss;
        if flags & STATE_CLEARED != 0 {
            sequence.begin_anew();
        }
        if flags & NEEDS_STATE != 0 && !sequence.is_whole {
            return self.after_loss += 1;
        }
        let mut event = None;
        for (number, value) in packet.filter(|it| matches!(it.1, Value::Bytes(_))) {
            let content = value.fields();
            match number {
                1 => self
                    .ftrace
                    .add_bundle(model, &content, |time| self.clocks.trace_ns(id, BOOTTIME, time)),
                2 => self.processes.add_tree(model, &content),
                6 => {
                    self.clocks.add_snapshot(id, &content);
                    time = None;
                }
                11 => event = Some(content),
                12 => sequence.intern(model, content),
                45 => {
                    self.arch =
                        String::from_utf8_lossy(fields(content.bytes(1)).bytes(4)).into_owned()
                }
                59 => sequence.set_defaults(&content),
                60 => self.tracks.describe(model, content, &mut self.processes),
                _ => UNREAD
                    .iter()
                    .filter(|it| it.0 == number)
                    .for_each(|it| *self.unread.entry(it.1).or_default() += 1),
            }
        }
        // The time of any packet moves a clock that counts in steps.
        let time_ns =
            time.map(|time| self.clocks.trace_ns(id, clock.unwrap_or(sequence.clock), time));
        let Some(event) = event else { return };
        let in_event =
            |us: Value<'_>| self.clocks.trace_ns(id, MONOTONIC, us.number().saturating_mul(1000));
        let time_ns = event.get(16).map(in_event).or(time_ns);
        let is_read =
            time_ns.is_some_and(|time_ns| self.track_events.add(model, sequence, time_ns, &event));
        self.undecodable += u64::from(!is_read);
    }

    pub fn write(mut self, model: &mut Model, file: &mut ImportedFile) {
        use DiagnosticKind::{LostEvents, Skipped, Undecodable};
        let message =
            "packets refer to others that were lost, and are left out; trace with a larger buffer";
        file.note(model, LostEvents, self.after_loss, message);
        file.note(model, Undecodable, self.undecodable, "packets cannot be decoded");
        for (what, count) in self.unread {
            file.note(model, Skipped, count, &format!("packets of {what} are not read"));
        }
        let Some(first_ns) =
            self.ftrace.first_ns.into_iter().chain(self.track_events.first_ns).min()
        else {
            return;
        };
        let clock = self.clocks.wall_ahead_ns().map(|ahead_ns| OwnClock::Wall { ahead_ns });
        let offset_ns =
            file.place(model, clock.unwrap_or(OwnClock::from_first_time(first_ns)), first_ns);
        let source = file.source(model);

        let mut text = KernelText::new(file.clone(), Printer::Ftrace);
        (text.offset_ns, text.arch) = (Some(offset_ns), self.arch);
        self.ftrace.replay(model, &mut text, &mut self.processes);
        text.finish(model);

        let mut events = UnsortedEvents::new(model.store(), source);
        events.adopt_tasks(model);
        self.track_events.replay(model, &self.tracks, &mut events);
        events.publish_counts(&mut model.sources[source]);
        chrome::write(events, model, file, Some(offset_ns));
        self.processes.describe(model, source);
    }
}
