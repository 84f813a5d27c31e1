//! One copy of the library in one process: its threads and its definitions.

use ringscope_perf::now_ns;
use ringscope_probe::collector::{
    BlockReader, Definition, Kind, Segment, Settings, SpanBufferKind, ThreadReader,
};

use super::discovery;
use super::outbox::Outbox;
use super::span_stream::{Origin, SpanStream};
use super::totals::Totals;
use super::vocabulary::Vocabulary;

const BUFFER_KINDS: [SpanBufferKind; 2] = [SpanBufferKind::Regions, SpanBufferKind::Calls];
/// For a thread of another pid namespace that ended before we saw it. No real tid is this high.
const MADE_UP_TIDS: u32 = 1 << 30;

/// How much to read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// The rings that would otherwise fill.
    Rings,
    /// Counters and timers too.
    Sample,
    /// The rings that overwrite too.
    All,
}

pub struct Program {
    pub image: u64,
    pub created_ns: u64,
    pid: u32,
    segment: Segment,
    /// By slot.
    threads: Vec<Option<Thread>>,
    common: BlockReader,
    vocabulary: Vocabulary,
    /// The counters, timers and gauges.
    measures: Vec<Definition>,
    /// The ids that have been looked at, and those of them that were not ready.
    ids_seen: usize,
    ids_unready: Vec<usize>,
}

struct Thread {
    reader: ThreadReader,
    tid: u32,
    streams: [Option<SpanStream>; 2],
}

impl Program {
    pub fn new(segment: Segment, pid: u32, start_ns: u64) -> Self {
        Self {
            image: segment.image(),
            created_ns: segment.created_ns().max(start_ns).min(now_ns()),
            pid,
            common: BlockReader::common(),
            segment,
            threads: Vec::new(),
            vocabulary: Vocabulary::default(),
            measures: Vec::new(),
            ids_seen: 0,
            ids_unready: Vec::new(),
        }
    }

    /// Starts recording a program that is already running. Its totals start now.
    pub fn attach(&mut self, settings: &Settings, outbox: &mut Outbox) {
        self.segment.prepare_session(settings);
        self.find_threads(outbox);
        self.find_measures();
        let blocks = self.threads.iter_mut().flatten().map(|thread| &mut thread.reader.block);
        for block in blocks.chain([&mut self.common]) {
            self.measures.iter().for_each(|measure| block.skip_past(&self.segment, measure));
        }
        self.segment.shortfalls();
        self.segment.enable();
    }

    pub fn exited_ns(&self) -> Option<u64> {
        self.segment.exited_ns().map(|exited_ns| exited_ns.max(self.created_ns))
    }

    pub fn streams(&mut self) -> impl Iterator<Item = &mut SpanStream> {
        self.threads.iter_mut().flatten().flat_map(|thread| thread.streams.iter_mut().flatten())
    }

    /// Returns how many records there were.
    pub fn read(&mut self, reading: Reading, totals: &mut Totals, outbox: &mut Outbox) -> u64 {
        if !self.is_intact(outbox) {
            return 0;
        }
        self.segment.answer_selections(|file| outbox.sites.functions.selection(self.pid, file));
        self.find_threads(outbox);
        let mut records = 0;
        for slot in 0..self.threads.len() {
            let Some(mut thread) = self.threads[slot].take() else { continue };
            if thread.reader.is_gone(&self.segment) {
                self.end_thread(thread, now_ns(), totals, outbox).release(&self.segment);
            } else {
                records += self.read_thread(&mut thread, reading, totals, outbox);
                self.threads[slot] = Some(thread);
            }
        }
        if reading != Reading::Rings {
            self.read_common(totals, outbox);
        }
        records
    }

    pub fn end(mut self, end_ns: u64, totals: &mut Totals, outbox: &mut Outbox) {
        self.segment.disable();
        let is_intact = self.is_intact(outbox);
        if is_intact {
            self.find_threads(outbox);
        }
        for thread in std::mem::take(&mut self.threads).into_iter().flatten() {
            if is_intact {
                self.end_thread(thread, end_ns, totals, outbox).release(&self.segment);
            } else {
                thread.streams.into_iter().flatten().for_each(|stream| stream.abandon(outbox));
            }
        }
        if is_intact {
            self.read_common(totals, outbox);
            outbox.tally.add_shortfalls(self.segment.shortfalls());
        }
    }

    fn is_intact(&self, outbox: &mut Outbox) -> bool {
        let is_intact = self.segment.is_intact();
        if !is_intact {
            // A thread that waits for room must not wait for ever.
            self.segment.disable();
            outbox.report_damage(self.pid);
        }
        is_intact
    }

    fn find_threads(&mut self, outbox: &mut Outbox) {
        let slots = self.segment.slots();
        self.threads.resize_with(self.threads.len().max(slots.end), || None);
        for slot in slots {
            let place = &mut self.threads[slot];
            place.take_if(|thread| !thread.reader.is_current(&self.segment));
            if place.is_none()
                && let Some(reader) = ThreadReader::new(&self.segment, slot)
            {
                let tid = match (self.segment.inner_pid(), reader.inner_tid) {
                    (inner_pid, tid) if inner_pid == self.pid => tid,
                    (inner_pid, tid) if inner_pid == tid => self.pid,
                    (_, tid) => discovery::outer_tid(self.pid, tid)
                        .unwrap_or_else(|| MADE_UP_TIDS | outbox.new_id() as u32),
                };
                *place = Some(Thread { reader, tid, streams: [None, None] });
            }
        }
    }

    fn find_measures(&mut self) {
        let ids_len = self.segment.definition_ids().end.max(self.ids_seen);
        self.ids_unready.extend(self.ids_seen..ids_len);
        self.ids_seen = ids_len;
        self.ids_unready.retain(|&id| {
            let Some(definition) = self.segment.definition(id) else { return true };
            if matches!(definition.kind, Kind::Counter | Kind::Timer | Kind::Gauge) {
                self.measures.push(definition);
            }
            false
        });
    }

    fn read_thread(
        &mut self,
        thread: &mut Thread,
        reading: Reading,
        totals: &mut Totals,
        outbox: &mut Outbox,
    ) -> u64 {
        let mut records = 0;
        for (place, kind) in thread.streams.iter_mut().zip(BUFFER_KINDS) {
            if place.is_none()
                && let Some(reader) = thread.reader.buffer(&self.segment, kind)
            {
                let name = thread.reader.name(&self.segment);
                let origin = Origin {
                    kind,
                    pid: self.pid,
                    tid: thread.tid,
                    name,
                    start_ns: self.created_ns,
                };
                *place = Some(SpanStream::new(reader, origin, outbox));
            }
            if let Some(stream) = place {
                let names = (&self.segment, &mut self.vocabulary);
                records += stream.read(reading == Reading::All, names, totals, outbox);
            }
        }
        if reading != Reading::Rings {
            self.find_measures();
            for measure in &self.measures {
                if let Some(growth) = thread.reader.block.growth(&self.segment, measure) {
                    let share =
                        measure.per_thread.then(|| (thread.tid, thread.reader.name(&self.segment)));
                    totals.add(measure, growth, share);
                }
            }
        }
        records
    }

    fn end_thread(
        &mut self,
        mut thread: Thread,
        end_ns: u64,
        totals: &mut Totals,
        outbox: &mut Outbox,
    ) -> ThreadReader {
        self.read_thread(&mut thread, Reading::All, totals, outbox);
        let end_ns =
            thread.reader.ended_ns(&self.segment).map_or(end_ns, |ended_ns| ended_ns.min(end_ns));
        for stream in thread.streams.into_iter().flatten() {
            stream.end(end_ns, (&self.segment, &mut self.vocabulary), totals, outbox);
        }
        thread.reader
    }

    fn read_common(&mut self, totals: &mut Totals, outbox: &mut Outbox) {
        self.find_measures();
        for measure in &self.measures {
            if let Some(growth) = self.common.growth(&self.segment, measure) {
                totals.add(measure, growth, measure.per_thread.then(|| (0, String::new())));
            }
            if measure.kind == Kind::Gauge
                && let Some((ticks, level)) = self.segment.take_dropped_level(measure)
                && outbox.is_enabled
            {
                let gauge = totals.index_of(measure);
                totals.set_level(gauge, outbox.timebase.ns_from_ticks(ticks), level);
            }
        }
    }
}
