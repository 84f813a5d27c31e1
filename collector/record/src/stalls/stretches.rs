//! The long stretches of the target's threads: each as it ends, and once before if it takes seconds.

use ringscope_bpf::{StretchRecord, TargetRing, WatchedThreads};
use ringscope_perf::now_ns;
use rustc_hash::FxHashSet;

use crate::procfs::TaskStat;

/// How often unfinished stretches are looked for, and how long they must have lasted.
const UNFINISHED_NS: u64 = 1_000_000_000;
/// Set in the state of those, so that their kinds are dismissed apart from the finished ones.
const UNFINISHED_STATE: u64 = 1 << 8;

pub struct Stretches {
    ring: TargetRing,
    threads: WatchedThreads,
    looked_ns: u64,
    /// The unfinished ones that were taken, by thread and start.
    taken: FxHashSet<(u32, u64)>,
}

impl Stretches {
    pub fn new((ring, threads): (TargetRing, WatchedThreads)) -> Self {
        Self { ring, threads, looked_ns: now_ns(), taken: FxHashSet::default() }
    }

    /// An unfinished stretch is offered once it has lasted for `longest_limit_ns` too.
    pub fn read(&mut self, longest_limit_ns: u64, mut take: impl FnMut(&StretchRecord)) {
        self.ring.read(usize::MAX, |bytes| StretchRecord::parse(bytes).iter().for_each(&mut take));
        let now_ns = now_ns();
        if now_ns - self.looked_ns < UNFINISHED_NS {
            return;
        }
        self.looked_ns = now_ns;
        let (earlier, min_ns) =
            (std::mem::take(&mut self.taken), longest_limit_ns.max(UNFINISHED_NS));
        for mut stretch in self.threads.unfinished(now_ns) {
            let key = (stretch.tid, stretch.start_ns);
            if now_ns.saturating_sub(stretch.start_ns) >= min_ns
                && self.taken.insert(key)
                && !earlier.contains(&key)
                && let Some(task) =
                    TaskStat::read(stretch.pid, stretch.tid).filter(|it| !it.has_exited)
            {
                stretch.name.iter_mut().zip(task.name.bytes()).for_each(|(to, byte)| *to = byte);
                stretch.state |= UNFINISHED_STATE;
                take(&stretch);
            }
        }
    }
}
