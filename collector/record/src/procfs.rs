//! The tasks that exist now, according to `/proc`.

use std::path::Path;

use procfs::process::{Schedstat, Stat, StatFlags, Status};
use procfs::{Current, FromRead, LoadAverage};

/// What `/proc/PID/task/TID/stat` says of one thread.
pub struct TaskStat {
    pub name: String,
    pub parent_pid: u32,
    pub has_exited: bool,
    /// In clock ticks since boot. It tells a task from a later one with the same id.
    pub start_time: u64,
    pub thread_count: u64,
    pub is_kernel_thread: bool,
    pub resident_bytes: u64,
}

impl TaskStat {
    pub fn read(pid: u32, tid: u32) -> Option<Self> {
        let stat = Stat::from_file(format!("/proc/{pid}/task/{tid}/stat")).ok()?;
        Some(Self {
            parent_pid: stat.ppid as u32,
            has_exited: matches!(stat.state, 'Z' | 'X'),
            start_time: stat.starttime,
            thread_count: stat.num_threads as u64,
            is_kernel_thread: stat.flags & StatFlags::PF_KTHREAD.bits() != 0,
            resident_bytes: stat.rss * procfs::page_size(),
            name: stat.comm,
        })
    }
}

/// Whether the ids in `/proc` are those of our pid namespace: not so after a bare `unshare --pid`.
pub fn is_ours() -> bool {
    std::fs::read_link("/proc/self")
        .is_ok_and(|pid| pid == Path::new(&std::process::id().to_string()))
}

pub fn processes() -> Vec<u32> {
    numbers_in("/proc")
}

/// The id of the newest task, if the kernel tells.
pub fn newest_id() -> Option<u32> {
    Some(LoadAverage::current().ok()?.latest_pid).filter(|&id| id != 0)
}

pub fn threads_of(pid: u32) -> Vec<u32> {
    numbers_in(&format!("/proc/{pid}/task"))
}

pub fn process_of(tid: u32) -> Option<u32> {
    Some(status(tid)?.tgid as u32)
}

/// The id by which a thread knows itself, in its own pid namespace.
pub fn innermost_id(tid: u32) -> Option<u32> {
    Some(*status(tid)?.nspid?.last()? as u32)
}

/// How long a thread has waited in run queues; `None` on a kernel without CONFIG_SCHED_INFO.
pub fn run_delay_ns(pid: u32, tid: u32) -> Option<u64> {
    Some(Schedstat::from_file(format!("/proc/{pid}/task/{tid}/schedstat")).ok()?.run_delay)
}

fn status(tid: u32) -> Option<Status> {
    let bytes = std::fs::read(format!("/proc/{tid}/status")).ok()?;
    // The kernel cuts a name within a character, and the parser takes only UTF-8.
    Status::from_read(String::from_utf8_lossy(&bytes).as_bytes()).ok()
}

/// The procfs crate's iterators would open each entry.
fn numbers_in(dir: &str) -> Vec<u32> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}
