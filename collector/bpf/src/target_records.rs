//! The records of `programs/processes.h`, `syscalls.h` and `stretches.h`.
#![allow(missing_docs)]

use bytemuck::{Pod, Zeroable};

use crate::waits::FileFacts;

/// A longer command line is cut here.
pub const MAX_ARGUMENT_BYTES: usize = 16 << 10;

fn split<T: Pod>(bytes: &[u8]) -> Option<(T, &[u8])> {
    let (head, rest) = bytes.split_at_checked(size_of::<T>())?;
    Some((bytemuck::pod_read_unaligned(head), rest))
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ProcessRecord {
    pub time_ns: u64,
    pub change: u32,
    pub pid: u32,
    /// The parent of a fork; the status of an exit, as `wait` gives it.
    pub value: i32,
    unused: u32,
}

impl ProcessRecord {
    pub const FORKED: u32 = 0;
    pub const EXECUTED: u32 = 1;
    pub const EXITED: u32 = 2;

    /// With the process's arguments, as in `/proc/PID/cmdline`.
    pub fn parse(bytes: &[u8]) -> Option<(Self, &[u8])> {
        split(bytes)
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct CallRecord {
    pub time_ns: u64,
    pub tid: u32,
    pub pid: u32,
    /// The key of an entry's file, or 0; the result of a return; the key of a file, or 0 if it is
    /// that of the thread's present call.
    pub value: u64,
    pub edge: u16,
    pub number: u16,
    /// How many records the ring had lost before this one.
    pub losses: u32,
}

impl CallRecord {
    pub const ENTERED: u16 = 0;
    pub const RETURNED: u16 = 1;
    pub const FILE: u16 = 2;
    /// A bit of `number`.
    pub const IS_32_BIT: u16 = 1 << 15;
    /// The `number` at the return from a signal's handler.
    pub const FORGOTTEN: u16 = u16::MAX;

    /// With the path that the call was given, or what [`parse_file`](Self::parse_file) takes.
    #[inline]
    pub fn parse(bytes: &[u8]) -> Option<(Self, &[u8])> {
        split(bytes)
    }

    /// With the file's name, as in a [`WaitRecord`](crate::WaitRecord).
    pub fn parse_file(bytes: &[u8]) -> Option<(FileFacts, &[u8])> {
        split(bytes)
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct StretchRecord {
    pub start_ns: u64,
    pub end_ns: u64,
    pub tid: u32,
    pub pid: u32,
    /// Where it slept; 0 for a stretch of work and short sleeps.
    pub site: u64,
    /// The kernel's task state in that sleep.
    pub state: u64,
    pub name: [u8; 16],
}

impl StretchRecord {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        Some(split(bytes)?.0)
    }
}
