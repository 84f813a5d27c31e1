//! The thread that takes a snapshot for a missed deadline, and tries one for a suspected stall.

use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use ringscope_bpf::{StretchRecord, TargetRing};
use ringscope_perf::cpu_time::of_own_thread_ns;
use ringscope_perf::now_ns;

use super::suspicions::Suspicions;
use crate::control::{Draft, answer_of};
use crate::deadlines::Miss;
use crate::entry::{Cut, CutPurpose};
use crate::error::Error;
use crate::explainer::Explainer;
use crate::notice::Notice;
use crate::options::Options;
use crate::source::Context;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// By default a snapshot waits this long, so that it shows what followed too.
const AFTERMATH: Duration = Duration::from_millis(100);
/// Triggers that keep coming share snapshots, instead of filling the disk.
const MIN_SPACING_NS: u64 = 1_000_000_000;
/// Reading snapshots takes at most one part in this many of a CPU, but for a burst of this length.
const CPU_SHARE_DIVISOR: u64 = 20;
const CPU_BURST_NS: u64 = 10_000_000_000;

pub struct Watch {
    ring: Option<TargetRing>,
    suspicions: Suspicions,
    miss: Option<Miss>,
    explainer: Option<Explainer>,
    context: Context,
    aftermath_ns: u64,
    /// When the newest snapshot was tried, and the newest was kept.
    tried_ns: u64,
    shown_until_ns: u64,
    /// When the CPU time that explanations took will have been earned.
    in_debt_until_ns: u64,
}

impl Watch {
    pub fn new(options: &Options, ring: Option<TargetRing>, context: &Context) -> Self {
        let aftermath = options.snapshot_after.unwrap_or(AFTERMATH);
        Self {
            ring,
            suspicions: Suspicions::new(options),
            miss: None,
            explainer: options.explainer.clone(),
            context: context.clone(),
            aftermath_ns: aftermath.as_nanos().min(i64::MAX as u128) as u64,
            tried_ns: 0,
            shown_until_ns: 0,
            in_debt_until_ns: 0,
        }
    }

    /// Runs until `finish` closes, by when all other sources have emitted all they had.
    pub fn run(mut self, finish: &Receiver<()>) {
        while finish.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            self.collect();
            let now_ns = now_ns();
            let is_due = |end_ns: u64| {
                now_ns >= (end_ns + self.aftermath_ns).max(self.tried_ns + MIN_SPACING_NS)
            };
            if self.miss.as_ref().is_some_and(|miss| is_due(miss.during_ns.end)) {
                self.snapshot_miss();
            } else if self.miss.is_none()
                && self.suspicions.earliest_end_ns().is_some_and(is_due)
                && self.may_explain()
            {
                let control = self.context.control.clone();
                self.try_snapshot(|| control.draft());
            }
        }
        self.collect();
        // The snapshot at the end of the recording holds a miss that is still waiting.
        if let Some(miss) = self.miss.take() {
            self.context.notifier.say(miss.message);
        } else if self.may_explain() {
            let inlet = self.context.inlet.clone();
            self.try_snapshot(|| {
                answer_of(|reply| inlet.pass_on(Cut::new(CutPurpose::Draft(reply))))
            });
        }
    }

    fn collect(&mut self) {
        let misses = &self.context.misses;
        let newer = misses.take().filter(|miss| miss.during_ns.end > self.shown_until_ns);
        self.miss = self.miss.take().or(newer);
        if let Some(ring) = &mut self.ring {
            ring.read(usize::MAX, |bytes| {
                if StretchRecord::parse(bytes).is_some_and(|it| self.suspicions.add(&it)) {
                    misses.note_named();
                }
            });
        }
    }

    fn snapshot_miss(&mut self) {
        let Some(miss) = self.miss.take() else { return };
        self.context.notifier.say(miss.message);
        (self.tried_ns, self.shown_until_ns) = (now_ns(), now_ns());
        match self.context.control.rotate() {
            Ok(path) if self.may_explain() => {
                let sentence = self.explain(&[path], &[miss.during_ns]);
                sentence.into_iter().for_each(|it| self.tell(it));
            }
            outcome => self.note_failure(outcome),
        }
    }

    /// The snapshot stays in memory until it is known to show something.
    fn try_snapshot(&mut self, draft: impl FnOnce() -> Result<Draft, Error>) {
        let suspicions = self.suspicions.take(self.shown_until_ns);
        if suspicions.is_empty() {
            return;
        }
        self.tried_ns = now_ns();
        let Ok(draft) = draft() else { return self.suspicions.restore(suspicions) };
        let files: Vec<PathBuf> =
            draft.iter().map(|it| format!("/proc/self/fd/{}", it.as_raw_fd()).into()).collect();
        let times_ns: Vec<_> = suspicions.iter().map(|(_, range)| range.clone()).collect();
        let sentence = self.explain(&files, &times_ns);
        if sentence.is_none() && self.explainer.is_some() {
            return self.suspicions.dismiss(&suspicions, self.tried_ns);
        }
        self.shown_until_ns = self.tried_ns;
        self.note_failure(answer_of(|reply| self.context.inlet.keep(draft, reply)));
        sentence.into_iter().for_each(|it| self.tell(it));
    }

    fn may_explain(&self) -> bool {
        self.in_debt_until_ns < now_ns() + CPU_BURST_NS * CPU_SHARE_DIVISOR
    }

    fn explain(&mut self, files: &[PathBuf], times_ns: &[Range<u64>]) -> Option<String> {
        let cpu_ns = || of_own_thread_ns(rustix::thread::gettid().as_raw_pid()).unwrap_or(0);
        let before_ns = cpu_ns();
        let sentence = self.explainer.as_ref()?.explain(files, times_ns);
        let spent_ns = cpu_ns().saturating_sub(before_ns);
        self.in_debt_until_ns = self.in_debt_until_ns.max(now_ns()) + spent_ns * CPU_SHARE_DIVISOR;
        sentence
    }

    /// Later snapshots need not repeat it, so it is no note of the recording.
    fn tell(&self, sentence: String) {
        (self.context.notifier.host)(Notice::Explained(sentence));
    }

    fn note_failure(&self, outcome: Result<PathBuf, Error>) {
        if let Err(error @ Error::Io { .. }) = outcome {
            self.context.notifier.say(format!("{error}; the recording goes on"));
        }
    }
}
