//! The tasks that exist now, according to `/proc`.

use std::path::Path;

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

const PF_KTHREAD: u64 = 0x0020_0000;

impl TaskStat {
    pub fn read(pid: u32, tid: u32) -> Option<Self> {
        let bytes = std::fs::read(format!("/proc/{pid}/task/{tid}/stat")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        // The name may itself hold parentheses and spaces.
        let (name, rest) = text.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.split(' ').collect();
        Some(Self {
            name: name.to_owned(),
            parent_pid: fields.get(1)?.parse().ok()?,
            has_exited: matches!(fields[0], "Z" | "X"),
            start_time: fields.get(19)?.parse().ok()?,
            thread_count: fields.get(17)?.parse().ok()?,
            is_kernel_thread: fields.get(6)?.parse::<u64>().ok()? & PF_KTHREAD != 0,
            resident_bytes: fields.get(21)?.parse::<u64>().ok()?
                * rustix::param::page_size() as u64,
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

pub fn threads_of(pid: u32) -> Vec<u32> {
    numbers_in(&format!("/proc/{pid}/task"))
}

pub fn process_of(tid: u32) -> Option<u32> {
    let status = std::fs::read(format!("/proc/{tid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    status.lines().find_map(|line| line.strip_prefix("Tgid:")?.trim().parse().ok())
}

fn numbers_in(dir: &str) -> Vec<u32> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}
