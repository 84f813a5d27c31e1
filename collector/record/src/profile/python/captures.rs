//! Python stacks that wait for the native stacks of their moments.

use std::collections::VecDeque;

use ringscope_stacks::PythonStack;
use rustc_hash::FxHashMap;

/// BPF and the sample each read the clock, in one interrupt.
const SAMPLE_SLACK_NS: u64 = 250_000;

/// By tid, oldest first.
#[derive(Default)]
pub struct Captures {
    of_samples: FxHashMap<u32, VecDeque<(u64, PythonStack)>>,
    /// With the thread's stack pointer.
    of_waits: FxHashMap<u32, VecDeque<(u64, u64, PythonStack)>>,
}

impl Captures {
    /// A sample has no `sp`.
    pub fn add(&mut self, tid: u32, time_ns: u64, sp: Option<u64>, stack: PythonStack) {
        match sp {
            Some(sp) => self.of_waits.entry(tid).or_default().push_back((time_ns, sp, stack)),
            None => self.of_samples.entry(tid).or_default().push_back((time_ns, stack)),
        }
    }

    pub fn take_for_sample(&mut self, tid: u32, time_ns: u64) -> Option<PythonStack> {
        let all = self.of_samples.get_mut(&tid)?;
        let after = all.partition_point(|it| it.0 < time_ns);
        let distance_ns = |&index: &usize| all[index].0.abs_diff(time_ns);
        let near = after.saturating_sub(1)..all.len().min(after + 1);
        let nearest =
            near.min_by_key(distance_ns).filter(|it| distance_ns(it) <= SAMPLE_SLACK_NS)?;
        all.remove(nearest).map(|(_, stack)| stack)
    }

    /// The first from `time_ns` on. Several sleeps of one system call share it.
    pub fn for_wait(&self, tid: u32, time_ns: u64, sp: u64) -> Option<PythonStack> {
        let all = self.of_waits.get(&tid)?;
        let mut later = all.range(all.partition_point(|it| it.0 < time_ns)..);
        later.find(|it| it.1 == sp).map(|it| it.2.clone())
    }

    /// A living thread keeps its last, since that sleep may still go on.
    pub fn forget_before(&mut self, time_ns: u64, is_alive: impl Fn(u32) -> bool) {
        self.of_samples.retain(|_, all| {
            all.retain(|it| it.0 >= time_ns);
            !all.is_empty()
        });
        self.of_waits.retain(|&tid, all| {
            let old = all.partition_point(|it| it.0 < time_ns);
            let kept = usize::from(old == all.len() && is_alive(tid));
            all.drain(..old - kept);
            !all.is_empty()
        });
    }
}
