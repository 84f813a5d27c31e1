//! The structs of the mapped arrays, most from `programs/ring.h`.

use std::sync::atomic::{AtomicU32, AtomicU64};

use bytemuck::{Pod, Zeroable};

/// The length of each record in a ring.
pub const RECORD_BYTES: usize = size_of::<Record>();
/// The kind of a record that gives the number of events that its ring has lost so far.
pub const KIND_LOST: u8 = 17;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Record {
    pub time_ns: u64,
    pub kind: u8,
    /// The interrupt bits of a tracepoint's `common_flags`.
    pub context: u8,
    pub preempts: u8,
    pub lap: u8,
    pub kernel_tid: u32,
    pub tid: u32,
    pub pid: u32,
    /// A [`Switch`], or the fields of a task or an interrupt in the order of their format.
    pub body: [[u8; 8]; 5],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Switch {
    pub next_tid: u32,
    pub prev_state: u16,
    pub prev_priority: u8,
    pub next_priority: u8,
    pub prev_name: [u8; 16],
    pub next_name: [u8; 16],
}

/// A record where the kernel writes it.
#[repr(C)]
pub struct Slot(pub [AtomicU64; RECORD_BYTES / 8]);

#[repr(C)]
pub struct Word(pub AtomicU64);

#[repr(C)]
pub struct Cpu {
    pub enabled: AtomicU32,
    pub first_slot: AtomicU32,
    pub head: AtomicU64,
    pub tail: AtomicU64,
    _programs_own: [AtomicU64; 5],
    pub timed_ns: AtomicU64,
    pub timed_runs: AtomicU64,
    pub silent_runs: AtomicU64,
    pub system_calls: AtomicU64,
    _loopback: AtomicU64,
    pub lost_by_kind: [AtomicU64; 19],
}

/// `struct watched_thread` of `programs/stretches.h`.
#[repr(C)]
pub struct WatchedThread {
    pub ids: AtomicU64,
    pub asleep_since_ns: AtomicU64,
    pub site: AtomicU64,
    pub idle_site: AtomicU64,
    _idle_lead_ns: AtomicU64,
    pub stretch_since_ns: AtomicU64,
}

const _: () = assert!(size_of::<Record>() == 64 && size_of::<Cpu>() == 256);
