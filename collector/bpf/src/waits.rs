//! The records of `programs/waits.h`, and the ring that brings them.

use std::mem::offset_of;
use std::os::fd::{AsFd, BorrowedFd};

use aya::Ebpf;
use aya::maps::{MapData, PerCpuArray, RingBuf};
use bytemuck::{Pod, Zeroable};

use crate::error::Error;
use crate::wait_hooks::WaitHooks;

/// How many system calls can have a subject.
pub const SYSCALLS: usize = 512;
const NAME_BYTES: usize = 768;
const KERNEL_STACK_BYTES: usize = 512;

/// What the programs say about waits.
#[derive(Clone)]
pub struct WaitSettings {
    /// The shortest sleep that gets records.
    pub long_wait_ns: u64,
    /// Also samples stacks as threads leave their CPUs, for whatever reason.
    pub samples_departures: bool,
    /// Whether the return of system calls is hooked. With `None`, while they are not frequent.
    pub has_results: Option<bool>,
    /// A process whose waits get no records, or 0.
    pub ignored_pid: u32,
    /// By a call's number: the `enum subject` that says where to find what it waits for.
    pub syscall_subjects: [u8; SYSCALLS],
}

impl WaitSettings {
    pub(crate) const OFF: Self = Self {
        long_wait_ns: 0,
        samples_departures: false,
        has_results: None,
        ignored_pid: 0,
        syscall_subjects: [0; SYSCALLS],
    };
}

/// `struct wait_record`, up to the file's name.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct WaitHead {
    pub kind: u16,
    pub flags: u16,
    /// Negative outside one.
    pub syscall: i32,
    pub tid: u32,
    pub pid: u32,
    /// 0 for an interrupt, and for a thread outside the recorder's namespace.
    pub waker_tid: u32,
    pub waker_pid: u32,
    /// 0 for a sleep from before the recording.
    pub start_ns: u64,
    pub end_ns: u64,
    pub site: u64,
    /// For a departure, how many it stands for; for a stop, the signal.
    pub result: i64,
    pub arguments: [u64; 4],
    /// The instruction, stack and frame pointers, and the link register. 0 in a kernel thread.
    pub registers: [u64; 4],
    pub cpu: u32,
    kernel_bytes: u32,
    pub file: FileFacts,
}

#[allow(missing_docs)]
impl WaitHead {
    /// The stacks of the waker. The sleeper's [`WOKEN`](Self::WOKEN) follows.
    pub const WAKER: u16 = 0;
    pub const WOKEN: u16 = 1;
    /// The system call or the page fault of one or more long sleeps has returned, or, without
    /// [`HAS_RESULT`](Self::HAS_RESULT), goes on.
    pub const RETURNED: u16 = 2;
    /// The thread is leaving its CPU.
    pub const DEPARTED: u16 = 3;

    pub const HAS_STACKS: u16 = 1;
    pub const WILL_RETURN: u16 = 2;
    pub const BY_INTERRUPT: u16 = 4;
    pub const COPY_IS_FULL: u16 = 8;
    pub const HAS_RESULT: u16 = 16;
    pub const FROZEN_V1: u16 = 32;
    pub const FROZEN_V2: u16 = 64;
    /// With this and the next, the waker's ids are the sender's or the holder's.
    pub const STOPPED_BY_SIGNAL: u16 = 128;
    pub const RETRIES_LOCK: u16 = 256;
    pub const UNSEEN_WAKER: u16 = 512;

    pub fn has(&self, flag: u16) -> bool {
        self.flags & flag != 0
    }
}

/// `struct file_facts`, up to its name.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct FileFacts {
    pub inode: u64,
    /// 0 if there is no file.
    pub mode: u32,
    /// The magic number of its filesystem.
    pub filesystem: u32,
    pub family: u16,
    pub protocol: u16,
    pub local_port: u16,
    /// In network order.
    pub peer_port: u16,
    pub local_address: [u8; 16],
    pub peer_address: [u8; 16],
    /// A socket that was accepted has its listener's.
    pub backlog: u32,
    pub socket_state: u16,
    pub is_path_whole: u16,
    /// When a TCP socket last sent data, or 0.
    pub sent_ns: u64,
    /// When either of its ends last sent something again, or 0.
    pub retransmitted_ns: u64,
    pub tcp_flags: u64,
    pub polled_events: u32,
    name_bytes: u32,
}

#[allow(missing_docs)]
impl FileFacts {
    pub const HAS_TCP_FACTS: u64 = 1;
    /// The last segment was small, and Nagle's algorithm is on.
    pub const NAGLE_APPLIED: u64 = 2;
    pub const RETRANSMITTED_HERE: u64 = 4;
    pub const RETRANSMITTED_SYN: u64 = 8;
}

const _: () = assert!(offset_of!(WaitHead, file) == 128 && size_of::<FileFacts>() == 96);

/// One record. What it does not have is empty.
pub struct WaitRecord<'a> {
    /// Its fixed fields.
    pub head: WaitHead,
    /// A path's components, last first, each with a NUL; the two addresses of a Unix socket; or
    /// the path that a call was given.
    pub name: &'a [u8],
    /// Return addresses, innermost first.
    pub kernel_stack: Vec<u64>,
    /// From the stack pointer up.
    pub user_stack: &'a [u8],
}

impl<'a> WaitRecord<'a> {
    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (head, rest) = bytes.split_at_checked(size_of::<WaitHead>())?;
        let head: WaitHead = bytemuck::pod_read_unaligned(head);
        let stacks = rest.get(NAME_BYTES..).unwrap_or_default();
        let addresses = stacks.get(..head.kernel_bytes as usize)?.as_chunks().0.iter();
        Some(Self {
            head,
            name: rest.get(..head.file.name_bytes as usize)?,
            kernel_stack: addresses.copied().map(u64::from_ne_bytes).collect(),
            user_stack: stacks.get(KERNEL_STACK_BYTES..).unwrap_or_default(),
        })
    }
}

/// The one ring of all CPUs. Its descriptor wakes a `poll` only once it is an eighth full,
/// or after many system calls.
pub struct WaitRing {
    ring: RingBuf<MapData>,
    /// `struct wait_cpu`, whose first word counts losses.
    cpus: PerCpuArray<MapData, [u64; 3]>,
    hooks: WaitHooks,
}

impl WaitRing {
    pub(crate) fn take_from(object: &mut Ebpf, hooks: WaitHooks) -> Result<Self, Error> {
        let mut take = |name| object.take_map(name).expect("it is taken once");
        let failed = |error| Error::failed("map the ring of waits", error);
        let ring = RingBuf::try_from(take("rs_waits")).map_err(failed)?;
        let cpus = PerCpuArray::try_from(take("rs_wait_cpus")).map_err(failed)?;
        Ok(Self { ring, cpus, hooks })
    }

    /// Keeps down what the programs cost system calls. Call it whenever the descriptor is ready,
    /// and now and then.
    pub fn govern(&mut self, now_ns: u64) {
        self.hooks.govern(now_ns);
    }

    /// Lends each record to `read`, in the order in which they were written, until that says no more.
    pub fn read(&mut self, mut read: impl FnMut(WaitRecord<'_>) -> bool) {
        while self.ring.next().is_some_and(|item| WaitRecord::parse(&item).is_none_or(&mut read)) {}
    }

    /// All records so far that found the ring full.
    pub fn lost(&self) -> u64 {
        self.cpus.get(&0, 0).map_or(0, |cpus| cpus.iter().map(|cpu| cpu[0]).sum())
    }
}

impl AsFd for WaitRing {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.ring.as_fd()
    }
}
