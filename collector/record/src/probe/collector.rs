//! All the processes that are being read, and the rhythm of reading them.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use ringscope_perf::now_ns;
use ringscope_probe::collector::{Refusal, Segment};
use rustc_hash::FxHashSet;

use super::discovery;
use super::functions::{FunctionNames, Selector};
use super::outbox::Outbox;
use super::process::Process;
use super::program::{Program, Reading};
use super::rendezvous::Rendezvous;
use super::timebase::Timebase;
use crate::cpu_budget::{CpuBudget, thread_cpu_time};
use crate::options::Options;
use crate::process_tree::ProcessTree;
use crate::procfs;
use crate::source::Context;

/// How long to sleep after a round that read many records, a few, or none. A ring of regions can
/// fill in a few milliseconds, while each wake-up costs some microseconds.
const SLEEP_WHEN_BUSY: Duration = Duration::from_micros(250);
const SLEEP_WHEN_ACTIVE: Duration = Duration::from_millis(2);
const SLEEP_WHEN_IDLE: Duration = Duration::from_millis(4);
const BUSY_RECORDS: u64 = 2048;

/// How often counters and timers are read for their curves.
const DEFAULT_SAMPLE_INTERVAL: Duration = Duration::from_millis(10);
/// How often attached processes are searched again, for a new one or one that has called exec.
const SEARCH_INTERVAL: Duration = Duration::from_millis(100);
/// The same for a command, in which only a program that got no settings has to be searched for.
const COMMAND_SEARCH_INTERVAL: Duration = Duration::from_millis(500);
/// Searches take at most one part in this many of a CPU, but for a burst.
const SEARCH_SHARE_DIVISOR: u32 = 2000;
const SEARCH_BURST: Duration = Duration::from_millis(8);

/// What is ready before the output is.
pub struct Waiting {
    pub options: Options,
    pub rendezvous: Rendezvous,
    pub timebase: Timebase,
    pub selector: Selector,
    pub attached: Vec<u32>,
    pub tree: ProcessTree,
}

pub struct Collector {
    rendezvous: Rendezvous,
    processes: BTreeMap<u32, Process>,
    /// The processes that `-p` and `-t` named. They and their children were not given our settings.
    attached: Vec<u32>,
    /// Of `-p`, or of the command.
    tree: ProcessTree,
    /// The inodes of the memory that was refused for good.
    refused: FxHashSet<u64>,
    outbox: Outbox,
    sample_interval: Duration,
    flush_interval: Duration,
    sample_at: Instant,
    flush_at: Instant,
    search_at: Instant,
    search_budget: CpuBudget,
}

impl Collector {
    pub fn new(
        Waiting { options, rendezvous, timebase, selector, attached, tree }: Waiting,
        context: &Context,
    ) -> Self {
        let now = Instant::now();
        let mut collector = Self {
            rendezvous,
            processes: BTreeMap::new(),
            attached,
            tree,
            refused: FxHashSet::default(),
            outbox: Outbox::new(&options, timebase, FunctionNames::new(selector), context),
            sample_interval: options.interval.unwrap_or(DEFAULT_SAMPLE_INTERVAL),
            flush_interval: context.flush_interval,
            sample_at: now,
            flush_at: now,
            search_at: now + COMMAND_SEARCH_INTERVAL,
            search_budget: CpuBudget::new(SEARCH_SHARE_DIVISOR, SEARCH_BURST),
        };
        if !collector.attached.is_empty() {
            collector.search();
        }
        collector
    }

    /// Readable when a program arrives.
    pub fn socket(&self) -> BorrowedFd<'_> {
        self.rendezvous.as_fd()
    }

    /// Does what is due. Returns how long to sleep, unless a program arrives.
    pub fn poll(&mut self) -> Duration {
        let now = Instant::now();
        let is_due =
            |at: &mut Instant, interval| (*at <= now).then(|| *at = now + interval).is_some();
        if self.search_at <= now {
            self.search();
        }
        let samples = is_due(&mut self.sample_at, self.sample_interval);
        let records = self.read(if samples { Reading::Sample } else { Reading::Rings });
        if is_due(&mut self.flush_at, self.flush_interval) || self.processes.is_empty() {
            self.send();
        }
        match records {
            BUSY_RECORDS.. => SLEEP_WHEN_BUSY,
            1.. => SLEEP_WHEN_ACTIVE,
            0 if !self.processes.is_empty() || self.rendezvous.expects_more() => SLEEP_WHEN_IDLE,
            0 => self.search_at.saturating_duration_since(now),
        }
    }

    pub fn flush(&mut self) {
        self.read(Reading::All);
        self.send();
    }

    pub fn set_enabled(&mut self, enabled: bool) {
        self.read(Reading::All);
        let now_ns = now_ns();
        for process in self.processes.values_mut() {
            process.switch(enabled, now_ns, &mut self.outbox);
        }
        self.outbox.is_enabled = enabled;
    }

    pub fn finish(mut self) {
        self.read(Reading::Rings);
        for process in self.processes.into_values() {
            process.end(&mut self.outbox);
        }
        self.outbox.finish();
    }

    /// Returns how many records there were.
    fn read(&mut self, reading: Reading) -> u64 {
        // A process that is seen to be dead before the socket is emptied has nothing on its way.
        let dead: Vec<u32> =
            self.processes.iter().filter(|(_, it)| it.is_dead()).map(|(&pid, _)| pid).collect();
        match self.rendezvous.arrivals() {
            Ok(arrivals) => {
                arrivals.into_iter().for_each(|(pid, memory)| self.add(pid, memory, false))
            }
            Err(error) => {
                self.outbox
                    .say_once(format!("some programs' counters and calls have to wait: {error}"));
                std::thread::sleep(SLEEP_WHEN_IDLE);
            }
        }
        self.outbox.timebase.add_pair();
        for process in dead.iter().filter_map(|pid| self.processes.remove(pid)) {
            process.end(&mut self.outbox);
        }
        self.processes.values_mut().map(|process| process.read(reading, &mut self.outbox)).sum()
    }

    fn send(&mut self) {
        self.processes.values_mut().for_each(|process| process.send(&mut self.outbox));
        self.outbox.send();
    }

    fn search(&mut self) {
        let cpu_before = thread_cpu_time();
        let mut pids = self.tree.poll();
        let is_command = self.attached.is_empty();
        if !is_command {
            pids.extend(self.attached.iter().chain(self.processes.keys()));
        }
        for pid in pids {
            discovery::memories_of(pid).into_iter().for_each(|memory| self.add(pid, memory, true));
        }
        let interval = if is_command { COMMAND_SEARCH_INTERVAL } else { SEARCH_INTERVAL };
        self.search_at = Instant::now() + interval.max(self.search_budget.spend_since(cpu_before));
    }

    fn add(&mut self, pid: u32, memory: File, attaches: bool) {
        let Ok(inode) = memory.metadata().map(|metadata| metadata.ino()) else { return };
        if self.refused.contains(&inode) || self.processes.get(&pid).is_some_and(|it| it.has(inode))
        {
            return;
        }
        let settings = self.rendezvous.settings();
        let is_late = attaches && self.attached.is_empty();
        // A child holds its parent's memory until it has made its own.
        let is_inherited =
            |segment: &Segment| procfs::innermost_id(pid) != Some(segment.inner_pid());
        let reason = match Segment::open(memory, &settings) {
            Ok(segment)
                if attaches && (segment.is_invited_with(&settings) || is_inherited(&segment)) =>
            {
                return;
            }
            // The command may run a recorder of its own.
            Ok(segment) if is_late && segment.has_session() => return,
            Err(Refusal::Taken) if is_late => return,
            Err(Refusal::Taken) if self.processes.values().any(|it| it.has(inode)) => return,
            Ok(segment) => {
                if is_late {
                    self.outbox.say_once(format!(
                        "process {pid} was started without RINGSCOPE_PROBE, or cannot reach its socket; \
                         its counters and regions begin when it was found"
                    ));
                }
                let mut program = Program::new(segment, pid, self.outbox.start_ns);
                let outbox = &mut self.outbox;
                let process =
                    self.processes.entry(pid).or_insert_with(|| Process::new(pid, outbox.new_id()));
                if attaches {
                    program.attach(&settings, outbox);
                }
                return process.add(inode, program, outbox);
            }
            // The program may be just starting.
            Err(Refusal::Invalid) if attaches => return,
            Err(Refusal::Invalid) => "its shared memory is damaged".to_owned(),
            Err(Refusal::Taken) => "another ringscope is recording them".to_owned(),
            Err(Refusal::Version(version)) => {
                format!("its library has layout {version}; use a newer ringscope")
            }
        };
        if attaches {
            self.refused.insert(inode);
        }
        self.outbox.say_once(format!(
            "the counters, regions and calls of process {pid} are not recorded: {reason}"
        ));
    }
}
