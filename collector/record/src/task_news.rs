//! Word of the target's processes as they fork, exec and exit, for recordings without BPF.

use std::sync::mpsc::{self, Receiver, SyncSender};

use ringscope_protocol::perf::SideRecord;

use crate::error::Error;
use crate::threads::Bell;

const QUEUE_LEN: usize = 4096;

#[derive(Clone, Copy)]
pub enum TaskNews {
    Forked {
        parent: u32,
    },
    Executed,
    /// The first thread has ended.
    Exiting,
}

/// Each piece of news comes with its time and its process.
pub struct TaskListener(SyncSender<(u64, u32, TaskNews)>, Bell);

pub struct TaskInbox(pub Receiver<(u64, u32, TaskNews)>, pub Bell);

pub fn channel() -> Result<(TaskListener, TaskInbox), Error> {
    let ((sender, receiver), bell) = (mpsc::sync_channel(QUEUE_LEN), Bell::new()?);
    Ok((TaskListener(sender, bell.clone()), TaskInbox(receiver, bell)))
}

impl TaskListener {
    /// It never waits: a process that nobody hears of merely lacks its command line.
    pub fn tell(&self, time_ns: u64, record: &SideRecord<'_>) {
        let (pid, news) = match *record {
            SideRecord::Fork(it) if it.pid != it.parent_pid => {
                (it.pid, TaskNews::Forked { parent: it.parent_pid })
            }
            SideRecord::Comm { pid, exec: true, .. } => (pid, TaskNews::Executed),
            SideRecord::Exit(it) if it.pid == it.tid => (it.pid, TaskNews::Exiting),
            _ => return,
        };
        if self.0.try_send((time_ns, pid, news)).is_ok() {
            self.1.ring();
        }
    }
}
