//! The thread that puts unwound samples in order, names their stacks and those of waits, and emits them.

use ringscope_protocol::profile::{
    STACK_TWIN_PREFIX, SampleMeasure, SampledEvent, StackRoot, StackSample, StackSamples,
};

use super::postponement::Postponement;
use super::tables::Tables;
use super::wait_frames::WaitFrames;
use super::work::{UnwoundSample, Work};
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

pub struct Namer {
    emitter: Emitter,
    context: Context,
    tables: Tables,
    events: Vec<SampledEvent>,
    waiting: Vec<UnwoundSample>,
    waits: WaitFrames,
    watermark_ns: u64,
    emitted: u64,
    copies_too_small: u64,
}

impl Namer {
    pub fn new(emitter: Emitter, context: Context) -> Self {
        let (tables, events, waiting, waits) = Default::default();
        Self {
            emitter,
            context,
            tables,
            events,
            waiting,
            waits,
            watermark_ns: 0,
            emitted: 0,
            copies_too_small: 0,
        }
    }

    pub fn run(mut self, work: impl Iterator<Item = Work>) {
        // On Linux this is for the calling thread alone.
        let _ = rustix::process::nice(NICENESS);
        let mut postponement = Postponement::new(self.context.flush_interval);
        for work in work {
            match work {
                Work::Events(events) => self.events = events,
                Work::Unwound { samples, waits, lost_waits } => {
                    self.waiting.extend(samples);
                    self.waits.waiting.extend(waits);
                    self.waits.lost += lost_waits;
                }
                Work::Watermark(time_ns) => {
                    self.watermark_ns = self.watermark_ns.max(time_ns);
                    if !postponement.goes_on() {
                        self.emit_until(self.watermark_ns);
                    }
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
        self.tables
            .naming_advice()
            .into_iter()
            .for_each(|advice| self.context.notifier.say(advice));
        self.advise();
    }

    fn emit_until(&mut self, time_ns: u64) {
        self.waiting.sort_by_key(|sample| sample.row.time_ns);
        let ready = self.waiting.partition_point(|sample| sample.row.time_ns <= time_ns);
        let mut ready: Vec<UnwoundSample> = self.waiting.drain(..ready).collect();
        self.tables.expect_new_code();
        for sample in &mut ready {
            self.tables.date_generated_code(&mut sample.stack, sample.row.time_ns);
            if self.events[sample.row.event_index as usize].measure == SampleMeasure::OffCpu {
                self.tables.drop_tracing_frames(&mut sample.stack);
            }
        }
        ready.chunks(FRAME_SAMPLES).for_each(|samples| self.emit(samples));
        self.waits.emit(&mut self.tables, &mut self.emitter);
        self.tables.rename_generated_code(&mut self.emitter, false);
    }

    fn emit(&mut self, samples: &[UnwoundSample]) {
        self.tables.begin_epoch_if_full(&mut self.emitter);
        self.tables.add_places(samples.iter().flat_map(|sample| &sample.stack.places));
        let mut rows = Vec::with_capacity(samples.len());
        for sample in samples {
            let (stack, root) = self.tables.stack(&sample.stack);
            self.copies_too_small += u64::from(root == StackRoot::CopyTooSmall);
            let mut row = sample.row;
            row.stack = stack;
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
