//! What one kernel record means, whatever format it came in.

use ringscope_model::store::BlobId;
use ringscope_model::{LabelId, LabelKind, Priority, StrId};
use ringscope_protocol::perf::{SampleId, TaskChange, text_until_nul};
use ringscope_protocol::tracepoint::TaskState;

#[derive(Clone, Copy, Debug)]
pub(crate) struct KernelEvent {
    pub origin: EventOrigin,
    pub action: Action,
    /// `None` for a record that is no event, such as a fork.
    pub label: Option<LabelId>,
    /// `None` also where the model keeps no events, and the action has all that matters.
    pub details: Option<BlobId>,
}

/// The task that was on the CPU.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct EventOrigin {
    /// Process and thread id in the recorder's namespace, if the task has any there.
    pub local: Option<(u32, u32)>,
    /// The thread id in tracepoint fields. 0 is the idle task.
    pub kernel_tid: Option<u32>,
    pub context: IrqContext,
}

impl EventOrigin {
    /// The idle task, a task of another pid namespace and one that is all but gone have no ids.
    #[inline]
    pub fn from_ids(ids: &SampleId) -> Self {
        let is_real = |id: &u32| *id != 0 && *id != u32::MAX;
        Self { local: ids.pid.filter(is_real).zip(ids.tid.filter(is_real)), ..Self::default() }
    }
}

/// The innermost kind of code that a CPU is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum IrqContext {
    /// The format does not say.
    #[default]
    Unknown,
    Task,
    SoftIrq,
    HardIrq,
}

impl IrqContext {
    /// From a tracepoint's `common_flags`. An NMI sets the bit of a hard interrupt too.
    pub fn from_flags(flags: i64) -> Self {
        match flags & 0x18 {
            0 => Self::Task,
            0x10 => Self::SoftIrq,
            _ => Self::HardIrq,
        }
    }
}

/// A task as a tracepoint's fields name it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EventSubject {
    pub kernel_tid: u32,
    pub priority: Option<Priority>,
    /// Not interned: it is needed only for a thread that has no name yet.
    padded_name: [u8; 16],
}

impl EventSubject {
    #[inline]
    pub fn new(kernel_tid: u32, priority: Option<i64>, name: &[u8]) -> Self {
        let mut padded_name = [0; 16];
        let len = name.len().min(padded_name.len());
        padded_name[..len].copy_from_slice(&name[..len]);
        Self { kernel_tid, priority: priority.map(|priority| priority as Priority), padded_name }
    }

    pub fn name(&self) -> &[u8] {
        text_until_nul(&self.padded_name)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Action {
    Switch {
        prev: EventSubject,
        prev_state: TaskState,
        next: EventSubject,
    },
    /// In the waker's context, before the task is runnable.
    Waking {
        task: EventSubject,
        /// Where the task last ran.
        last_cpu: Option<u32>,
    },
    /// The task is runnable on `cpu`.
    Wakeup {
        task: EventSubject,
        cpu: Option<u32>,
        is_new: bool,
    },
    /// The task moves between the CPUs with these numbers.
    Migrate {
        task: EventSubject,
        from: u32,
        to: u32,
    },
    /// The sleep from which the task is being woken was a wait for I/O.
    IoWait(EventSubject),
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
    /// What a program wrote to `trace_marker`, with the process id that it gave.
    Marker(Marker, Option<u32>),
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

#[derive(Clone, Copy, Debug)]
pub(crate) enum Marker {
    Begin(LabelId),
    /// With the name of its span, if it gives one.
    End(Option<StrId>),
    Counter(StrId, f64),
    /// With a name and a cookie, which its end repeats.
    AsyncBegin((StrId, i64), LabelId),
    AsyncEnd((StrId, i64)),
    Instant(LabelId),
}

impl Action {
    #[inline]
    pub fn is_edge_of_span(&self) -> bool {
        matches!(
            self,
            Self::InterruptEnter(_)
                | Self::InterruptExit(_)
                | Self::SyscallEnter(_)
                | Self::SyscallExit
        )
    }

    /// The task is about to run, or has been made runnable.
    pub fn scheduled_task(&self) -> Option<&EventSubject> {
        match self {
            Self::Switch { next: task, .. } | Self::Wakeup { task, .. } => Some(task),
            _ => None,
        }
    }

    /// The process of the thread that began a span, as its marker says.
    pub fn stated_pid(&self) -> Option<u32> {
        if let Self::Marker(Marker::Begin(_), pid) = *self { pid } else { None }
    }
}
