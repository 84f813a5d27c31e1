//! The programs that watch only the target: its processes, system calls and long stretches.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use aya::maps::{MapData, RingBuf};
use aya::programs::BtfTracePoint;
use aya::{Btf, Ebpf, EbpfLoader};

use crate::error::Error;
use crate::layout::Word;
use crate::mapping::Mapping;
use crate::watched::WatchedThreads;

/// How many system calls can be told apart by the programs.
pub const CALL_NUMBERS: usize = 512;
/// How many keys of files the programs remember.
pub const FILE_KEYS: usize = 1 << 14;
const MEMBER_WORDS: usize = 1 << 16;
const CALLS_ARE_ON: usize = MEMBER_WORDS + 3;
const WATCHED_THREADS: u32 = 1 << 16;
const PROCESS_RING_BYTES: u32 = 2 << 20;
const STRETCH_RING_BYTES: u32 = 1 << 20;

/// Where a system call names its resource: `enum call_resource` of `programs/syscalls.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum CallResource {
    /// The call is not recorded.
    Skipped,
    /// It names none.
    Plain,
    /// Its first argument is a descriptor.
    Descriptor,
    /// The same, for a descriptor that the call itself connects or binds.
    DescriptorAfter,
    /// Its first argument is a path.
    PathFirst,
    /// Its second argument is a path, or else its first a descriptor.
    PathSecond,
    /// Its first argument is a path, which is gone when the call returns.
    Program,
}

/// What to record of the target.
pub struct TargetSettings {
    /// All tasks but this process are the target.
    pub follows_all: bool,
    /// With `None`, system calls pass no program.
    pub syscalls: Option<SyscallSettings>,
    /// From this length on, a sleep or a stretch of work gets a record.
    pub long_stretch_ns: Option<u64>,
}

/// Which system calls to record.
pub struct SyscallSettings {
    /// A [`CallResource`] for each number.
    pub resources: [u8; CALL_NUMBERS],
    /// Whether to record higher numbers, and the calls of 32-bit programs.
    pub takes_others: bool,
    /// A power of two.
    pub ring_bytes: u32,
}

/// What the loader borrows.
#[derive(Default)]
pub(crate) struct TargetGlobals {
    follows_all: u8,
    recorder_pid: u32,
    other_calls: u8,
    long_stretch_ns: u64,
}

impl TargetSettings {
    pub(crate) fn configure<'a>(
        &'a self,
        loader: &mut EbpfLoader<'a>,
        globals: &'a mut TargetGlobals,
    ) {
        *globals = TargetGlobals {
            follows_all: self.follows_all.into(),
            recorder_pid: std::process::id(),
            other_calls: self.syscalls.as_ref().is_some_and(|it| it.takes_others).into(),
            long_stretch_ns: self.long_stretch_ns.unwrap_or(0),
        };
        loader
            .map_max_entries("rs_processes", PROCESS_RING_BYTES)
            .override_global("follows_all", &globals.follows_all, true)
            .override_global("recorder_pid", &globals.recorder_pid, true)
            .override_global("other_calls", &globals.other_calls, true)
            .override_global("long_stretch_ns", &globals.long_stretch_ns, true);
        if let Some(syscalls) = &self.syscalls {
            loader
                .map_max_entries("rs_syscalls", syscalls.ring_bytes)
                .map_max_entries("rs_file_keys", FILE_KEYS as u32)
                .override_global("call_resources", &syscalls.resources, true);
        }
        if self.long_stretch_ns.is_some() {
            loader
                .map_max_entries("rs_stretches", STRETCH_RING_BYTES)
                .map_max_entries("rs_watched", WATCHED_THREADS);
        }
    }

    /// Attaches the programs that these settings need. They stay attached while `object` lives.
    pub(crate) fn attach(&self, object: &mut Ebpf, types: &Btf) -> Result<TargetRings, Error> {
        let words = Arc::new(Mapping::new(object, "rs_target")?);
        let watched =
            self.long_stretch_ns.map(|_| Mapping::new(object, "rs_watched")).transpose()?;
        let mut start = |ring: &str, index: usize, programs: &[(&str, &str)]| {
            let mut program_fds = Vec::new();
            for &(name, tracepoint) in programs {
                let program = object.program_mut(name).and_then(|it| it.try_into().ok());
                let program: &mut BtfTracePoint = program.expect("the object has it");
                let attached = program.load(tracepoint, types).and_then(|()| program.attach());
                attached.map_err(|e| Error::failed(&format!("attach to {tracepoint}"), e))?;
                program_fds.extend(program.fd().ok().and_then(|fd| fd.try_clone().ok()));
            }
            let ring = RingBuf::try_from(object.take_map(ring).expect("it is taken once"));
            let ring = ring.map_err(|error| Error::failed("map a ring", error))?;
            Ok(TargetRing { ring, words: words.clone(), index, program_fds })
        };
        let processes = [
            ("rs_task_born", "sched_wakeup_new"),
            ("rs_process_exec", "sched_process_exec"),
            ("rs_process_exit", "sched_process_exit"),
        ];
        let syscalls = [("rs_call_return", "sys_exit"), ("rs_call_enter", "sys_enter")];
        let stretches = [("rs_stretch_wake", "sched_wakeup"), ("rs_stretch_sleep", "sched_switch")];
        Ok(TargetRings {
            processes: start("rs_processes", 0, &processes)?,
            syscalls: self
                .syscalls
                .as_ref()
                .map(|_| start("rs_syscalls", 1, &syscalls))
                .transpose()?,
            stretches: watched
                .map(|it| Ok((start("rs_stretches", 2, &stretches)?, WatchedThreads(it))))
                .transpose()?,
            members: TargetMembers(words),
        })
    }
}

/// The ends of the programs that [`TargetSettings`] asked for.
pub struct TargetRings {
    /// Whom they watch.
    pub members: TargetMembers,
    /// Has [`ProcessRecord`](crate::ProcessRecord)s.
    pub processes: TargetRing,
    /// Has [`CallRecord`](crate::CallRecord)s.
    pub syscalls: Option<TargetRing>,
    /// Has [`StretchRecord`](crate::StretchRecord)s.
    pub stretches: Option<(TargetRing, WatchedThreads)>,
}

/// The threads of the target. Whatever one of them starts is added by the programs.
#[derive(Clone)]
pub struct TargetMembers(Arc<Mapping<Word>>);

impl TargetMembers {
    /// Switches the recording of their system calls, which begins off.
    pub fn record_calls(&self, is_on: bool) {
        self.0[CALLS_ARE_ON].0.store(is_on.into(), Relaxed);
    }

    /// Adds the thread, or takes it out.
    pub fn set(&self, tid: u32, is_member: bool) {
        let (Word(word), bit) = (&self.0[tid as usize / 64 % MEMBER_WORDS], 1 << (tid % 64));
        match is_member {
            true => word.fetch_or(bit, Relaxed),
            false => word.fetch_and(!bit, Relaxed),
        };
    }
}

/// One ring for all CPUs, so its records are in order. Its descriptor has an edge for every 512 KiB.
pub struct TargetRing {
    ring: RingBuf<MapData>,
    words: Arc<Mapping<Word>>,
    index: usize,
    program_fds: Vec<aya::programs::ProgramFd>,
}

impl TargetRing {
    /// Lends up to `limit` records to `read`. Returns whether more may wait.
    pub fn read(&mut self, limit: usize, mut read: impl FnMut(&[u8])) -> bool {
        (0..limit).all(|_| self.ring.next().map(|record| read(&record)).is_some())
    }

    /// The records so far that found it full. For system calls, the upper half counts the returns.
    pub fn lost(&self) -> u64 {
        self.words[MEMBER_WORDS + self.index].0.load(Relaxed)
    }

    /// How often the kernel skipped a program, for any task, since it was preempted on that CPU.
    pub fn skipped_runs(&self) -> u64 {
        let misses = |fd: &aya::programs::ProgramFd| {
            let path = format!("/proc/self/fdinfo/{}", fd.as_fd().as_raw_fd());
            let info = std::fs::read_to_string(path).ok()?;
            info.lines()
                .find_map(|it| it.strip_prefix("recursion_misses:")?.trim().parse::<u64>().ok())
        };
        self.program_fds.iter().filter_map(misses).sum()
    }
}

impl AsFd for TargetRing {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.ring.as_fd()
    }
}
