//! Finds long waits by looking at threads again and again.
//!
//! A thread that has not run between two looks, and is asleep at the second, slept all the while.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;

use ringscope_perf::now_ns;
use ringscope_protocol::waits::WaitEnding;

use super::evidence::{Evidence, Recipient, ThreadIds};
use super::sleeper::{self, Sockets};
use crate::kernel::allow_descriptors;

#[derive(Default)]
pub struct Poller {
    threads: BTreeMap<ThreadIds, Watched>,
    sockets: Sockets,
}

struct Watched {
    /// It has the thread's time on a CPU and how often it got one. Every kernel that accounts for
    /// delays or runs virtual machines has this file, with or without `CONFIG_SCHEDSTATS`.
    schedstat: File,
    seen: Option<Counts>,
    /// The first and the last look that found these counts.
    since_ns: u64,
    until_ns: u64,
    evidence: Option<Evidence>,
}

type Counts = [u8; 64];

impl Poller {
    /// Looks at `threads`, and returns the described waits that have ended since the last look.
    pub fn look(&mut self, threads: &[ThreadIds]) -> Vec<Evidence> {
        allow_descriptors(threads.len());
        let (mut earlier, mut ended) = (std::mem::take(&mut self.threads), Vec::new());
        for &thread in threads {
            let Some(mut watched) = earlier.remove(&thread).or_else(|| Watched::open(thread))
            else {
                continue;
            };
            let before_ns = now_ns();
            let counts = watched.counts();
            if counts.is_some() && counts == watched.seen {
                watched.until_ns = before_ns;
            } else {
                ended.extend(watched.take(WaitEnding::Unseen));
                (watched.seen, watched.since_ns) = (counts, now_ns());
                watched.until_ns = watched.since_ns;
            }
            self.threads.insert(thread, watched);
        }
        ended.extend(earlier.values_mut().filter_map(|gone| gone.take(WaitEnding::Unseen)));
        ended
    }

    /// Describes the waits that the last look found, as far as it gets by `deadline_ns`.
    pub fn describe(&mut self, deadline_ns: u64, recipient: &dyn Recipient) {
        let is_new = |it: &Watched| it.until_ns > it.since_ns && it.evidence.is_none();
        let mut new: Vec<_> = self.threads.iter_mut().filter(|(_, it)| is_new(it)).collect();
        // A wait that has just begun may soon end, while idle threads will still be there.
        new.sort_by_key(|(_, watched)| std::cmp::Reverse(watched.since_ns));
        for (&thread, watched) in new.into_iter().take_while(|_| now_ns() < deadline_ns) {
            let evidence = sleeper::describe(thread, &mut self.sockets);
            evidence.iter().for_each(|wait| recipient.note_sleeper(wait));
            watched.evidence = evidence.filter(|_| watched.counts() == watched.seen);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.threads.values().all(|watched| watched.seen.is_none())
    }

    /// The described waits that still went on at the last look.
    pub fn take_unfinished(&mut self) -> Vec<Evidence> {
        self.threads.values_mut().filter_map(|it| it.take(WaitEnding::Unfinished)).collect()
    }
}

impl Watched {
    fn open(ThreadIds { pid, tid }: ThreadIds) -> Option<Self> {
        let schedstat = File::open(format!("/proc/{pid}/task/{tid}/schedstat")).ok()?;
        Some(Self { schedstat, seen: None, since_ns: 0, until_ns: 0, evidence: None })
    }

    fn counts(&self) -> Option<Counts> {
        let mut text = [0; _];
        self.schedstat.read_at(&mut text, 0).ok().map(|_| text)
    }

    fn take(&mut self, ending: WaitEnding) -> Option<Evidence> {
        let mut evidence = self.evidence.take()?;
        (evidence.asleep_ns, evidence.details.ending) = (self.since_ns..self.until_ns, ending);
        Some(evidence)
    }
}
