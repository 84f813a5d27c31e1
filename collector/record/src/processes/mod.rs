//! The command lines, titles and exit statuses of the target's processes.
//!
//! BPF programs copy them as they happen. Without those, `/proc` is read as soon as perf's records
//! tell of a change, which is too late for the briefest processes.

mod from_proc;
mod table;

use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use ringscope_bpf::{ProcessRecord, TargetRing};
use ringscope_perf::now_ns;

use crate::error::Error;
use crate::procfs;
use crate::source::{Context, Source};
use crate::target::{Target, Who};
use crate::task_news::{self, TaskListener};
use crate::worker::{Collect, Worker};
use from_proc::ProcFeed;
use table::{ProcessTable, read_command_line};

/// No event tells of a new title. This many processes are looked at in each interval, in turn.
const TITLE_INTERVAL: Duration = Duration::from_millis(350);
const TITLES_PER_INTERVAL: usize = 32;
/// The same before a snapshot, a new part or the end.
const TITLES_AT_END: usize = 1024;

/// Without `ring`, a recording of the default set gets a `listener`.
pub fn prepare(
    ring: Option<TargetRing>,
    is_default_set: bool,
    listener: &mut Option<TaskListener>,
) -> Result<Option<Box<dyn Source>>, Error> {
    let feed = match ring {
        Some(ring) => Feed::Bpf { ring, lost: 0 },
        None if is_default_set && procfs::is_ours() => {
            let (sender, inbox) = task_news::channel()?;
            *listener = Some(sender);
            Feed::Proc(ProcFeed::new(inbox))
        }
        None => return Ok(None),
    };
    Ok(Some(Box::new(Processes { feed: Some(feed), existing: Vec::new(), worker: None })))
}

struct Processes {
    feed: Option<Feed>,
    existing: Vec<u32>,
    worker: Option<Worker<Collector>>,
}

impl Source for Processes {
    fn attach(&mut self, target: &Target) -> Result<(), Error> {
        self.existing = match target.who {
            _ if !procfs::is_ours() => Vec::new(),
            Who::AllTasks => procfs::processes(),
            _ => target.processes().into_iter().collect(),
        };
        self.existing.retain(|&pid| Some(pid) != target.command_pid);
        Ok(())
    }

    fn start(&mut self, context: &Context) -> Result<(), Error> {
        let collector = Collector {
            feed: self.feed.take().expect("a source is started once"),
            table: ProcessTable::new(context.open_stream()),
            existing: std::mem::take(&mut self.existing),
            start_ns: context.start_ns,
            titles_read_at: Instant::now(),
        };
        self.worker = Some(Worker::start("processes", collector, context.flush_interval)?);
        Ok(())
    }

    fn flush(&mut self) {
        self.worker.iter().for_each(Worker::flush);
    }

    fn finish(&mut self) {
        self.worker.take().into_iter().for_each(Worker::finish);
    }
}

enum Feed {
    Bpf { ring: TargetRing, lost: u64 },
    Proc(ProcFeed),
}

struct Collector {
    feed: Feed,
    table: ProcessTable,
    /// Processes from before the recording whose command lines are still to be read.
    existing: Vec<u32>,
    start_ns: u64,
    titles_read_at: Instant,
}

impl Collector {
    fn read_titles(&mut self, count: usize) {
        let pids = if procfs::is_ours() { self.table.next_in_turn(count) } else { Vec::new() };
        let before_ns = now_ns();
        let lines: Vec<_> = pids.into_iter().map(|pid| (pid, read_command_line(pid))).collect();
        // What looks like a title may be an `exec` that is still on its way.
        self.collect();
        for (pid, line) in lines {
            match line {
                Some(line) => self.table.titled(before_ns, pid, &line),
                None => self.table.found_missing(pid),
            }
        }
        self.titles_read_at = Instant::now();
    }
}

impl Collect for Collector {
    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        match &self.feed {
            Feed::Bpf { ring, .. } => vec![ring.as_fd()],
            Feed::Proc(feed) => vec![feed.as_fd()],
        }
    }

    fn collect(&mut self) -> Option<Duration> {
        let table = &mut self.table;
        for pid in self.existing.drain(..) {
            read_command_line(pid).inspect(|line| table.found(self.start_ns, pid, line));
        }
        let (ring, lost) = match &mut self.feed {
            Feed::Bpf { ring, lost } => (ring, lost),
            Feed::Proc(feed) => return feed.collect(table),
        };
        ring.read(usize::MAX, |bytes| {
            let Some((ProcessRecord { time_ns, change, pid, value, .. }, line)) =
                ProcessRecord::parse(bytes)
            else {
                return;
            };
            match change {
                ProcessRecord::FORKED => table.forked(time_ns, pid, value as u32),
                ProcessRecord::EXECUTED => table.executed(time_ns, pid, line),
                _ => {
                    // A title that runs on into the environment is cut short here.
                    if line.ends_with(&[0]) {
                        table.titled(time_ns - 1, pid, line);
                    }
                    table.exited(time_ns, pid, value);
                }
            }
        });
        let total = ring.lost();
        table.count_lost(total - std::mem::replace(lost, total));
        None
    }

    fn emit(&mut self) {
        if self.titles_read_at.elapsed() >= TITLE_INTERVAL {
            self.read_titles(TITLES_PER_INTERVAL);
        }
        self.table.emit();
    }

    fn deliver_all(&mut self) {
        self.collect();
        self.read_titles(TITLES_AT_END);
        if let Feed::Proc(feed) = &mut self.feed {
            feed.look_for_exits(&mut self.table);
        }
        self.table.emit();
    }
}
