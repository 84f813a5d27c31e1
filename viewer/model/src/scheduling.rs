//! How the rows of CPU and thread-state tracks keep what the scheduler did.

use serde::{Deserialize, Serialize};

use crate::store::{Class, Row};
use crate::time::TimeNs;
use crate::{CpuId, LabelId, ThreadId};

/// The kernel's priority: below 100 is real time, 120 is nice 0, and lower runs first.
pub type Priority = i16;

/// A thread on a CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CpuRun {
    pub thread: ThreadId,
    pub priority: Option<Priority>,
}

impl CpuRun {
    /// `None` where it is not known who ran.
    #[inline(always)]
    pub fn from_row(row: &Row) -> Option<Self> {
        let run =
            Self { thread: ThreadId(row.value as u32), priority: priority_from_code(row.aux) };
        (row.class == Class::Running).then_some(run)
    }

    #[inline(always)]
    pub fn row_at(self, start: TimeNs) -> Row {
        Row::instant(start, self.thread.0.into(), code_from_priority(self.priority))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ThreadState {
    /// `left` is `None` if the recording, a gap or the thread's life ends the row. A row without
    /// length stands for leaving a CPU after an arrival that was not seen.
    Running {
        cpu: CpuId,
        priority: Option<Priority>,
        left: Option<Left>,
    },
    /// Runnable, on the queue of `cpu`. It is a whole delay if it was seen to end by running.
    Waiting {
        cpu: Option<CpuId>,
        reason: WaitReason,
        is_whole: bool,
    },
    Sleeping,
    Uninterruptible,
    Unknown,
}

/// How a thread left its CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Left {
    Voluntarily,
    Preempted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WaitReason {
    Preempted,
    Woken(Option<Waker>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Waker {
    Thread(ThreadId),
    /// Not the thread that the interrupt happened to land on.
    Interrupt {
        label: LabelId,
        cpu: CpuId,
    },
}

/// Bits for the CPU in the code of an interrupt waker.
const WAKER_CPU_BITS: u32 = 20;

impl ThreadState {
    #[inline(always)]
    pub fn from_row(row: &Row) -> Self {
        let cpu = row.value.checked_sub(1).map(|cpu| CpuId(cpu as u32));
        let waiting = |reason| Self::Waiting { cpu, reason, is_whole: row.aux & 1 != 0 };
        match row.class {
            Class::Running => Self::Running {
                cpu: cpu.unwrap_or_default(),
                priority: priority_from_code(row.aux >> 2),
                left: [None, Some(Left::Voluntarily), Some(Left::Preempted), None]
                    [row.aux as usize & 3],
            },
            Class::Runnable => waiting(WaitReason::Woken(waker_from_code(row.aux >> 1))),
            Class::Preempted => waiting(WaitReason::Preempted),
            Class::Sleeping => Self::Sleeping,
            Class::Uninterruptible => Self::Uninterruptible,
            Class::Unknown | Class::Unclosed => Self::Unknown,
        }
    }

    #[inline(always)]
    pub fn row(self, start: TimeNs, end: TimeNs) -> Row {
        let (class, cpu, aux) = match self {
            Self::Running { cpu, priority, left } => {
                let left = left.map_or(0, |left| left as u64 + 1);
                (Class::Running, Some(cpu), code_from_priority(priority) << 2 | left)
            }
            Self::Waiting { cpu, reason: WaitReason::Preempted, is_whole } => {
                (Class::Preempted, cpu, is_whole.into())
            }
            Self::Waiting { cpu, reason: WaitReason::Woken(waker), is_whole } => {
                (Class::Runnable, cpu, code_from_waker(waker) << 1 | u64::from(is_whole))
            }
            Self::Sleeping => (Class::Sleeping, None, 0),
            Self::Uninterruptible => (Class::Uninterruptible, None, 0),
            Self::Unknown => (Class::Unknown, None, 0),
        };
        Row { start, end, value: cpu.map_or(0, |cpu| u64::from(cpu.0) + 1), aux, class }
    }
}

/// Deadline tasks have priority -1, and 0 is kept for "not known".
#[inline(always)]
fn code_from_priority(priority: Option<Priority>) -> u64 {
    priority.map_or(0, |priority| (i64::from(priority).max(-1) + 2) as u64)
}

#[inline(always)]
fn priority_from_code(code: u64) -> Option<Priority> {
    (code != 0).then(|| (code as i64 - 2) as Priority)
}

#[inline(always)]
fn code_from_waker(waker: Option<Waker>) -> u64 {
    match waker {
        None => 0,
        Some(Waker::Thread(thread)) => u64::from(thread.0) << 2 | 1,
        Some(Waker::Interrupt { label, cpu }) => {
            (u64::from(label.0) << WAKER_CPU_BITS | u64::from(cpu.0)) << 2 | 2
        }
    }
}

#[inline(always)]
fn waker_from_code(code: u64) -> Option<Waker> {
    let who = code >> 2;
    match code & 3 {
        1 => Some(Waker::Thread(ThreadId(who as u32))),
        2 => Some(Waker::Interrupt {
            label: LabelId((who >> WAKER_CPU_BITS) as u32),
            cpu: CpuId((who % (1 << WAKER_CPU_BITS)) as u32),
        }),
        _ => None,
    }
}
