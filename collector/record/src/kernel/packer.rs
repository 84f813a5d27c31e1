//! The thread behind each reader, which makes compressed batches of its bytes and counts losses.

use std::sync::{Arc, mpsc};

use ringscope_protocol::batch::BatchPacker;
use ringscope_protocol::frame::{FrameEncoder, FramePlace};
use ringscope_protocol::payload::{Loss, Stream, Watermark};
use ringscope_protocol::perf::{Record, RecordKind, Records, SideRecord, TimeLayout};

use super::bpf::BpfStream;
use super::open::RingEvents;
use super::tap::Tap;
use crate::control::Control;
use crate::cost::Meter;
use crate::entry::{Cut, Entry, Inlet};
use crate::scrub::PayloadEraser;
use crate::task_table::TaskEvent;

/// A record gets its time before it appears in the ring, and an interrupt can come between.
pub const REORDER_NS: u64 = 2_000_000;

pub enum Work {
    /// `was_full` says that the kernel may have dropped records after these.
    Records {
        ring: usize,
        bytes: Vec<u8>,
        was_full: bool,
    },
    /// All records that the rings held at this time have been sent.
    Flush(u64),
    Cut(Cut),
    Finish(u64),
}

pub struct Packer {
    pub streams: Vec<StreamPacker>,
    pub spare_buffers: mpsc::SyncSender<Vec<u8>>,
    pub control: Control,
    pub payloads: PayloadEraser,
    pub output: BatchOutput,
}

pub struct BatchOutput {
    pub encoder: FrameEncoder,
    pub inlet: Inlet,
    pub meter: Arc<Meter>,
    /// A batch is finished once it stands for this many ring bytes.
    pub batch_bytes: usize,
}

impl Packer {
    pub fn run(mut self, work: impl Iterator<Item = Work>) {
        let mut expanded = Vec::new();
        for work in work {
            match work {
                Work::Records { ring, mut bytes, was_full } => {
                    let stream = &mut self.streams[ring];
                    if matches!(stream.events, Writers::Perf { .. }) {
                        self.payloads.erase(&mut bytes);
                    }
                    if stream.add(&bytes, was_full, &mut expanded, &mut self.output) {
                        self.control.trigger();
                    }
                    bytes.clear();
                    let _ = self.spare_buffers.try_send(bytes);
                }
                Work::Flush(time_ns) => self.flush(time_ns.saturating_sub(REORDER_NS), false),
                Work::Cut(cut) => {
                    let taps = self.streams.iter().filter_map(|stream| stream.tap.as_ref());
                    taps.for_each(|tap| tap.pass_on(&cut));
                    self.output.inlet.pass_on(cut);
                }
                Work::Finish(end_ns) => self.flush(end_ns, true),
            }
        }
    }

    fn flush(&mut self, time_ns: u64, closed: bool) {
        let flush = |stream: &mut StreamPacker| stream.flush(time_ns, closed, &mut self.output);
        let watermarks: Vec<_> = self.streams.iter_mut().filter_map(flush).collect();
        if !watermarks.is_empty() {
            self.output.inlet.send(Entry::Watermarks(watermarks));
        }
    }
}

/// What writes to a ring.
pub enum Writers {
    /// `record_ns` is what each record has cost.
    Perf {
        events: RingEvents,
        record_ns: u64,
    },
    Bpf(BpfStream),
}

impl Writers {
    fn bpf(&mut self) -> Option<&mut BpfStream> {
        let Self::Bpf(stream) = self else { return None };
        Some(stream)
    }

    fn perf_records<'a>(&mut self, bytes: &'a [u8], buffer: &'a mut Vec<u8>) -> &'a [u8] {
        let Self::Bpf(stream) = self else { return bytes };
        buffer.clear();
        stream.expander.expand(bytes, buffer);
        buffer
    }

    fn has_trigger_in(&self, records: &[u8]) -> bool {
        match self {
            Self::Perf { events, .. } => events.has_trigger_in(records),
            Self::Bpf(stream) => stream.has_trigger_in(records),
        }
    }

    /// Called once for each run of records.
    fn cost_ns(&mut self, records: u64) -> u64 {
        match self {
            Self::Perf { record_ns, .. } => records * *record_ns,
            Self::Bpf(stream) => stream.new_cost_ns(),
        }
    }

    fn new_losses(&mut self, id: u32) -> Option<Vec<Loss>> {
        match self {
            Self::Perf { events, .. } => events.new_losses(id),
            Self::Bpf(stream) => Some(stream.new_losses(id)),
        }
    }
}

/// Makes one ring's stream.
pub struct StreamPacker {
    id: u32,
    cpu: u32,
    /// The definition of a stream whose CPU is offline, to be written before its first record.
    unopened: Option<Stream>,
    layout: TimeLayout,
    packer: BatchPacker,
    events: Writers,
    tap: Option<Arc<dyn Tap>>,
    sequence: u64,
    watermark_ns: u64,
    tasks: Vec<TaskEvent>,
    /// Samples of this batch that went to the tap.
    tapped_events: u64,
    losses: Losses,
}

#[derive(Default)]
struct Losses {
    /// What the LOST records of this batch, and of all batches, add up to.
    in_batch: u64,
    in_records: u64,
    /// What the events have counted.
    counted: u64,
    ring_was_full: bool,
    /// The last batch said that a gap follows it.
    is_gap_open: bool,
}

impl StreamPacker {
    pub fn new(
        stream: Stream,
        is_open: bool,
        cpu: u32,
        layout: TimeLayout,
        events: Writers,
        tap: Option<Arc<dyn Tap>>,
    ) -> Self {
        Self {
            id: stream.id,
            cpu,
            watermark_ns: stream.opened_ns,
            unopened: (!is_open).then_some(stream),
            layout,
            packer: BatchPacker::new(layout),
            events,
            tap,
            sequence: 0,
            tasks: Vec::new(),
            tapped_events: 0,
            losses: Losses::default(),
        }
    }

    /// Returns whether one of the records is a trigger.
    fn add(
        &mut self,
        bytes: &[u8],
        was_full: bool,
        expanded: &mut Vec<u8>,
        output: &mut BatchOutput,
    ) -> bool {
        if let Some(mut stream) = self.unopened.take() {
            stream.opened_ns = self.watermark_ns;
            output.inlet.send(Entry::Stream(stream));
        }
        self.losses.ring_was_full = false;
        let mut has_trigger = false;
        if self.tap.is_none() && self.events.bpf().is_some_and(|it| !it.has_triggers()) {
            self.pack_unexpanded(bytes, expanded, output);
        } else {
            let records = self.events.perf_records(bytes, expanded);
            has_trigger = self.events.has_trigger_in(records);
            match self.tap.clone() {
                Some(tap) => self.hand_to(&*tap, records, output),
                None => self.pack(records, output),
            }
        }
        self.losses.ring_was_full = was_full;
        has_trigger
    }

    fn hand_to(&mut self, tap: &dyn Tap, bytes: &[u8], output: &mut BatchOutput) {
        tap.records(self.cpu, bytes);
        output.meter.add_kernel_ns(self.events.cost_ns(Records::new(bytes).count() as u64));
        for record in Records::new(bytes) {
            match record.kind() {
                RecordKind::LOST
                | RecordKind::LOST_SAMPLES
                | RecordKind::THROTTLE
                | RecordKind::UNTHROTTLE => {
                    self.pack(record.bytes(), output);
                }
                kind => self.tapped_events += u64::from(kind.is_event() && !tap.stores_events()),
            }
        }
    }

    /// Packs the records of BPF programs, and expands only those that are new to the batch.
    fn pack_unexpanded(&mut self, bytes: &[u8], expanded: &mut Vec<u8>, output: &mut BatchOutput) {
        for record in bytes.as_chunks::<{ ringscope_bpf::RECORD_BYTES }>().0 {
            if let Some((time_ns, entry)) = self.events.bpf().and_then(|it| it.repeats.find(record))
                && self.packer.totals().ring_bytes < output.batch_bytes
                && self.packer.push_repeat(*entry, time_ns)
            {
                continue;
            }
            let records = self.events.perf_records(record, expanded);
            self.pack(records, output);
            if let Some((_, entry)) = self.events.bpf().and_then(|it| it.repeats.find(record)) {
                *entry = self.packer.last_entry();
            }
        }
    }

    fn pack(&mut self, mut bytes: &[u8], output: &mut BatchOutput) {
        while let Some(first) = Record::parse(bytes) {
            let totals = self.packer.totals();
            if totals.ring_bytes >= output.batch_bytes {
                self.finish_batch(totals.last_ns.saturating_sub(REORDER_NS), output);
            }
            let room_bytes = output.batch_bytes - self.packer.totals().ring_bytes;
            let offer = &bytes[..room_bytes.clamp(first.bytes().len(), bytes.len())];
            let taken_bytes = self.packer.push(offer, |record| match SideRecord::parse(record) {
                Some(SideRecord::Lost { count }) => self.losses.in_batch += count,
                side => {
                    let timed = side.zip(self.layout.time_ns(record));
                    self.tasks
                        .extend(timed.and_then(|(side, time_ns)| TaskEvent::new(side, time_ns)));
                }
            });
            bytes = &bytes[taken_bytes..];
        }
    }

    /// Sends what there is. Returns the watermark unless a batch has carried it.
    fn flush(&mut self, time_ns: u64, closed: bool, output: &mut BatchOutput) -> Option<Watermark> {
        if let Some(tap) = &self.tap {
            tap.watermark(self.cpu, time_ns);
        }
        if self.unopened.is_some() {
            self.watermark_ns = self.watermark_ns.max(time_ns);
            return None;
        }
        // Only the events know of a loss that no record follows. Where a ring of samples never
        // filled, their count is of samples that the kernel withholds, as some sandboxes' do.
        self.losses.ring_was_full |=
            closed && !self.tap.as_ref().is_some_and(|it| it.stores_events());
        let has_batch =
            self.packer.totals().records + self.tapped_events > 0 || self.losses.ring_was_full;
        if has_batch {
            self.finish_batch(time_ns, output);
        }
        self.watermark_ns = self.watermark_ns.max(time_ns);
        (closed || !has_batch).then_some(Watermark {
            time_ns: self.watermark_ns,
            stream: self.id,
            closed,
        })
    }

    fn finish_batch(&mut self, watermark_ns: u64, output: &mut BatchOutput) {
        let (mut batch, mut totals) = self.packer.finish();
        output.meter.add_kernel_ns(self.events.cost_ns(totals.records));
        let losses = &mut self.losses;
        let lost_in_batch = std::mem::take(&mut losses.in_batch);
        let ring_was_full = std::mem::take(&mut losses.ring_was_full);
        // Reading an event interrupts its CPU, so it is done only on suspicion.
        let counts =
            (ring_was_full || lost_in_batch > 0).then(|| self.events.new_losses(self.id)).flatten();
        let lost = if counts.is_some() { 0 } else { lost_in_batch };
        let counts = counts.unwrap_or_default();
        losses.in_records += lost_in_batch;
        losses.counted += counts.iter().map(|loss| loss.count).sum::<u64>();

        let was_gap_open = losses.is_gap_open && totals.records == 0;
        batch.lost_after = ring_was_full && losses.counted > losses.in_records && !was_gap_open;
        losses.is_gap_open = batch.lost_after || was_gap_open;
        totals.events += std::mem::take(&mut self.tapped_events);
        if totals.records == 0 {
            (totals.first_ns, totals.last_ns) = (self.watermark_ns, self.watermark_ns);
        }
        self.watermark_ns = self.watermark_ns.max(watermark_ns);
        batch.watermark_ns = self.watermark_ns;

        let (first_ns, last_ns) = (totals.first_ns, totals.last_ns);
        let place = FramePlace { stream: self.id, sequence: self.sequence, first_ns, last_ns };
        self.sequence += 1;
        let frame =
            output.encoder.encode(place, &batch).expect("a batch is far below a frame's limit");
        let tasks = std::mem::take(&mut self.tasks);
        output.inlet.send(Entry::Batch {
            frame,
            totals,
            watermark_ns: self.watermark_ns,
            tasks,
            lost,
        });
        if !counts.is_empty() {
            output.inlet.send(Entry::Status(table!(Status { losses: counts })));
        }
    }
}
