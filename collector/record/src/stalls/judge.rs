//! The thread that has snapshots explained, and keeps those of suspected stalls that show one.

use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ringscope_perf::cpu_time::of_own_thread_ns;
use ringscope_perf::now_ns;

use super::suspicions::Suspicion;
use crate::control::{Draft, answer_of};
use crate::explainer::Explainer;
use crate::notice::Notice;
use crate::source::Context;
use crate::threads::lock;

/// Reading snapshots takes at most one part in this many of a CPU, but for a burst of this length.
const CPU_SHARE_DIVISOR: u64 = 20;
const CPU_BURST_NS: u64 = 10_000_000_000;
const DEBT_CHECK: Duration = Duration::from_millis(100);

pub enum Case {
    /// A snapshot that is written already.
    Miss {
        path: PathBuf,
        during_ns: Range<u64>,
    },
    Suspected {
        draft: Draft,
        taken_ns: u64,
        suspicions: Vec<Suspicion>,
    },
}

/// What the judge shares with the thread that takes snapshots.
#[derive(Default)]
pub struct Verdicts {
    /// Cases that were sent and are not decided.
    pub waiting: AtomicUsize,
    /// A snapshot that was kept shows what came before this time.
    pub shown_until_ns: AtomicU64,
    /// The kinds of suspicion that were in a kept snapshot.
    pub confirmed_kinds: Mutex<Vec<u64>>,
    /// The recording has ended, so there is nothing left to slow down.
    pub is_finishing: AtomicBool,
}

pub struct Judge {
    explainer: Option<Explainer>,
    context: Context,
    verdicts: Arc<Verdicts>,
    /// As that of the verdicts, but only as far as this thread has come.
    shown_until_ns: u64,
    /// When the CPU time that explanations took will have been earned.
    in_debt_until_ns: u64,
}

impl Judge {
    pub fn new(explainer: Option<Explainer>, context: Context, verdicts: Arc<Verdicts>) -> Self {
        Self { explainer, context, verdicts, shown_until_ns: 0, in_debt_until_ns: 0 }
    }

    pub fn run(mut self, cases: Receiver<Case>) {
        for case in cases {
            match case {
                Case::Miss { path, during_ns } => {
                    self.shown_until_ns = self.shown_until_ns.max(during_ns.end);
                    let sentence = self.may_explain().then(|| self.explain(&[path], &[during_ns]));
                    self.tell(sentence.flatten());
                }
                Case::Suspected { draft, taken_ns, suspicions } => {
                    self.decide(draft, taken_ns, &suspicions)
                }
            }
            self.verdicts.waiting.fetch_sub(1, Ordering::Relaxed);
        }
    }

    fn decide(&mut self, draft: Draft, taken_ns: u64, suspicions: &[Suspicion]) {
        let unshown = suspicions
            .iter()
            .map(|it| it.during_ns.start.max(self.shown_until_ns)..it.during_ns.end);
        let times_ns: Vec<_> = unshown.filter(|range| !range.is_empty()).collect();
        if times_ns.is_empty() {
            return;
        }
        while !self.may_explain() && !self.verdicts.is_finishing.load(Ordering::Relaxed) {
            std::thread::sleep(DEBT_CHECK);
        }
        let files: Vec<PathBuf> =
            draft.iter().map(|it| format!("/proc/self/fd/{}", it.as_raw_fd()).into()).collect();
        let sentence = self.explain(&files, &times_ns);
        if sentence.is_none() && self.explainer.is_some() {
            return;
        }
        self.shown_until_ns = taken_ns;
        self.verdicts.shown_until_ns.fetch_max(taken_ns, Ordering::Relaxed);
        lock(&self.verdicts.confirmed_kinds).extend(suspicions.iter().map(|it| it.kind));
        if let Err(error) = answer_of(|reply| self.context.inlet.keep(draft, reply)) {
            self.context.notifier.say(format!("{error}; the recording goes on"));
        }
        self.tell(sentence);
    }

    fn may_explain(&self) -> bool {
        self.in_debt_until_ns < now_ns() + CPU_BURST_NS * CPU_SHARE_DIVISOR
    }

    fn explain(&mut self, files: &[PathBuf], times_ns: &[Range<u64>]) -> Option<String> {
        let cpu_ns = || of_own_thread_ns(rustix::thread::gettid().as_raw_pid()).unwrap_or(0);
        let before_ns = cpu_ns();
        let sentence = self.explainer.as_ref()?.explain(files, times_ns);
        ringscope_perf::heap::release_free_pages();
        let spent_ns = cpu_ns().saturating_sub(before_ns);
        self.in_debt_until_ns = self.in_debt_until_ns.max(now_ns()) + spent_ns * CPU_SHARE_DIVISOR;
        sentence
    }

    /// Later snapshots need not repeat it, so it is no note of the recording.
    fn tell(&self, sentence: Option<String>) {
        sentence.into_iter().for_each(|it| (self.context.notifier.host)(Notice::Explained(it)));
    }
}
