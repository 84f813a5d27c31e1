//! Frames of the streams that have no watermark, and the list of their readers.
//!
//! Such a frame waits until the kernel's events have caught up with it, so that its thread ids
//! mean the right threads. It never makes them wait.

use std::collections::VecDeque;

use ringscope_model::limits::MAX_WAITING_BYTES;
use ringscope_model::time::TimeNs;
use ringscope_model::{DiagnosticKind, Model};
use ringscope_protocol::frame::{Frame, FrameHeader};

use super::frame_reader::{FrameContext, FrameReader, note_unreadable};
use super::kernel_calls::KernelCallsReader;
use super::probe::ProbeReader;
use super::processes::ProcessesReader;
use super::readings::ReadingsReader;
use super::spans::SpansReader;
use super::stacks::StacksReader;
use super::throttlings::ThrottlingReader;
use crate::formats::excerpt::ExcerptReader;
use crate::formats::trace2::Trace2Reader;

fn readers() -> Vec<Box<dyn FrameReader>> {
    vec![
        Box::<ReadingsReader>::default(),
        Box::<StacksReader>::default(),
        Box::new(ThrottlingReader),
        Box::<Trace2Reader>::default(),
        Box::<ProbeReader>::default(),
        Box::<KernelCallsReader>::default(),
        Box::<SpansReader>::default(),
        Box::<ProcessesReader>::default(),
        Box::<ExcerptReader>::default(),
    ]
}

pub(super) struct Unordered {
    readers: Vec<Box<dyn FrameReader>>,
    waiting: VecDeque<WaitingFrame>,
    waiting_bytes: usize,
}

struct WaitingFrame {
    reader: usize,
    header: FrameHeader,
    offset: u64,
    stored: Vec<u8>,
    follows_hole: bool,
}

impl Default for Unordered {
    fn default() -> Self {
        Self { readers: readers(), waiting: VecDeque::new(), waiting_bytes: 0 }
    }
}

impl Unordered {
    pub fn push(&mut self, model: &mut Model, frame: &Frame<'_>, follows_hole: bool) {
        let Frame { header, offset, stored } = *frame;
        let Some(reader) = self.readers.iter().position(|reader| reader.reads(header.kind)) else {
            let message = format!(
                "frames of kind {} are unknown to this version; upgrade ringscope to see them",
                header.kind.0
            );
            return model.diagnostics.add(DiagnosticKind::Skipped, 1, None, &message);
        };
        self.waiting_bytes += header.frame_bytes();
        self.waiting.push_back(WaitingFrame {
            reader,
            header,
            offset,
            stored: stored.to_vec(),
            follows_hole,
        });
    }

    /// Reads the frames that end by `limit`.
    pub fn drain(&mut self, limit: TimeNs, context: &mut FrameContext<'_>) {
        while !context.model.is_overfull()
            && let Some(next) = self.waiting.pop_front_if(|next| {
                context.clock.time(next.header.place.last_ns) <= limit
                    || self.waiting_bytes > MAX_WAITING_BYTES / 8
            })
        {
            self.waiting_bytes -= next.header.frame_bytes();
            let reader = &mut self.readers[next.reader];
            if next.follows_hole {
                reader.skip(next.header.place.stream, context);
            }
            let frame = Frame { header: next.header, offset: next.offset, stored: &next.stored };
            if let Err(error) = reader.read(&frame, context) {
                note_unreadable(context.model, context.source, frame.offset, &error);
            }
        }
    }

    pub fn finish(&mut self, end: TimeNs, context: &mut FrameContext<'_>) {
        self.readers.iter_mut().for_each(|reader| reader.finish(end, context));
    }
}
