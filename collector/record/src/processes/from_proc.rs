//! Reads command lines and exit statuses from outside, while their processes are still there.

use std::collections::BTreeMap;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use procfs::FromRead;
use procfs::process::Stat;
use ringscope_perf::{now_ns, pidfd};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use super::table::{ProcessTable, read_command_line};
use crate::task_news::{TaskInbox, TaskNews};

/// An `exec` is reported before the new arguments are in place, and an exit before its status is.
const RETRY: Duration = Duration::from_micros(500);
const HURRY_NS: u64 = 20_000_000;
/// Each is a descriptor.
const MAX_PIDFDS: usize = 256;

pub struct ProcFeed {
    inbox: TaskInbox,
    /// They keep a process's exit status after its parent has taken it.
    pidfds: BTreeMap<u32, OwnedFd>,
    /// By pid, the time of an `exec` whose arguments, or of an exit whose status, is not known yet.
    executing: BTreeMap<u32, u64>,
    exiting: BTreeMap<u32, u64>,
}

impl ProcFeed {
    pub fn new(inbox: TaskInbox) -> Self {
        let (pidfds, executing, exiting) = Default::default();
        Self { inbox, pidfds, executing, exiting }
    }

    /// Returns the pause before it wants to look again.
    pub fn collect(&mut self, table: &mut ProcessTable) -> Option<Duration> {
        self.inbox.1.silence();
        for (time_ns, pid, news) in self.inbox.0.try_iter() {
            match news {
                TaskNews::Forked { parent } => {
                    table.forked(time_ns, pid, parent);
                    let open = |pid| pidfd_open(pid, PidfdFlags::empty()).ok();
                    let pidfd = Pid::from_raw(pid as i32)
                        .filter(|_| self.pidfds.len() < MAX_PIDFDS)
                        .and_then(open);
                    self.pidfds.extend(pidfd.map(|pidfd| (pid, pidfd)));
                }
                TaskNews::Executed => {
                    // Until its own are read, it has no arguments rather than those of its parent.
                    table.executed(time_ns, pid, &[]);
                    self.exiting.remove(&pid);
                    self.executing.insert(pid, time_ns + 1);
                }
                TaskNews::Exiting => _ = self.exiting.insert(pid, time_ns),
            }
        }
        self.executing.retain(|&pid, &mut time_ns| match read_command_line(pid) {
            Some(line) if line.is_empty() => !self.exiting.contains_key(&pid),
            line => {
                line.inspect(|line| table.executed(time_ns, pid, line));
                false
            }
        });
        self.look_for_exits(table);
        let newest_ns = self.executing.values().chain(self.exiting.values()).max()?;
        (now_ns() < newest_ns + HURRY_NS).then_some(RETRY)
    }

    pub fn look_for_exits(&mut self, table: &mut ProcessTable) {
        self.exiting.retain(|&pid, &mut time_ns| {
            let stat = Stat::from_file(format!("/proc/{pid}/stat")).ok();
            let status = match stat {
                Some(stat) if stat.state == 'Z' && stat.num_threads == 1 => {
                    // It reads as 0 for a process that this user may not trace, as does `wchan`.
                    stat.exit_code.filter(|&code| code != 0 || stat.wchan != 0)
                }
                Some(_) => return true,
                None => self.pidfds.get(&pid).and_then(pidfd::exit_status),
            };
            status.inspect(|&status| table.exited(time_ns, pid, status));
            self.pidfds.remove(&pid);
            false
        });
    }
}

impl AsFd for ProcFeed {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.inbox.1.as_fd()
    }
}
