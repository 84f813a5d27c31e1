//! The frames of one recording, from any number of files.
//!
//! Batches are decoded as they arrive, and wait in the sorter until every open ring has passed them.

use ringscope_model::limits::{MAX_STREAMS, MAX_WAITING_BYTES};
use ringscope_model::time::TimeNs;
use ringscope_model::{DiagnosticKind, GapReason, Model, RecordingCost, SourceId};
use ringscope_protocol::batch::UnpackedBatch;
use ringscope_protocol::frame::{Frame, FrameDecoder, FrameError, FrameKind};
use ringscope_protocol::payload::{
    Batch, Checkpoint, Cost, Definitions, End, Header, Note, NoteKind, Progress, Status, Stream,
    StreamKind,
};
use rustc_hash::FxHashMap;

use super::clock::RecordingClock;
use super::frame_reader::{FrameContext, note_broken, note_unreadable};
use super::ring::RecordedRing;
use super::schemas::RecordedSchemas;
use super::status::{self, LossTotals, Marks};
use super::unordered::Unordered;
use crate::kernel::{Driver, Run, Sorter, Step, TaskTracker};

/// The place among the rings of the recorder's own stream, which holds nothing back.
const CONTROL: usize = 0;

pub(crate) struct RecordingReader {
    pub id: String,
    pub boot_id: String,
    pub source: SourceId,
    pub clock: RecordingClock,
    part: u32,
    start: TimeNs,
    /// The newest time that any frame has told of.
    end: TimeNs,
    pub decoder: FrameDecoder,
    schemas: RecordedSchemas,
    rings: Vec<RecordedRing>,
    ring_by_stream: FxHashMap<u32, usize>,
    next_sequences: FxHashMap<u32, u64>,
    sorter: Sorter<Vec<Step>>,
    driver: Driver,
    unordered: Unordered,
    has_checkpoint: bool,
    is_disabled: bool,
    losses: LossTotals,
    marks: Marks,
}

impl RecordingReader {
    pub fn new(
        model: &mut Model,
        header: &Header,
        same_boot: Option<&RecordingReader>,
        shift_ns: i64,
    ) -> Self {
        let clock = RecordingClock::new(
            model,
            header.start_ns,
            header.start_wall_ns,
            same_boot.map(|other| &other.clock),
            shift_ns,
        );
        let start = clock.time(header.start_ns);
        model.clock.unshifted_start_or(start.saturating_sub(shift_ns));
        model.cover(start);
        let source = model.sources.push(status::source_from_header(header));
        let tasks = TaskTracker::new(source, header.pid_namespace, Some(header.recorder_pid));
        let mut control = RecordedRing::new(None, None, true, start);
        control.closed_in = Some(u32::MAX);
        Self {
            id: header.recording_id.clone(),
            boot_id: header.boot_id.clone(),
            source,
            clock,
            part: header.part,
            start,
            end: start,
            decoder: FrameDecoder::default(),
            schemas: RecordedSchemas::new(source),
            rings: vec![control],
            ring_by_stream: FxHashMap::default(),
            next_sequences: FxHashMap::default(),
            sorter: Sorter::default(),
            driver: Driver::new(model, source, start, tasks),
            unordered: Unordered::default(),
            has_checkpoint: false,
            is_disabled: false,
            losses: LossTotals::default(),
            marks: Marks::default(),
        }
    }

    /// Another file of this recording begins.
    pub fn begin_file(&mut self, header: &Header) {
        self.part = self.part.max(header.part);
    }

    /// Takes in any frame but a header. One that cannot be read becomes a diagnostic.
    pub fn read(&mut self, model: &mut Model, frame: &Frame<'_>) {
        if let Err(error) = self.try_read(model, frame) {
            note_unreadable(model, self.source, frame.offset, &error);
            self.mark_holes();
        }
    }

    /// What follows is damaged or not there. It may have been any ring's, and a later watermark
    /// would hide that.
    pub fn mark_holes(&mut self) {
        for index in self.open_rings() {
            self.mark_hole(index, GapReason::Missing);
        }
    }

    fn mark_hole(&mut self, ring: usize, reason: GapReason) {
        let mut run = Run::default();
        self.rings[ring].mark_hole(&mut run, reason);
        self.sorter.push_run(ring, run);
    }

    fn close_ring(&mut self, ring: usize, time: TimeNs) {
        let mut run = Run::default();
        self.rings[ring].close(&mut run, time, self.part);
        self.sorter.push_run(ring, run);
    }

    fn open_rings(&self) -> Vec<usize> {
        (0..self.rings.len()).filter(|&index| self.rings[index].closed_in.is_none()).collect()
    }

    fn try_read(&mut self, model: &mut Model, frame: &Frame<'_>) -> Result<(), FrameError> {
        match frame.header.kind {
            FrameKind::DEFINITIONS => {
                let definitions = self.decoder.decode(frame)?;
                self.define(model, &definitions);
            }
            FrameKind::CHECKPOINT => {
                let checkpoint: Checkpoint = self.decoder.decode(frame)?;
                self.define(model, &checkpoint.definitions);
                let is_first = !std::mem::replace(&mut self.has_checkpoint, true);
                if is_first {
                    self.set_disabled(self.start, checkpoint.disabled);
                }
            }
            FrameKind::BATCH => self.read_batch(model, frame)?,
            FrameKind::PROGRESS => {
                let progress = self.decoder.decode(frame)?;
                self.read_progress(&progress);
            }
            FrameKind::STATUS => {
                let status = self.decoder.decode(frame)?;
                self.read_status(model, &status);
            }
            FrameKind::END => {
                let end: End = self.decoder.decode(frame)?;
                self.end = self.end.max(self.clock.time(end.end_ns));
                if let Some(Cost { elapsed_ns, recorder_ns, kernel_ns, cpu_count }) = end.cost {
                    let cost = RecordingCost { elapsed_ns, cpu_count, recorder_ns, kernel_ns };
                    model.sources[self.source].cost = Some(cost);
                }
            }
            _ => {
                let follows_hole = self.check_sequence(model, frame);
                self.unordered.push(model, frame, follows_hole);
            }
        }
        Ok(())
    }

    fn define(&mut self, model: &mut Model, definitions: &Definitions) {
        let kernel = &mut self.driver.kernel;
        self.schemas.define(model, &definitions.schemas, &mut kernel.coverage);
        for task in definitions.tasks.iter().filter(|task| task.tid != 0) {
            kernel.tasks.list(model, task);
        }
        for stream in
            definitions.streams.iter().filter(|stream| stream.kind != StreamKind::Unordered)
        {
            self.open_ring(model, stream);
        }
        let rings = self.rings.iter().filter(|ring| ring.has_scheduling);
        let cpu_count = model.sources[self.source].host.as_ref().map_or(0, |host| host.cpus.len());
        self.driver
            .kernel
            .coverage
            .set_cpus(rings.filter_map(|ring| ring.cpu_number).collect(), cpu_count);
        for number in self.rings.iter().filter_map(|ring| ring.cpu_number) {
            self.driver.kernel.cpu(model, number);
        }
        self.losses.sum(model, self.source, &self.rings);
    }

    fn open_ring(&mut self, model: &mut Model, stream: &Stream) {
        if let Some(&ring) = self.ring_by_stream.get(&stream.id) {
            // Each snapshot closes its streams, and the next opens them again.
            if self.rings[ring].closed_in.is_some_and(|part| part < self.part) {
                self.rings[ring].reopen();
                self.next_sequences.remove(&stream.id);
            }
        } else if self.rings.len() < MAX_STREAMS {
            let cpu_number = u32::try_from(stream.cpu).ok();
            let cpu = cpu_number.and_then(|number| self.driver.kernel.cpu(model, number));
            let opened = self.clock.time(stream.opened_ns).max(self.start);
            let index = self.rings.len();
            self.rings.push(RecordedRing::new(
                cpu_number,
                cpu,
                stream.kind == StreamKind::Events,
                opened,
            ));
            self.ring_by_stream.insert(stream.id, index);
            // Batches that came before their definition could not be read.
            if self.next_sequences.contains_key(&stream.id) {
                self.mark_hole(index, GapReason::Missing);
            }
        }
    }

    /// Returns whether frames of this frame's stream are missing before it.
    fn check_sequence(&mut self, model: &mut Model, frame: &Frame<'_>) -> bool {
        let place = frame.header.place;
        if place.stream == 0 {
            return false;
        }
        let expected = self.next_sequences.insert(place.stream, place.sequence.saturating_add(1));
        let missing = expected.map_or(0, |expected| place.sequence.saturating_sub(expected));
        if missing > 0 {
            let message = "frames are missing from the middle of the recording; if it has several parts, open all of them";
            note_broken(model, self.source, DiagnosticKind::Missing, missing, message);
        }
        missing > 0
    }

    fn read_batch(&mut self, model: &mut Model, frame: &Frame<'_>) -> Result<(), FrameError> {
        let batch: Batch = self.decoder.decode(frame)?;
        let (watermark_ns, lost_after) = (batch.watermark_ns, batch.lost_after);
        let batch = UnpackedBatch::new(batch)?;
        let follows_hole = self.check_sequence(model, frame);
        let Some(&index) = self.ring_by_stream.get(&frame.header.place.stream) else {
            let message = "records belong to a stream whose definition is missing";
            note_broken(
                model,
                self.source,
                DiagnosticKind::Undecodable,
                batch.picks().len() as u64,
                message,
            );
            return Ok(());
        };
        if follows_hole {
            self.mark_hole(index, GapReason::Missing);
        }

        let ring = &mut self.rings[index];
        let mut steps: Vec<(TimeNs, u32)> =
            batch.picks().iter().map(|pick| (self.clock.time(pick.time_ns), pick.entry)).collect();
        if ring.read_until > TimeNs::MIN {
            steps.retain(|step| step.0 > ring.read_until);
        }
        let mut uses = vec![0; batch.entries().count()];
        steps.iter().for_each(|step| uses[step.1 as usize] += 1);
        let items = self.schemas.decode(model, &batch, &uses, ring.cpu_number);
        model.sources[self.source].ring_bytes += batch.ring_bytes() as u64;
        model.sources[self.source].stored_ring_bytes += frame.header.frame_bytes() as u64;

        let lost_before = ring.losses.lost_events();
        let mut run = ring.run_from_records(items, steps);
        if lost_after {
            ring.mark_loss(&mut run);
        }
        if watermark_ns != 0 {
            ring.watermark = ring.watermark.max(self.clock.time(watermark_ns));
        }
        self.end = self.end.max(ring.known_until());
        if ring.losses.lost_events() != lost_before {
            self.losses.sum(model, self.source, &self.rings);
        }
        self.sorter.push_run(index, run);
        Ok(())
    }

    fn read_progress(&mut self, progress: &Progress) {
        for watermark in &progress.watermarks {
            let Some(&index) = self.ring_by_stream.get(&watermark.stream) else { continue };
            let time = self.clock.time(watermark.time_ns);
            if watermark.closed && self.rings[index].closed_in.is_none() {
                self.close_ring(index, time);
            }
            self.rings[index].watermark = self.rings[index].watermark.max(time);
            self.end = self.end.max(time);
        }
    }

    fn read_status(&mut self, model: &mut Model, status: &Status) {
        for loss in &status.losses {
            let is_event = self.schemas.count_loss(model, loss.schema, loss.count);
            let ring = self.ring_by_stream.get(&loss.stream).copied().unwrap_or(CONTROL);
            let losses = &mut self.rings[ring].losses;
            let sum = if is_event { &mut losses.events } else { &mut losses.task_records };
            *sum = sum.saturating_add(loss.count);
        }
        self.losses.sum(model, self.source, &self.rings);
        for note in &status.notes {
            self.read_note(model, note);
        }
    }

    fn read_note(&mut self, model: &mut Model, note: &Note) {
        let time = self.clock.time(note.time_ns);
        match note.kind {
            NoteKind::Enabled => self.set_disabled(time, false),
            NoteKind::Disabled => self.set_disabled(time, true),
            NoteKind::Mark => self.marks.add(model, self.source, time, &note.text),
            NoteKind::Overwritten => {
                let overwritten = &mut model.sources[self.source].overwritten;
                *overwritten = overwritten.saturating_add(note.count);
                if let Some(&ring) =
                    self.ring_by_stream.get(&note.stream).filter(|_| note.count > 0)
                {
                    self.mark_hole(ring, GapReason::Overwritten);
                }
            }
            _ => model.diagnostics.add(DiagnosticKind::Note, 1, None, &note.text),
        }
    }

    fn set_disabled(&mut self, time: TimeNs, disabled: bool) {
        if std::mem::replace(&mut self.is_disabled, disabled) != disabled {
            let step = if disabled { Step::GapBegin(GapReason::Disabled) } else { Step::Nothing };
            self.sorter.push_run(CONTROL, Run { items: vec![step], steps: vec![(time, 0)] });
        }
    }

    /// Moves into the model all that no open ring can still precede.
    pub fn advance(&mut self, model: &mut Model) {
        let open = || self.rings.iter().filter(|ring| ring.closed_in.is_none());
        let limit = match open().map(|ring| ring.watermark).min() {
            Some(_) if self.sorter.waiting_bytes() > MAX_WAITING_BYTES => self.end,
            Some(watermark) => watermark,
            None => TimeNs::MAX,
        };
        let (rings, driver) = (&self.rings, &mut self.driver);
        self.sorter.drain(limit, |ring, time, step| {
            driver.apply(model, (ring, rings[ring].cpu), time, step)
        });
        model.cover(limit.min(self.end));
        let (unordered, mut context) = self.unordered_with_context(model);
        unordered.drain(limit, &mut context);
    }

    /// No frame will follow.
    pub fn finish(&mut self, model: &mut Model) {
        self.set_disabled(self.end, false);
        self.mark_holes();
        for index in self.open_rings() {
            self.close_ring(index, self.end);
        }
        self.advance(model);
        let end = self.end;
        let (unordered, mut context) = self.unordered_with_context(model);
        unordered.finish(end, &mut context);
        self.driver.finish(model, end);
        // An exported recording has no rings, and brings its diagnostics along.
        if self.rings.len() > 1 {
            self.losses.diagnose(model, self.source, &self.rings, self.driver.reordered);
        }
    }

    fn unordered_with_context<'a>(
        &'a mut self,
        model: &'a mut Model,
    ) -> (&'a mut Unordered, FrameContext<'a>) {
        let (kernel, decoder) = (&mut self.driver.kernel, &mut self.decoder);
        (
            &mut self.unordered,
            FrameContext { model, kernel, clock: &self.clock, source: self.source, decoder },
        )
    }
}
