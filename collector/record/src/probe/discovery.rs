//! Finding the memory of a program that is already running, and the ids of its threads.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use ringscope_probe::collector::MEMFD_NAME;

use crate::procfs;

/// The memory of each copy of the library in a process.
pub fn memories_of(pid: u32) -> Vec<File> {
    let fds = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    fds.map(|fd| fd.path()).filter(|path| is_memory(path)).filter_map(open_memory).collect()
}

/// Opens a link under `/proc` for writing, if it leads to a probe's memory.
pub fn open_memory(link: impl AsRef<Path>) -> Option<File> {
    // The program could put another file behind its link between the check and the opening.
    let held = File::options().read(true).custom_flags(libc::O_PATH).open(link).ok()?;
    let own_link = format!("/proc/self/fd/{}", held.as_raw_fd());
    is_memory(own_link.as_ref())
        .then(|| File::options().read(true).write(true).open(own_link).ok())?
}

fn is_memory(link: &Path) -> bool {
    let expected = [b"/memfd:", MEMFD_NAME.to_bytes(), b" (deleted)"].concat();
    fs::read_link(link).is_ok_and(|target| target.as_os_str().as_encoded_bytes() == expected)
}

/// Our id for the thread that a process in another pid namespace knows as `inner_tid`.
pub fn outer_tid(pid: u32, inner_tid: u32) -> Option<u32> {
    // New threads come last.
    procfs::threads_of(pid)
        .into_iter()
        .rev()
        .find(|&tid| procfs::innermost_id(tid) == Some(inner_tid))
}
