//! One ring's stream, as its frames arrive: how far it has come, and where it has holes.
//!
//! A hole is known only from what follows it. Its beginning is put into the stream as a step, so that
//! the driver meets it in time order.

use ringscope_model::time::TimeNs;
use ringscope_model::{CpuId, GapReason};

use crate::kernel::{Run, Step};

pub(super) struct RecordedRing {
    pub cpu_number: Option<u32>,
    pub cpu: Option<CpuId>,
    /// A hole in it makes scheduling unknown.
    pub has_scheduling: bool,
    /// No later record is older.
    pub watermark: TimeNs,
    /// The part in which it was closed.
    pub closed_in: Option<u32>,
    pub losses: RingLosses,
    last_record: TimeNs,
    /// Records up to here were in an earlier snapshot.
    pub read_until: TimeNs,
}

/// The kernel tells of the same losses twice: in the ring, and in each event's count.
#[derive(Clone, Copy, Default)]
pub(super) struct RingLosses {
    pub in_ring: u64,
    pub events: u64,
    pub task_records: u64,
    pub in_hardware: u64,
}

impl RingLosses {
    /// Before Linux 6.0 there are no counts, and after a kill the last ones are missing.
    pub fn lost_events(&self) -> u64 {
        let uncounted = self.in_ring.saturating_sub(self.counted());
        self.events.saturating_add(uncounted).saturating_add(self.in_hardware)
    }

    fn counted(&self) -> u64 {
        self.events.saturating_add(self.task_records)
    }
}

impl RecordedRing {
    pub fn new(
        cpu_number: Option<u32>,
        cpu: Option<CpuId>,
        has_scheduling: bool,
        opened: TimeNs,
    ) -> Self {
        Self {
            cpu_number,
            cpu,
            has_scheduling,
            watermark: opened,
            closed_in: None,
            losses: RingLosses::default(),
            last_record: opened,
            read_until: TimeNs::MIN,
        }
    }

    pub fn reopen(&mut self) {
        (self.closed_in, self.read_until) = (None, self.last_record);
    }

    /// Puts a batch's steps in order, and marks the holes among them.
    pub fn run_from_records(
        &mut self,
        items: Vec<Step>,
        mut steps: Vec<(TimeNs, u32)>,
    ) -> Run<Vec<Step>> {
        let has_loss =
            items.iter().any(|item| matches!(item, Step::Lost(_) | Step::LostInHardware(_)));
        if has_loss {
            // A LOST record is stamped a moment after the record that it is written in front of.
            for index in (1..steps.len()).rev() {
                if matches!(items[steps[index - 1].1 as usize], Step::Lost(_)) {
                    steps[index - 1].0 = steps[index - 1].0.min(steps[index].0);
                }
            }
        }
        if !steps.is_sorted_by_key(|step| step.0) {
            steps.sort_by_key(|step| step.0);
        }
        if !has_loss {
            self.last_record = steps.last().map_or(self.last_record, |step| step.0);
            return Run { items, steps };
        }
        let mut run = Run { items, steps: Vec::with_capacity(steps.len() + 2) };
        for (time, item) in steps {
            match run.items[item as usize] {
                Step::Lost(count) => {
                    self.losses.in_ring = self.losses.in_ring.saturating_add(count);
                    self.begin_gap(&mut run, self.last_record.min(time), GapReason::Lost);
                }
                Step::LostInHardware(count) => {
                    self.losses.in_hardware = self.losses.in_hardware.saturating_add(count)
                }
                _ => {}
            }

            run.steps.push((time, item));
            self.last_record = time;
        }
        run
    }

    /// Records were dropped after the last one.
    pub fn mark_loss(&mut self, run: &mut Run<Vec<Step>>) {
        self.begin_gap(run, self.last_record, GapReason::Lost);
    }

    /// What follows the newest thing known of the stream is not there.
    pub fn mark_hole(&mut self, run: &mut Run<Vec<Step>>, reason: GapReason) {
        self.begin_gap(run, self.known_until(), reason);
    }

    pub fn known_until(&self) -> TimeNs {
        self.watermark.max(self.last_record)
    }

    pub fn close(&mut self, run: &mut Run<Vec<Step>>, time: TimeNs, part: u32) {
        // A loss at the very end has no LOST record, since nothing was written after it.
        if self.losses.counted() > self.losses.in_ring {
            self.mark_loss(run);
        }
        self.watermark = time.max(self.known_until());
        if self.has_scheduling {
            run.push(self.watermark, Step::Close);
        }
        self.closed_in = Some(part);
    }

    fn begin_gap(&self, run: &mut Run<Vec<Step>>, time: TimeNs, reason: GapReason) {
        if self.has_scheduling {
            run.push(time, Step::GapBegin(reason));
        }
    }
}
