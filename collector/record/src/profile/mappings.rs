//! Follows what the recorded processes map, from rings that wake their reader at every record.
//!
//! A mapping is in its ring before any sample that needs it, so whoever reads these rings first
//! can unwind at once, without waiting for the other CPUs' samples.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use ringscope_perf::{Ring, now_ns, sys};
use ringscope_protocol::perf::{Record, Records, SideRecord, TimeLayout};
use ringscope_stacks::{AddressSpace, Files, Processes};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::kernel::allow_descriptors;
use crate::notice::Notifier;
use crate::procfs;
use crate::threads::{Bell, lock};

/// The pause after each wake-up, which a burst of mappings then shares.
const PAUSE: Duration = Duration::from_micros(500);
/// How often the past is dropped, and how often `/proc` is asked about one process.
const TIDY_NS: u64 = 500_000_000;
/// Binaries that may be open at once on a busy machine.
const OPEN_FILES: usize = 4096;

/// The processes whose mappings are older than the recording.
pub enum Existing {
    All,
    These(Vec<u32>),
}

pub struct Mappings {
    rings: OnceLock<Vec<Arc<Ring>>>,
    state: Mutex<State>,
}

struct State {
    processes: Processes,
    unscanned: Option<Existing>,
    rescanned: HashSet<u32>,
    /// Records that are not applied yet.
    bytes: Vec<u8>,
    lost: u64,
    tidied_ns: u64,
}

impl Default for Mappings {
    fn default() -> Self {
        let state = State {
            processes: Processes::new(Files::of_running_processes()),
            unscanned: None,
            rescanned: HashSet::new(),
            bytes: Vec::new(),
            lost: 0,
            tidied_ns: 0,
        };
        Self { rings: OnceLock::new(), state: Mutex::new(state) }
    }
}

impl Mappings {
    pub fn set_rings(&self, rings: Vec<Arc<Ring>>) {
        allow_descriptors(OPEN_FILES);
        self.rings.get_or_init(|| rings);
    }

    pub fn expect(&self, existing: Existing) {
        lock(&self.state).unscanned = Some(existing);
    }

    /// Reads the rings whenever they have something, until `stop` rings.
    pub fn follow(&self, stop: &Bell, notifier: &Notifier) {
        let mut has_warned = false;
        loop {
            self.catch_up();
            if !has_warned && lock(&self.state).lost > 0 {
                has_warned = true;
                notifier.say(
                    "records of mappings were lost, so some stacks may lack names or be cut short",
                );
            }
            let mut fds = vec![PollFd::new(stop, PollFlags::IN)];
            fds.extend(self.rings().iter().map(|ring| PollFd::new(ring, PollFlags::IN)));
            std::thread::sleep(PAUSE);
            let has_rest = !lock(&self.state).bytes.is_empty();
            // Whatever ends the wait, the rings are read next.
            let _ = poll(&mut fds, has_rest.then_some(&Timespec::default()));
            if !fds[0].revents().is_empty() {
                return;
            }
        }
    }

    /// Applies all that happened until now.
    pub fn catch_up(&self) {
        let state = &mut *lock(&self.state);
        let pids = match state.unscanned.take().filter(|_| procfs::is_ours()) {
            Some(Existing::All) => procfs::processes(),
            Some(Existing::These(pids)) => pids,
            None => Vec::new(),
        };
        // Opening their files takes long enough for processes to end, and for the rings to fill.
        let listed: Vec<_> = pids.into_iter().filter_map(list).collect();
        for (pid, maps, tids) in listed {
            state.processes.add_existing(pid, &maps, &tids);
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
        // In a time namespace, the kernel's clock is not ours.
        let is_same_clock = records.last().is_none_or(|&(time_ns, _)| time_ns <= now_ns());
        for (time_ns, record) in records {
            match SideRecord::parse(record) {
                _ if time_ns > until_ns && is_same_clock => state.bytes.extend(record.bytes()),
                Some(SideRecord::Lost { count }) => state.lost += count,
                Some(side) => state.processes.apply(time_ns, &side),
                None => {}
            }
        }
    }

    /// `address` is where the process ran. If nothing is known to be there, `/proc` is asked: the
    /// mapping may be lost, or made by a thread that is not recorded.
    pub fn space(&self, pid: u32, time_ns: u64, address: Option<u64>) -> Arc<AddressSpace> {
        let state = &mut *lock(&self.state);
        let space = state.processes.space(pid, time_ns);
        if address.is_some_and(|address| !space.covers(address))
            && state.rescanned.insert(pid)
            && procfs::is_ours()
            && let Some((_, maps, tids)) = list(pid)
        {
            state.processes.add_existing(pid, &maps, &tids);
        }
        state.processes.space(pid, time_ns).clone()
    }

    /// Every sample that is older has been unwound.
    pub fn forget_before(&self, time_ns: u64) {
        let state = &mut *lock(&self.state);
        if time_ns >= state.tidied_ns + TIDY_NS {
            state.tidied_ns = time_ns;
            state.processes.forget_before(time_ns);
            state.rescanned.clear();
        }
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

/// A process with its mappings and its threads, as they are now.
fn list(pid: u32) -> Option<(u32, Vec<u8>, Vec<u32>)> {
    Some((pid, std::fs::read(format!("/proc/{pid}/maps")).ok()?, procfs::threads_of(pid)))
}
