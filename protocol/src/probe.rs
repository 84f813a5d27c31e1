//! The frames of the probe library and the function hooks. `schema/probe.fbs` documents the fields.

use crate::generated::probe_generated as wire;
use crate::payload::impl_payload;
use crate::varint;

pub use wire::{
    ProbeRunT as Run, ProbeShareT as Share, ProbeSiteT as Site, ProbeSitesT as Sites,
    ProbeStepsT as Steps, ProbeTotalT as Total, ProbeTotalsT as Totals,
};

impl_payload!(Sites, wire::ProbeSites<'_>, PROBE_SITES);
impl_payload!(Steps, wire::ProbeSteps<'_>, PROBE_STEPS);
impl_payload!(Totals, wire::ProbeTotals<'_>, PROBE_TOTALS);

/// Distinct regions, marks and pairs of function and caller in one recording.
pub const MAX_SITES: u32 = 1 << 22;

const FIRST_SITE_CODE: u64 = 8;

/// One thing that a thread did. The numbers are ids of [`Site`]s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    Enter(u32),
    /// A mark, or a call whose exit cannot be seen.
    Point(u32),
    /// A span is open whose entry is not in the recording.
    Resume(u32),
    Exit,
    /// The innermost span was left by a jump or an exception.
    Unwound,
    GapBegin,
    GapEnd,
    /// Nothing more is known of the open spans.
    Cut,
}

impl Step {
    #[inline]
    fn code(self) -> u64 {
        let with_site = |site: u32, kind: u64| FIRST_SITE_CODE + 4 * u64::from(site) + kind;
        match self {
            Self::Exit => 0,
            Self::Unwound => 1,
            Self::GapBegin => 2,
            Self::GapEnd => 3,
            Self::Cut => 4,
            Self::Enter(site) => with_site(site, 0),
            Self::Point(site) => with_site(site, 1),
            Self::Resume(site) => with_site(site, 2),
        }
    }

    #[inline]
    fn from_code(code: u64) -> Option<Self> {
        let Some(code) = code.checked_sub(FIRST_SITE_CODE) else {
            let plain = [Self::Exit, Self::Unwound, Self::GapBegin, Self::GapEnd, Self::Cut];
            return plain.get(code as usize).copied();
        };
        let site = u32::try_from(code / 4).ok()?;
        match code % 4 {
            0 => Some(Self::Enter(site)),
            1 => Some(Self::Point(site)),
            2 => Some(Self::Resume(site)),
            _ => None,
        }
    }
}

impl Run {
    /// Appends a step that came `delta_ns` after the one before.
    #[inline(always)]
    pub fn push(&mut self, delta_ns: u64, step: Step) {
        varint::put(&mut self.steps, step.code());
        varint::put(&mut self.deltas_ns, delta_ns);
    }

    /// Passes each step to `take` with its time, except those of kinds that this version does not
    /// know. Returns false if the run is malformed from some step on.
    #[inline]
    pub fn read(&self, mut take: impl FnMut(u64, Step)) -> bool {
        let (mut steps, mut deltas) = (&self.steps[..], &self.deltas_ns[..]);
        let mut time_ns = self.start_ns;
        while !steps.is_empty() {
            let (Some(code), Some(delta_ns)) =
                (varint::take(&mut steps), varint::take(&mut deltas))
            else {
                return false;
            };
            time_ns = time_ns.saturating_add(delta_ns);
            if let Some(step) = Step::from_code(code) {
                take(time_ns, step);
            }
        }
        deltas.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(run: &Run) -> (Vec<(u64, Step)>, bool) {
        let mut steps = Vec::new();
        let is_whole = run.read(|time_ns, step| steps.push((time_ns, step)));
        (steps, is_whole)
    }

    #[test]
    fn steps_come_back_as_they_were_pushed() {
        use Step::*;
        let steps = [Enter(0), Point(u32::MAX), Resume(7), Exit, Unwound, GapBegin, GapEnd, Cut];
        let mut run = Run { start_ns: 1000, ..Run::default() };
        steps.iter().for_each(|&step| run.push(200, step));
        assert_eq!(read(&run), ((1200..).step_by(200).zip(steps).collect(), true));
    }

    #[test]
    fn unknown_steps_keep_their_time_and_a_short_run_is_malformed() {
        let run = Run { steps: vec![7, 0, 0], deltas_ns: vec![5, 1], ..Run::default() };
        assert_eq!(read(&run), (vec![(6, Step::Exit)], false));
    }
}
