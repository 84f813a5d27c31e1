//! What one kernel record means, whatever format it came in.

use ringscope_model::store::BlobId;
use ringscope_model::{LabelId, LabelKind, Priority, StrId};
use ringscope_protocol::perf::TaskChange;
use ringscope_protocol::tracepoint::TaskState;

#[derive(Clone, Copy, Debug)]
pub(crate) struct KernelEvent {
    pub origin: Origin,
    pub action: Action,
    /// `None` for a record that is no event, such as a fork.
    pub label: Option<LabelId>,
    /// `None` also where the model keeps no events.
    pub details: Option<BlobId>,
}

/// The task that was on the CPU.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Origin {
    /// Process and thread id in the recorder's namespace, if the task has any there.
    pub local: Option<(u32, u32)>,
    /// The thread id in tracepoint fields. 0 is the idle task.
    pub kernel_tid: Option<u32>,
    pub in_interrupt: bool,
}

/// A task as a tracepoint's fields name it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Subject {
    pub kernel_tid: u32,
    pub priority: Option<Priority>,
    /// Not interned: it is needed only for a thread that has no name yet.
    pub name: [u8; 16],
}

impl Subject {
    pub fn new(kernel_tid: u32, priority: Option<i64>, name: &[u8]) -> Self {
        let mut padded = [0; 16];
        let len = name.len().min(padded.len());
        padded[..len].copy_from_slice(&name[..len]);
        Self { kernel_tid, priority: priority.map(|priority| priority as Priority), name: padded }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Action {
    Switch {
        prev: Subject,
        prev_state: TaskState,
        next: Subject,
    },
    /// In the waker's context, before the task is runnable.
    Waking(Subject),
    /// The task is runnable on `cpu`.
    Wakeup {
        task: Subject,
        cpu: Option<u32>,
        is_new: bool,
    },
    /// The task moves between the CPUs with these numbers.
    Migrate {
        task: Subject,
        from: u32,
        to: u32,
    },
    /// The sleep from which the task is being woken was a wait for I/O.
    IoWait(Subject),
    /// The block device with this `dev_t` completed a request.
    BlockDone(u32),
    /// Context-switch records, which need no privilege.
    Arrive,
    Depart {
        preempted: bool,
    },
    InterruptEnter(LabelId),
    InterruptExit(LabelKind),
    SyscallEnter(LabelId),
    SyscallExit,
    /// Any other event.
    Instant,
    Rename {
        pid: u32,
        tid: u32,
        name: StrId,
        exec: bool,
    },
    Fork(TaskChange),
    Exit(TaskChange),
}

impl Action {
    pub fn is_edge_of_span(&self) -> bool {
        matches!(
            self,
            Self::InterruptEnter(_)
                | Self::InterruptExit(_)
                | Self::SyscallEnter(_)
                | Self::SyscallExit
        )
    }
}
