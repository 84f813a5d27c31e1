//! The thread that takes a snapshot for a missed deadline, and one in memory for a suspected stall.
//!
//! It never waits for the judge, since the history would meanwhile lose the next stall.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use ringscope_perf::now_ns;

use super::judge::{Case, Verdicts};
use super::stretches::Stretches;
use super::suspicions::Suspicions;
use crate::control::{Draft, answer_of};
use crate::deadlines::Miss;
use crate::entry::{Cut, CutPurpose};
use crate::error::Error;
use crate::options::Options;
use crate::source::Context;
use crate::threads::lock;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// By default a snapshot waits this long, so that it shows what followed too.
const AFTERMATH: Duration = Duration::from_millis(100);
/// Triggers that keep coming share snapshots, instead of filling the disk.
const MIN_SPACING_NS: u64 = 1_000_000_000;
/// Snapshots that may wait for the judge.
const MAX_WAITING: usize = 8;

pub struct Watch {
    stretches: Option<Stretches>,
    suspicions: Suspicions,
    miss: Option<Miss>,
    context: Context,
    judge: Sender<Case>,
    verdicts: Arc<Verdicts>,
    aftermath_ns: u64,
    /// When the newest snapshot was taken.
    taken_ns: u64,
}

impl Watch {
    pub fn new(
        options: &Options,
        stretches: Option<Stretches>,
        context: &Context,
        judge: Sender<Case>,
        verdicts: Arc<Verdicts>,
    ) -> Self {
        let aftermath = options.snapshot_after.unwrap_or(AFTERMATH);
        Self {
            stretches,
            suspicions: Suspicions::new(options),
            miss: None,
            context: context.clone(),
            judge,
            verdicts,
            aftermath_ns: aftermath.as_nanos().min(i64::MAX as u128) as u64,
            taken_ns: 0,
        }
    }

    /// Runs until `finish` closes, by when all other sources have emitted all they had.
    pub fn run(mut self, finish: &Receiver<()>) {
        while finish.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            self.collect();
            let now_ns = now_ns();
            let is_due = |end_ns: u64| {
                now_ns >= (end_ns + self.aftermath_ns).max(self.taken_ns + MIN_SPACING_NS)
            };
            if self.miss.as_ref().is_some_and(|miss| is_due(miss.during_ns.end)) {
                self.snapshot_miss();
            } else if self.miss.is_none()
                && self.suspicions.earliest_end_ns().is_some_and(is_due)
                && self.has_room()
            {
                let control = self.context.control.clone();
                self.snapshot_suspicions(|| control.draft());
            }
        }
        self.collect();
        self.verdicts.is_finishing.store(true, Relaxed);
        // The snapshot at the end of the recording holds a miss that is still waiting.
        if let Some(miss) = self.miss.take() {
            self.context.notifier.say(miss.message);
        } else {
            let inlet = self.context.inlet.clone();
            self.snapshot_suspicions(|| {
                answer_of(|reply| inlet.pass_on(Cut::new(CutPurpose::Draft(reply))))
            });
        }
    }

    fn collect(&mut self) {
        let (misses, shown_until_ns) =
            (&self.context.misses, self.verdicts.shown_until_ns.load(Relaxed));
        let newer = misses.take().filter(|miss| miss.during_ns.end > shown_until_ns);
        self.miss = self.miss.take().or(newer);
        lock(&self.verdicts.confirmed_kinds)
            .drain(..)
            .for_each(|kind| self.suspicions.confirm(kind));
        if let Some(stretches) = &mut self.stretches {
            stretches.read(self.suspicions.longest_limit_ns(), |stretch| {
                if self.suspicions.add(stretch) {
                    misses.note_named();
                }
            });
        }
    }

    fn snapshot_miss(&mut self) {
        let Some(Miss { message, during_ns }) = self.miss.take() else { return };
        self.context.notifier.say(message);
        self.taken_ns = now_ns();
        self.verdicts.shown_until_ns.fetch_max(self.taken_ns, Relaxed);
        match self.context.control.rotate() {
            Ok(path) if self.has_room() => self.send(Case::Miss { path, during_ns }),
            Err(error @ Error::Io { .. }) => {
                self.context.notifier.say(format!("{error}; the recording goes on"))
            }
            _ => {}
        }
    }

    fn snapshot_suspicions(&mut self, draft: impl FnOnce() -> Result<Draft, Error>) {
        let suspicions = self.suspicions.take(self.verdicts.shown_until_ns.load(Relaxed));
        if suspicions.is_empty() {
            return;
        }
        self.taken_ns = now_ns();
        let Ok(draft) = draft() else { return self.suspicions.restore(suspicions) };
        self.suspicions.count_look(&suspicions, self.taken_ns);
        self.send(Case::Suspected { draft, taken_ns: self.taken_ns, suspicions });
    }

    fn has_room(&self) -> bool {
        self.verdicts.waiting.load(Relaxed) < MAX_WAITING
    }

    fn send(&self, case: Case) {
        self.verdicts.waiting.fetch_add(1, Relaxed);
        // It fails only if the judge has panicked, which joining it passes on.
        let _ = self.judge.send(case);
    }
}
