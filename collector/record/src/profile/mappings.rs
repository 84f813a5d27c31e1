//! Follows who belongs to the target and what they map, from rings that wake their reader at every record.
//!
//! A mapping is in its ring before any sample that needs it, so whoever reads these rings first
//! can unwind at once, without waiting for the other CPUs' samples.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use ringscope_perf::{Ring, now_ns, sys, urgency};
use ringscope_protocol::perf::{Record, Records, SideRecord, TimeLayout};
use ringscope_stacks::{AddressSpace, Files, Processes};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::members::Members;
use super::other_maps::OtherMaps;
use super::python::PythonProcesses;
use crate::cpu_budget::thread_cpu_time;
use crate::kernel::allow_descriptors;
use crate::notice::Notifier;
use crate::procfs;
use crate::task_news::TaskListener;
use crate::threads::{Bell, WORKER_PRIORITY, lock};
use crate::waits::ThreadIds;

/// The pause after each wake-up, which a burst of mappings then shares.
const PAUSE: Duration = Duration::from_micros(500);
/// How often the past is dropped, and how often `/proc` is asked about one process.
const TIDY_NS: u64 = 500_000_000;
/// Binaries that may be open at once on a busy machine.
const OPEN_FILES: usize = 4096;
/// The evidence of a wait comes up to this much later than the samples of its time.
const LATE_NS: u64 = 600_000_000;
/// The mappings of other processes are read one at a time with this pause, after the first pause.
const OTHER_PAUSE: Duration = Duration::from_millis(1);
const FIRST_OTHER_PAUSE: Duration = Duration::from_millis(30);
/// Without BPF, Python's stacks are read this often, for at most one part in this many of a CPU.
const PYTHON_PAUSE: Duration = Duration::from_millis(3);
const PYTHON_SHARE_DIVISOR: u32 = 40;

pub struct Mappings {
    /// It is locked after `state`, if both are.
    pub python: Mutex<PythonProcesses>,
    /// Has the thread that follows look at `python`.
    pub python_bell: Bell,
    /// Processes outside the target may need their stacks unwound.
    expects_others: bool,
    rings: OnceLock<Vec<Arc<Ring>>>,
    state: Mutex<State>,
}

struct State {
    processes: Processes,
    members: Members,
    others: OtherMaps,
    listener: Option<TaskListener>,
    is_scanned: bool,
    rescanned: HashSet<u32>,
    /// Records that are not applied yet.
    bytes: Vec<u8>,
    lost: u64,
    tidied_ns: u64,
}

impl Mappings {
    pub fn new(
        expects_others: bool,
        listener: Option<TaskListener>,
        python: PythonProcesses,
        python_bell: Bell,
    ) -> Self {
        let state = State {
            processes: Processes::new(Files::of_running_processes()),
            members: Members::default(),
            others: OtherMaps::default(),
            listener,
            is_scanned: false,
            rescanned: HashSet::new(),
            bytes: Vec::new(),
            lost: 0,
            tidied_ns: 0,
        };
        Self {
            python: python.into(),
            python_bell,
            expects_others,
            rings: OnceLock::new(),
            state: Mutex::new(state),
        }
    }

    pub fn set_rings(&self, rings: Vec<Arc<Ring>>) {
        allow_descriptors(OPEN_FILES);
        self.rings.get_or_init(|| rings);
    }

    pub fn expect(&self, members: Members) {
        lock(&self.state).members = members;
    }

    pub fn is_member(&self, thread: ThreadIds, time_ns: u64) -> bool {
        lock(&self.state).members.contains(thread, time_ns)
    }

    pub fn is_held_command(&self, pid: u32, time_ns: u64) -> bool {
        lock(&self.state).members.is_held_command(pid, time_ns)
    }

    pub fn living_members(&self) -> Vec<ThreadIds> {
        self.catch_up();
        lock(&self.state).members.living_threads().collect()
    }

    /// Reads the rings whenever they have something, until `stop` rings.
    pub fn follow(&self, stop: &Bell, notifier: &Notifier) {
        urgency::raise_priority(WORKER_PRIORITY);
        let mut has_warned = false;
        let scans_others =
            self.expects_others && procfs::is_ours() && !lock(&self.state).members.follows_all();
        let mut others = if scans_others { procfs::processes() } else { Vec::new() };
        let (mut other_pause, mut python_due) = (FIRST_OTHER_PAUSE, Instant::now());
        loop {
            self.catch_up();
            if !has_warned && lock(&self.state).lost > 0 {
                has_warned = true;
                notifier.say(
                    "records of mappings were lost, so some stacks may lack names or be cut short",
                );
            }
            let python_pause = self.tend_python(&mut python_due, notifier);
            let mut fds =
                Vec::from([stop, &self.python_bell].map(|it| PollFd::new(it, PollFlags::IN)));
            fds.extend(self.rings().iter().map(|ring| PollFd::new(ring, PollFlags::IN)));
            std::thread::sleep(PAUSE);
            let has_rest = !lock(&self.state).bytes.is_empty();
            // Whatever ends the wait, the rings are read next.
            let pauses = [
                has_rest.then_some(Duration::ZERO),
                others.first().map(|_| other_pause),
                python_pause,
            ];
            let timeout =
                pauses.into_iter().flatten().min().and_then(|it| Timespec::try_from(it).ok());
            let _ = poll(&mut fds, timeout.as_ref());
            if !fds[1].revents().is_empty() {
                self.python_bell.silence();
            }
            if !fds[0].revents().is_empty() {
                return;
            }
            // The newest first: the old ones are daemons, which will be there when they are needed.
            let state = &mut *lock(&self.state);
            others.pop().into_iter().for_each(|pid| state.others.complete(pid));
            other_pause = OTHER_PAUSE;
        }
    }

    /// Returns how soon Python's stacks are to be read again, if they are.
    fn tend_python(&self, due: &mut Instant, notifier: &Notifier) -> Option<Duration> {
        let (mut python, start) = (lock(&self.python), Instant::now());
        python.new_notes().into_iter().for_each(|note| notifier.say(note));
        if start >= *due {
            let before = thread_cpu_time();
            python.read_running().then_some(())?;
            let spent = thread_cpu_time() - before;
            *due = start + PYTHON_PAUSE.max(spent * PYTHON_SHARE_DIVISOR);
        }
        Some(*due - start)
    }

    /// Applies all that happened until now.
    pub fn catch_up(&self) {
        let state = &mut *lock(&self.state);
        let is_first = !std::mem::replace(&mut state.is_scanned, true);
        let pids = if is_first && procfs::is_ours() { state.members.scan() } else { Vec::new() };
        // Opening their files takes long enough for processes to end, and for the rings to fill.
        let listed: Vec<_> = pids.into_iter().filter_map(list).collect();
        for (pid, maps, tids) in listed {
            state.processes.add_existing(pid, &maps, &tids);
            lock(&self.python).follow(pid, state.processes.space(pid, u64::MAX));
            self.read_rings(&mut state.bytes);
        }

        // What happens while the rings are read may follow something that a ring gets too late.
        let until_ns = now_ns();
        self.read_rings(&mut state.bytes);
        let bytes = std::mem::take(&mut state.bytes);
        let trailer = sys::PERF_SAMPLE_IDENTIFIER | sys::PERF_SAMPLE_TID | sys::PERF_SAMPLE_TIME;
        let layout = TimeLayout::from_sample_type(trailer.into());
        let mut records: Vec<(u64, Record<'_>)> = Records::new(&bytes)
            .filter_map(|record| Some((layout.time_ns(record)?, record)))
            .collect();
        records.sort_by_key(|&(time_ns, _)| time_ns);
        let lost_before = state.lost;
        for (time_ns, record) in records {
            match SideRecord::parse(record) {
                _ if time_ns > until_ns => state.bytes.extend(record.bytes()),
                Some(SideRecord::Lost { count }) => state.lost += count,
                Some(side) => state.apply(time_ns, &side, &mut lock(&self.python)),
                None => {}
            }
        }
        if state.lost > lost_before && procfs::is_ours() {
            state.members.find_children();
        }
        lock(&self.python).catch_up();
    }

    /// `address` is where the process ran. If nothing is known to be there, `/proc` is asked: the
    /// mapping may be lost, or made by a thread that is not recorded.
    pub fn space(&self, pid: u32, time_ns: u64, address: Option<u64>) -> Arc<AddressSpace> {
        let state = &mut *lock(&self.state);
        if !state.members.follows(pid) && procfs::is_ours() {
            let space = state.others.space(pid, time_ns, &mut state.processes);
            if space.python().is_some() && lock(&self.python).has_bpf() {
                lock(&self.python).follow(pid, &space);
            }
            return space;
        }
        let space = state.processes.space(pid, time_ns);
        if address.is_some_and(|address| !space.covers(address))
            && state.rescanned.insert(pid)
            && procfs::is_ours()
            && let Some((_, maps, tids)) = list(pid)
        {
            state.processes.add_existing(pid, &maps, &tids);
            lock(&self.python).follow(pid, state.processes.space(pid, u64::MAX));
        }
        state.processes.space(pid, time_ns).clone()
    }

    /// Every sample that is older has been unwound. Returns whether it was time to tidy up.
    pub fn forget_before(&self, time_ns: u64) -> bool {
        let state = &mut *lock(&self.state);
        let is_due = time_ns >= state.tidied_ns + TIDY_NS;
        if is_due {
            state.tidied_ns = time_ns;
            state.processes.forget_before(time_ns.saturating_sub(LATE_NS));
            state.members.forget_before(time_ns);
            state.others.forget_before(time_ns);
            state.rescanned.clear();
            lock(&self.python).forget_before(time_ns);
        }
        is_due
    }

    fn read_rings(&self, bytes: &mut Vec<u8>) {
        for ring in self.rings() {
            ring.read(bytes);
        }
    }

    fn rings(&self) -> &[Arc<Ring>] {
        self.rings.get().map_or(&[], Vec::as_slice)
    }
}

impl State {
    fn apply(&mut self, time_ns: u64, record: &SideRecord<'_>, python: &mut PythonProcesses) {
        self.members.apply(time_ns, record);
        let pid = match *record {
            SideRecord::Mmap(mapping) => mapping.pid,
            SideRecord::Comm { pid, .. } => pid,
            SideRecord::Fork(change) | SideRecord::Exit(change) => change.pid,
            _ => return,
        };
        if let Some(listener) = &self.listener
            && self.members.contains(ThreadIds { pid, tid: pid }, time_ns)
        {
            listener.tell(time_ns, record);
        }
        match *record {
            SideRecord::Comm { exec: true, .. } => python.end(pid, time_ns),
            SideRecord::Exit(change) if change.tid == pid => python.end(pid, time_ns),
            _ => {}
        }
        if self.members.follows(pid) {
            self.processes.apply(time_ns, record);
            if matches!(record, SideRecord::Mmap(_) | SideRecord::Fork(_)) {
                python.follow(pid, self.processes.space(pid, time_ns));
            }
        } else {
            self.others.apply(time_ns, record);
        }
    }
}

/// A process with its mappings and its threads, as they are now.
fn list(pid: u32) -> Option<(u32, Vec<u8>, Vec<u32>)> {
    Some((pid, std::fs::read(format!("/proc/{pid}/maps")).ok()?, procfs::threads_of(pid)))
}
