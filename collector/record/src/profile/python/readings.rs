//! Without BPF: the stacks of a process's running threads, read every few milliseconds.

use std::collections::VecDeque;

use ringscope_perf::now_ns;
use ringscope_stacks::{PythonFrame, PythonReader, PythonStack, PythonThreads};

use crate::procfs;

/// Readings further apart than this say nothing of the time between them.
const MAX_GAP_NS: u64 = 50_000_000;

/// Oldest first. A thread that slept has no stack.
#[derive(Default)]
pub struct Readings(VecDeque<(u64, PythonThreads<Option<PythonStack>>)>);

impl Readings {
    pub fn read(&mut self, pid: u32, reader: &mut PythonReader) {
        let threads = reader.threads();
        let sleeper = |tid| threads.owner(sleeping_stack_pointer(pid, tid)?, tid == pid);
        let asleep: Vec<u64> = procfs::threads_of(pid).into_iter().filter_map(sleeper).collect();
        let read =
            |(id, state)| (id, (!asleep.contains(&id)).then(|| reader.stack(state)).flatten());
        self.0.push_back((now_ns(), PythonThreads(threads.0.into_iter().map(read).collect())));
    }

    pub fn latest_ns(&self) -> u64 {
        self.0.back().map_or(0, |it| it.0)
    }

    /// The calls that the thread was running in both before and after `time_ns`.
    pub fn around(&self, time_ns: u64, sp: u64, is_main: bool) -> PythonStack {
        let shared = || {
            let index = self.0.partition_point(|it| it.0 < time_ns);
            let mut both = [self.0.get(index.checked_sub(1)?)?, self.0.get(index)?];
            both.sort_by_key(|it| it.0.abs_diff(time_ns));
            let [nearer, other] =
                both.map(|(_, all)| all.of(all.owner(sp, is_main)?).find_map(Option::as_ref));
            (both[0].0.abs_diff(both[1].0) <= MAX_GAP_NS).then_some(nearer?.shared_with(other?))
        };
        shared().unwrap_or_else(|| PythonStack(vec![PythonFrame::unseen()]))
    }

    pub fn forget_before(&mut self, time_ns: u64) {
        self.0.retain(|it| it.0 >= time_ns);
    }
}

/// The file ends with the stack and instruction pointers, or else says `running`.
fn sleeping_stack_pointer(pid: u32, tid: u32) -> Option<u64> {
    let text = std::fs::read_to_string(format!("/proc/{pid}/task/{tid}/syscall")).ok()?;
    u64::from_str_radix(text.split_ascii_whitespace().nth_back(1)?.strip_prefix("0x")?, 16).ok()
}
