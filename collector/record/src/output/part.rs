//! Writes one part of a recording: a file, or a directory with a file for each reader.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use ringscope_perf::{now_ns, wall_clock};
use ringscope_protocol::frame::{EncodedFrame, FrameEncoder, FramePlace};
use ringscope_protocol::payload::{Cost, Header, Payload};

use super::files::Opened;
use super::state::State;
use crate::cost::Meter;
use crate::entry::Entry;
use crate::error::Error;
use crate::host;
use crate::layout::Layout;
use crate::notice::Notice;
use crate::options::Options;
use crate::source::Context;
use crate::summary::Summary;
use crate::threads::lock;

const CHECKPOINT_INTERVAL_NS: u64 = 3_000_000_000;
/// Checkpoints take at most about one byte in this many, however quiet the recording is.
const BYTES_PER_CHECKPOINT_BYTE: u64 = 16;
const MIN_IDLE_PART_BYTES: u64 = 64 << 10;

/// What the parts of one recording share.
pub struct Framer {
    header: Header,
    encoder: FrameEncoder,
    reader_of_stream: HashMap<u32, usize>,
    /// The next sequence number, by file and stream. Batches come with theirs.
    sequences: HashMap<(usize, u32), u64>,
    buffer: Vec<u8>,
    meter: Arc<Meter>,
    start_ns: u64,
    cpu_count: usize,
    totals: Arc<Mutex<Summary>>,
    host: Arc<dyn Fn(Notice) + Send + Sync>,
}

impl Framer {
    /// Runs `write` for a part that may never be kept, so later ones must not depend on it.
    pub fn uncounted<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let own_totals = std::mem::take(&mut self.totals);
        let sequences = self.sequences.clone();
        let outcome = write(self);
        (self.totals, self.sequences) = (own_totals, sequences);
        outcome
    }

    pub fn new(
        options: &Options,
        layout: &Layout,
        context: &Context,
        totals: Arc<Mutex<Summary>>,
        host: Arc<dyn Fn(Notice) + Send + Sync>,
    ) -> Self {
        let mut header = host::header();
        header.scheduler_source = Some(layout.scheduler_source.to_owned());
        header.scheduler_reason = Some(layout.scheduler_reason.clone());
        Self {
            header,
            encoder: FrameEncoder::new(options.compression_level),
            reader_of_stream: layout.reader_of_stream.clone(),
            sequences: HashMap::new(),
            buffer: Vec::new(),
            meter: context.meter.clone(),
            start_ns: context.start_ns,
            cpu_count: layout.cpu_count,
            totals,
            host,
        }
    }

    /// Runs `write`. If that fails, later parts are numbered and counted as if it had not run.
    pub fn attempt<T>(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let before = (self.header.part, self.sequences.clone(), lock(&self.totals).clone());
        write(self).inspect_err(|_| {
            (self.header.part, self.sequences, *lock(&self.totals)) = before;
        })
    }
}

pub struct Part {
    opened: Opened,
    len_bytes: u64,
    /// What the header and the first checkpoint took.
    opening_bytes: u64,
    has_events: bool,
    checkpoint_at_ns: u64,
    checkpoint_at_bytes: u64,
}

impl Part {
    pub fn begin(
        opened: Opened,
        state: &State,
        start_ns: u64,
        framer: &mut Framer,
    ) -> Result<Self, Error> {
        let mut part = Self {
            opened,
            len_bytes: 0,
            opening_bytes: 0,
            has_events: false,
            checkpoint_at_ns: 0,
            checkpoint_at_bytes: 0,
        };
        let clocks = host::clock_pair();
        let mut header = framer.header.clone();
        framer.header.part += 1;
        header.start_ns = start_ns;
        header.start_wall_ns = (clocks.wall_ns + start_ns).saturating_sub(clocks.monotonic_ns);
        header.wall_error_ns = wall_clock::max_error_ns().unwrap_or(0);
        header.file_count = part.opened.files.len() as u32;
        for file in 0..part.opened.files.len() {
            header.file_index = file as u32;
            part.put(file, &header, start_ns, framer)?;
        }
        part.checkpoint(state, start_ns, framer)?;
        if !state.messages().is_empty() {
            part.put(0, &table!(Status { notes: state.messages().to_vec() }), start_ns, framer)?;
        }
        part.opening_bytes = part.len_bytes;
        {
            let mut totals = lock(&framer.totals);
            totals.files += 1;
            totals.path.clone_from(&part.opened.path);
        }
        for path in part.opened.files.iter().filter_map(|file| file.path.clone()) {
            (framer.host)(Notice::Opened(path));
        }
        Ok(part)
    }

    /// Whether `entry` belongs in the next part. Cutting before events leaves no part without
    /// any, unless none come for so long that watermarks alone fill it.
    pub fn is_full_before(&self, entry: &Entry, limit_bytes: u64) -> bool {
        match entry.events() > 0 && self.has_events {
            true => self.len_bytes >= limit_bytes,
            false => self.len_bytes - self.opening_bytes >= limit_bytes.max(MIN_IDLE_PART_BYTES),
        }
    }

    pub fn write(&mut self, entry: &Entry, framer: &mut Framer) -> Result<(), Error> {
        self.has_events |= entry.events() > 0;
        let time_ns = now_ns();
        let file_of = |stream: Option<u32>| self.file_of(stream.unwrap_or(0), framer);
        match entry {
            Entry::Batch { frame, .. } => {
                let file = file_of(Some(frame.header.place.stream));
                self.put_frame(file, frame, framer)
            }
            Entry::Source { frame, .. } => self.put_numbered(0, frame.clone(), framer),
            Entry::Forget { .. } | Entry::Dropped(_) | Entry::Lost(_) => Ok(()),
            Entry::Watermarks(marks) => {
                let file = file_of(marks.first().map(|mark| mark.stream));
                self.put(file, &table!(Progress { watermarks: marks.clone() }), time_ns, framer)
            }
            Entry::Status(status) => {
                let of_loss = status.losses.first().map(|loss| loss.stream);
                let file = file_of(of_loss.or(status.notes.first().map(|note| note.stream)));
                self.put(file, status, time_ns, framer)
            }
            Entry::Stream(stream) => {
                let file = file_of(Some(stream.id));
                self.put(
                    file,
                    &table!(Definitions { streams: vec![stream.clone()] }),
                    time_ns,
                    framer,
                )
            }
            Entry::Schemas(schemas) => {
                let definitions = table!(Definitions { schemas: schemas.clone() });
                (0..self.opened.files.len())
                    .try_for_each(|file| self.put(file, &definitions, time_ns, framer))
            }
        }
    }

    pub fn checkpoint_if_due(&mut self, state: &State, framer: &mut Framer) -> Result<(), Error> {
        if self.len_bytes >= self.checkpoint_at_bytes && now_ns() >= self.checkpoint_at_ns {
            self.checkpoint(state, state.settled_ns(), framer)?;
        }
        Ok(())
    }

    /// Finishes the part, and returns its path.
    pub fn end(
        mut self,
        end_ns: u64,
        continues: bool,
        framer: &mut Framer,
    ) -> Result<Option<PathBuf>, Error> {
        let cost = framer.meter.read(framer.cpu_count);
        lock(&framer.totals).cost = cost;
        let cost = Cost {
            elapsed_ns: end_ns.saturating_sub(framer.start_ns),
            recorder_ns: cost.recorder.as_nanos() as u64,
            kernel_ns: cost.kernel.as_nanos() as u64,
            cpu_count: cost.cpu_count as u32,
        };
        let end = table!(End { end_ns: end_ns, continues: continues, cost: Some(cost) });
        (0..self.opened.files.len()).try_for_each(|file| self.put(file, &end, end_ns, framer))?;
        Ok(self.opened.path)
    }

    fn checkpoint(
        &mut self,
        state: &State,
        time_ns: u64,
        framer: &mut Framer,
    ) -> Result<(), Error> {
        let before_bytes = self.len_bytes;
        for file in 0..self.opened.files.len() {
            let checkpoint =
                state.checkpoint(time_ns, |stream| self.file_of(stream, framer) == file);
            self.put(file, &checkpoint, time_ns, framer)?;
        }
        state
            .source_definitions()
            .try_for_each(|frame| self.put_numbered(0, frame.clone(), framer))?;
        self.checkpoint_at_ns = now_ns() + CHECKPOINT_INTERVAL_NS;
        self.checkpoint_at_bytes =
            before_bytes + (self.len_bytes - before_bytes) * BYTES_PER_CHECKPOINT_BYTE;
        Ok(())
    }

    /// The first file also holds what belongs to no reader.
    fn file_of(&self, stream: u32, framer: &Framer) -> usize {
        let reader = framer.reader_of_stream.get(&stream).copied().unwrap_or(0);
        reader.min(self.opened.files.len() - 1)
    }

    /// Writes a frame of the recorder's own stream.
    fn put(
        &mut self,
        file: usize,
        payload: &impl Payload,
        time_ns: u64,
        framer: &mut Framer,
    ) -> Result<(), Error> {
        let place = FramePlace { first_ns: time_ns, last_ns: time_ns, ..FramePlace::default() };
        let frame = framer.encoder.encode(place, payload);
        let frame = frame.map_err(|error| self.failed(file, io::Error::other(error)))?;
        self.put_numbered(file, frame, framer)
    }

    fn put_numbered(
        &mut self,
        file: usize,
        mut frame: EncodedFrame,
        framer: &mut Framer,
    ) -> Result<(), Error> {
        let next = framer.sequences.entry((file, frame.header.place.stream)).or_default();
        frame.header.place.sequence = *next;
        *next += 1;
        self.put_frame(file, &frame, framer)
    }

    fn put_frame(
        &mut self,
        file: usize,
        frame: &EncodedFrame,
        framer: &mut Framer,
    ) -> Result<(), Error> {
        framer.buffer.clear();
        frame.append_to(&mut framer.buffer);
        let sink = &mut self.opened.files[file].sink;
        let written = sink.write_all(&framer.buffer).and_then(|()| sink.flush());
        written.map_err(|cause| self.failed(file, cause))?;
        self.len_bytes += framer.buffer.len() as u64;
        lock(&framer.totals).written_bytes += framer.buffer.len() as u64;
        Ok(())
    }

    fn failed(&self, file: usize, cause: io::Error) -> Error {
        let path = self.opened.files[file].path.as_ref();
        let output =
            path.map_or_else(|| "the output".to_owned(), |path| path.display().to_string());
        Error::Write { output, cause }
    }
}
