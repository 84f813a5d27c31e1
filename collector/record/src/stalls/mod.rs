//! Snapshots of stalls and of missed deadlines.
//!
//! A region that misses its deadline is certain. Of threads, BPF programs report only long sleeps and
//! long stretches of work; the host's [`Explainer`](crate::Explainer) tells which of those are stalls.

mod judge;
mod stretches;
mod suspicions;
mod watch;

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

use ringscope_bpf::{TargetRing, WatchedThreads};

use crate::error::Error;
use crate::options::Options;
use crate::procfs::TaskStat;
use crate::source::{Context, Setup, Source};
use crate::target::Target;
use crate::threads;
use judge::{Judge, Verdicts};
use stretches::Stretches;
use suspicions::Suspicions;
use watch::Watch;

/// It has to be the last source, so that all others have finished when it does.
pub fn prepare(
    setup: &Setup<'_>,
    feeds: Option<(TargetRing, WatchedThreads)>,
) -> Option<Box<dyn Source>> {
    let options = setup.options.watches_latency().then(|| setup.options.clone())?;
    let may_name_thread = false;
    Some(Box::new(Stalls {
        options,
        watches_threads: feeds.is_some(),
        stretches: feeds.map(Stretches::new),
        may_name_thread,
        running: None,
    }))
}

struct Stalls {
    options: Options,
    stretches: Option<Stretches>,
    watches_threads: bool,
    /// A thread had the name of a deadline at the start.
    may_name_thread: bool,
    running: Option<(Sender<()>, [JoinHandle<()>; 2], Context)>,
}

impl Source for Stalls {
    fn attach(&mut self, target: &Target) -> Result<(), Error> {
        let suspicions = Suspicions::new(&self.options);
        let is_named = |(pid, tid)| {
            TaskStat::read(pid, tid).and_then(|it| suspicions.deadline_of(tid, &it.name)).is_some()
        };
        self.may_name_thread = self.watches_threads && target.threads().into_iter().any(is_named);
        Ok(())
    }

    fn start(&mut self, context: &Context) -> Result<(), Error> {
        let ((finish, finished), (cases, received)) = (mpsc::channel(), mpsc::channel());
        let verdicts = Arc::<Verdicts>::default();
        let judge = Judge::new(self.options.explainer.clone(), context.clone(), verdicts.clone());
        let watch = Watch::new(&self.options, self.stretches.take(), context, cases, verdicts);
        let threads = [
            threads::spawn("stalls", move || watch.run(&finished))?,
            threads::spawn("explainer", move || judge.run(received))?,
        ];
        self.running = Some((finish, threads, context.clone()));
        Ok(())
    }

    fn finish(&mut self) {
        let Some((finish, threads, context)) = self.running.take() else { return };
        drop(finish);
        threads.into_iter().for_each(threads::join);
        if !self.options.deadlines.is_empty()
            && !self.may_name_thread
            && !context.misses.is_any_named()
        {
            context.notifier.say(match self.watches_threads {
                true => "no region had the name of a --deadline, and no thread of that name came near it",
                false => "no region had the name of a --deadline, and threads are watched only with BPF",
            });
        }
    }
}
