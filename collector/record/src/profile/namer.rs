//! The thread that puts unwound samples in order, names their stacks and emits them.

use ringscope_protocol::profile::{
    STACK_TWIN_PREFIX, SampledEvent, StackRoot, StackSample, StackSamples,
};
use ringscope_stacks::{Ending, Place};

use super::tables::Tables;
use crate::entry::Cut;
use crate::kernel::REORDER_NS;
use crate::notice::Notice;
use crate::source::{Context, Emitter};

/// Samples in one frame. It also bounds the new stacks, and so the frame that defines them.
const FRAME_SAMPLES: usize = 4096;
/// The user hears at once if the copies were too small for one stack in this many.
const NOTABLE_SHARE_DIVISOR: u64 = 20;
const NOTABLE_SAMPLES: u64 = 10;
/// Reading a file's symbols takes tenths of a second, which must not come out of the program's
/// time. Samples can wait in their queue for much longer.
const NICENESS: i32 = 10;

pub enum Work {
    Events(Vec<SampledEvent>),
    Samples(Vec<Unwound>),
    /// No sample that is still to come is older.
    Watermark(u64),
    Cut(Cut),
    Finish,
}

pub struct Unwound {
    /// All but its stack.
    pub row: StackSample,
    pub places: Vec<Place>,
    pub ending: Ending,
}

pub struct Namer {
    emitter: Emitter,
    context: Context,
    tables: Tables,
    events: Vec<SampledEvent>,
    waiting: Vec<Unwound>,
    watermark_ns: u64,
    emitted: u64,
    copies_too_small: u64,
}

impl Namer {
    pub fn new(emitter: Emitter, context: Context) -> Self {
        let (tables, events, waiting) = Default::default();
        Self {
            emitter,
            context,
            tables,
            events,
            waiting,
            watermark_ns: 0,
            emitted: 0,
            copies_too_small: 0,
        }
    }

    pub fn run(mut self, work: impl Iterator<Item = Work>) {
        // On Linux this is for the calling thread alone.
        let _ = rustix::process::nice(NICENESS);
        for work in work {
            match work {
                Work::Events(events) => self.events = events,
                Work::Samples(samples) => self.waiting.extend(samples),
                Work::Watermark(time_ns) => {
                    self.watermark_ns = self.watermark_ns.max(time_ns);
                    self.emit_until(self.watermark_ns);
                }
                Work::Cut(cut) => {
                    // A snapshot needs the samples up to its last moment.
                    self.emit_until(self.watermark_ns + REORDER_NS);
                    self.context.inlet.pass_on(cut);
                }
                Work::Finish => break,
            }
        }
        self.emit_until(u64::MAX);
        self.tables.rename_generated_code(&mut self.emitter, true);
        self.advise();
    }

    fn emit_until(&mut self, time_ns: u64) {
        self.waiting.sort_by_key(|sample| sample.row.time_ns);
        let ready = self.waiting.partition_point(|sample| sample.row.time_ns <= time_ns);
        let ready: Vec<Unwound> = self.waiting.drain(..ready).collect();
        ready.chunks(FRAME_SAMPLES).for_each(|samples| self.emit(samples));
        self.tables.rename_generated_code(&mut self.emitter, false);
    }

    fn emit(&mut self, samples: &[Unwound]) {
        self.tables.begin_epoch_if_full(&mut self.emitter);
        self.tables.add_places(samples.iter().flat_map(|sample| &sample.places));
        let mut rows = Vec::with_capacity(samples.len());
        for sample in samples {
            let root = match sample.ending {
                Ending::Whole => StackRoot::Whole,
                Ending::CopyTooSmall => StackRoot::CopyTooSmall,
                Ending::FramePointers if self.tables.ends_at_root(&sample.places) => {
                    StackRoot::Whole
                }
                Ending::FramePointers => StackRoot::NoFramePointer,
                _ => StackRoot::NoUnwindInfo,
            };
            self.copies_too_small += u64::from(root == StackRoot::CopyTooSmall);
            let mut row = sample.row;
            row.stack = self.tables.stack(root, &sample.places);
            rows.push(row);
        }
        self.tables.define_new(&mut self.emitter);
        let mut frame = StackSamples::default();
        (frame.epoch, frame.first_sample) = (self.tables.epoch(), self.emitted);
        frame.events.clone_from(&self.events);
        frame.set_samples(&rows);
        let times_ns = rows[0].time_ns..=rows[rows.len() - 1].time_ns;
        let is_event = |row: &&StackSample| {
            !self.events[row.event_index as usize].name.starts_with(STACK_TWIN_PREFIX)
        };
        self.emitter.emit(&frame, times_ns, rows.iter().filter(is_event).count() as u64);
        self.emitted += rows.len() as u64;
    }

    /// The file needs no note: its reader counts the same stacks.
    fn advise(&self) {
        let stack_bytes = self.events.iter().map(|event| event.stack_bytes).max().unwrap_or(0);
        if self.copies_too_small >= NOTABLE_SAMPLES.max(self.emitted / NOTABLE_SHARE_DIVISOR) {
            let percent = 100.0 * self.copies_too_small as f64 / self.emitted as f64;
            let advice = ringscope_protocol::profile::advice(StackRoot::CopyTooSmall, stack_bytes);
            (self.context.notifier.host)(Notice::Message(format!("{percent:.1}% of the {advice}")));
        }
    }
}
