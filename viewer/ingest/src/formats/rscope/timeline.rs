//! The merged steps of a recording, applied to the model in time order.

use ringscope_model::time::{TimeNs, TimeRange};
use ringscope_model::{GapReason, Model};
use rustc_hash::FxHashMap;

use super::ring::Ring;
use crate::kernel::{Kernel, KernelEvent};

/// One thing that happens in a stream.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Event(KernelEvent),
    Lost(u64),
    LostInHardware(u64),
    GapBegin(GapReason),
    GapEnd,
    Close,
    Nothing,
}

pub(super) struct Timeline {
    pub kernel: Kernel,
    /// The newest step so far.
    pub now: TimeNs,
    pub reordered: u64,
    /// By stream.
    open_gaps: FxHashMap<usize, (TimeNs, GapReason)>,
}

impl Timeline {
    pub fn new(kernel: Kernel) -> Self {
        Self { kernel, now: TimeNs::MIN, reordered: 0, open_gaps: FxHashMap::default() }
    }

    #[inline]
    pub fn apply(
        &mut self,
        model: &mut Model,
        stream: usize,
        ring: &Ring,
        time: TimeNs,
        step: &Step,
    ) {
        match step {
            Step::Event(event) => {
                if self.now == TimeNs::MIN {
                    model.cover(time);
                }
                self.reordered += u64::from(time < self.now);
                self.now = self.now.max(time);
                self.kernel.apply(model, self.now, ring.cpu, event);
            }
            _ if !ring.has_scheduling => {}
            Step::GapBegin(reason) => {
                self.open_gaps.insert(stream, (time, *reason));
                self.kernel.begin_gap(model, time, ring.cpu);
            }
            Step::GapEnd => {
                if let Some((start, reason)) = self.open_gaps.remove(&stream) {
                    self.kernel.end_gap(model, TimeRange::new(start, time), ring.cpu, reason);
                }
            }
            Step::Close => {
                if let Some(cpu) = ring.cpu {
                    self.kernel.stop_cpu(model, time, cpu);
                }
            }
            Step::Lost(_) | Step::LostInHardware(_) | Step::Nothing => {}
        }
    }
}
