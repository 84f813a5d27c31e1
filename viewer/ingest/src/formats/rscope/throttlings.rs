//! Frames about CPU quotas, to the model's store of them.

use ringscope_model::Throttling;
use ringscope_model::time::TimeRange;
use ringscope_protocol::frame::{Frame, FrameError, FrameKind};
use ringscope_protocol::waits as wire;

use super::frame_reader::{FrameContext, FrameReader};

pub(super) struct ThrottlingReader;

impl FrameReader for ThrottlingReader {
    fn reads(&self, kind: FrameKind) -> bool {
        kind == FrameKind::THROTTLING
    }

    fn read(
        &mut self,
        frame: &Frame<'_>,
        context: &mut FrameContext<'_>,
    ) -> Result<(), FrameError> {
        let stored: wire::Throttling = context.decode(frame)?;
        let FrameContext { model, kernel, clock, source, .. } = context;
        let range = TimeRange::new(clock.time(stored.from_ns), clock.time(stored.to_ns));
        let pids = stored.pids.iter().filter(|&&pid| pid != 0);
        let threads = pids.map(|&pid| kernel.tasks.thread_at(model, pid, pid, range.end)).collect();
        let [quota_ns, period_ns, mean_ns] =
            [stored.quota_ns, stored.period_ns, stored.throttled_ns / stored.count.max(1)]
                .map(|ns| ns.try_into().unwrap_or(i64::MAX));
        let cgroup = model.strings.intern(&stored.cgroup);
        let throttling = Throttling { range, cgroup, quota_ns, period_ns, mean_ns, threads };
        model.throttlings.add(*source, throttling);
        Ok(())
    }
}
