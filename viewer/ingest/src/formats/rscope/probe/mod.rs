//! What the probe library and the function hooks recorded, to tracks and totals.

mod sites;
mod thread_log;
mod totals;

use std::collections::BTreeMap;

use ringscope_model::limits::MAX_TRACKS;
use ringscope_model::time::TimeNs;
use ringscope_protocol::frame::{Frame, FrameError, FrameKind};
use ringscope_protocol::probe::Steps;
use sites::ProbeSites;
use thread_log::ThreadLog;
use totals::ProbeTotals;

use super::{FrameContext, FrameReader};

#[derive(Default)]
pub(super) struct ProbeReader {
    sites: ProbeSites,
    logs: BTreeMap<u64, ThreadLog>,
    totals: ProbeTotals,
}

impl FrameReader for ProbeReader {
    fn reads(&self, kind: FrameKind) -> bool {
        [FrameKind::PROBE_SITES, FrameKind::PROBE_STEPS, FrameKind::PROBE_TOTALS].contains(&kind)
    }

    fn read(
        &mut self,
        frame: &Frame<'_>,
        context: &mut FrameContext<'_>,
    ) -> Result<(), FrameError> {
        match frame.header.kind {
            FrameKind::PROBE_SITES => self.sites.define(context.decode(frame)?),
            FrameKind::PROBE_TOTALS => {
                self.totals.replace(context.decode(frame)?, context.model);
                Ok(())
            }
            _ => context.decode::<Steps>(frame)?.runs.iter().try_for_each(|run| {
                if context.model.is_overfull() || self.logs.len() >= MAX_TRACKS {
                    return Err(FrameError::Malformed("too many threads"));
                }
                let log = self.logs.entry(run.lane).or_insert_with(|| ThreadLog::new(run, context));
                log.read(run, &mut self.sites, context)
            }),
        }
    }

    fn finish(&mut self, end: TimeNs, context: &mut FrameContext<'_>) {
        self.logs.values_mut().for_each(|log| log.finish(end, context.model));
    }
}
