//! The one table of what tracepoints mean, whether they come as bytes or as text.
//!
//! It lists those that make states and spans. Any other becomes an instant that keeps its fields,
//! which an analysis finds with [`Model::tracepoint_hits`].

use ringscope_model::{LabelId, LabelKind, Model};
use ringscope_protocol::tracepoint::{Field, TracepointFormat};
use rustc_hash::FxHashMap;

use super::event::{Action, EventSubject};
use super::fields::{self, Fields, Value};
use super::labels::Labeler;
use super::markers;

struct Tracepoint {
    system: &'static str,
    /// A `*` at either end stands for any text.
    names: &'static [&'static str],
    fields: &'static [&'static str],
    /// How it is printed, where that is not as `field=value`.
    layouts: &'static [&'static str],
    /// `None` if a field that it needs is not there.
    read: fn(&Fields<'_>, &mut Labeler<'_>) -> Option<Action>,
}

const INSTANT: Tracepoint = Tracepoint {
    system: "",
    names: &[],
    fields: &[],
    layouts: &[],
    read: |_, _| Some(Action::Instant),
};

const WAKEUP: Tracepoint = Tracepoint {
    system: "sched",
    fields: &["comm", "pid", "prio", "target_cpu"],
    layouts: &["{comm*}:{pid} [{prio}]{_*}CPU:{target_cpu}", "{comm*}:{pid} [{prio}]"],
    ..INSTANT
};

const HARD_IRQ_EXIT: Tracepoint =
    Tracepoint { read: |_, _| Some(Action::InterruptExit(LabelKind::HardIrq)), ..INSTANT };

const SYSCALL_EXIT: Tracepoint = Tracepoint { read: |_, _| Some(Action::SyscallExit), ..INSTANT };

const TABLE: &[Tracepoint] = &[
    Tracepoint {
        system: "sched",
        names: &["sched_switch"],
        fields: &[
            "prev_comm",
            "prev_pid",
            "prev_prio",
            "prev_state",
            "next_comm",
            "next_pid",
            "next_prio",
        ],
        layouts: &[
            "{prev_comm*}:{prev_pid} [{prev_prio}] {prev_state*} ==> {next_comm*}:{next_pid} [{next_prio}]",
        ],
        read: |&[prev_comm, prev_pid, prev_prio, prev_state, next_comm, next_pid, next_prio], _| {
            Some(Action::Switch {
                prev: task(prev_comm, prev_pid, prev_prio)?,
                prev_state: prev_state.task_state()?,
                next: task(next_comm, next_pid, next_prio)?,
            })
        },
    },
    Tracepoint {
        names: &["sched_waking"],
        read: |&[comm, pid, prio, cpu, ..], _| {
            Some(Action::Waking { task: task(comm, pid, prio)?, last_cpu: cpu.id() })
        },
        ..WAKEUP
    },
    Tracepoint {
        names: &["sched_wakeup"],
        read: |&[comm, pid, prio, cpu, ..], _| {
            Some(Action::Wakeup { task: task(comm, pid, prio)?, cpu: cpu.id(), is_new: false })
        },
        ..WAKEUP
    },
    Tracepoint {
        names: &["sched_wakeup_new"],
        read: |&[comm, pid, prio, cpu, ..], _| {
            Some(Action::Wakeup { task: task(comm, pid, prio)?, cpu: cpu.id(), is_new: true })
        },
        ..WAKEUP
    },
    Tracepoint {
        system: "sched",
        names: &["sched_migrate_task"],
        fields: &["comm", "pid", "prio", "orig_cpu", "dest_cpu"],
        layouts: &[],
        read: |&[comm, pid, prio, from, to, ..], _| {
            Some(Action::Migrate { task: task(comm, pid, prio)?, from: from.id()?, to: to.id()? })
        },
    },
    Tracepoint {
        system: "sched",
        names: &["sched_stat_iowait"],
        fields: &["comm", "pid"],
        layouts: &[],
        read: |&[comm, pid, ..], _| Some(Action::IoWait(task(comm, pid, Value::Missing)?)),
    },
    Tracepoint {
        system: "block",
        names: &["block_rq_complete"],
        fields: &["dev"],
        layouts: &["{dev*}"],
        read: |&[dev, ..], _| Some(Action::BlockDone(dev.device()?)),
    },
    Tracepoint {
        system: "irq",
        names: &["irq_handler_entry"],
        fields: &["irq", "name"],
        layouts: &[],
        read: |&[irq, name, ..], labels| {
            Some(Action::InterruptEnter(labels.irq(irq.number()?, name.text()?)))
        },
    },
    Tracepoint { system: "irq", names: &["irq_handler_exit"], ..HARD_IRQ_EXIT },
    Tracepoint {
        system: "irq",
        names: &["softirq_entry"],
        fields: &["vec"],
        layouts: &[],
        read: |&[vec, ..], labels| {
            Some(Action::InterruptEnter(labels.softirq(vec.number()?, || vec.symbol())))
        },
    },
    Tracepoint {
        system: "irq",
        names: &["softirq_exit"],
        read: |_, _| Some(Action::InterruptExit(LabelKind::SoftIrq)),
        ..INSTANT
    },
    Tracepoint {
        system: "ipi",
        names: &["ipi_entry"],
        fields: &["reason"],
        layouts: &["({reason*})"],
        read: |&[reason, ..], labels| Some(Action::InterruptEnter(labels.ipi(reason.text()))),
    },
    Tracepoint { system: "ipi", names: &["ipi_exit"], ..HARD_IRQ_EXIT },
    Tracepoint {
        system: "irq_vectors",
        names: &["*_entry"],
        read: |_, labels| Some(Action::InterruptEnter(labels.vector())),
        ..INSTANT
    },
    Tracepoint { system: "irq_vectors", names: &["*_exit"], ..HARD_IRQ_EXIT },
    Tracepoint {
        system: "raw_syscalls",
        names: &["sys_enter"],
        fields: &["id"],
        layouts: &["NR {id}"],
        read: |&[id, ..], labels| Some(Action::SyscallEnter(labels.numbered_syscall(id.number()?))),
    },
    Tracepoint { system: "raw_syscalls", names: &["sys_exit"], ..SYSCALL_EXIT },
    Tracepoint {
        system: "syscalls",
        names: &["sys_enter_*"],
        read: |_, labels| Some(Action::SyscallEnter(labels.named_syscall())),
        ..INSTANT
    },
    Tracepoint { system: "syscalls", names: &["sys_exit_*"], ..SYSCALL_EXIT },
    Tracepoint {
        system: "ftrace",
        names: &["print", "bprint", "bputs", "tracing_mark_write"],
        fields: &["buf"],
        layouts: &["tracing_mark_write:{buf*}", "ip={_*} buf={buf*}", "{buf*}"],
        read: |&[buf, ..], labels| {
            Some(markers::parse(labels.model, String::from_utf8_lossy(buf.text()?).trim()))
        },
    },
    // These are too frequent to keep their fields for an analysis.
    Tracepoint { system: "sched", names: &["sched_stat_runtime"], ..INSTANT },
    Tracepoint { system: "ftrace", names: &["function"], ..INSTANT },
];

/// The tracepoints of the system `irq_vectors`, less their `_entry` and `_exit`.
const X86_VECTORS: [&str; 11] = [
    "local_timer",
    "reschedule",
    "call_function",
    "call_function_single",
    "irq_work",
    "x86_platform_ipi",
    "thermal_apic",
    "threshold_apic",
    "spurious_apic",
    "error_apic",
    "deferred_error_apic",
];

#[inline]
fn task(comm: Value<'_>, pid: Value<'_>, prio: Value<'_>) -> Option<EventSubject> {
    Some(EventSubject::new(pid.id()?, prio.number(), comm.text()?))
}

impl Tracepoint {
    fn is_called(&self, name: &str) -> bool {
        self.names.iter().any(|pattern| match pattern.split_once('*') {
            Some((start, end)) => name.starts_with(start) && name.ends_with(end),
            None => name == *pattern,
        })
    }
}

/// ftrace leaves out the system. This gives it for the tracepoints of the table.
pub(crate) fn system_of(name: &str) -> &'static str {
    let is_vector = name.rsplit_once('_').is_some_and(|(stem, _)| X86_VECTORS.contains(&stem));
    let mut rows = TABLE.iter().filter(|row| is_vector == (row.system == "irq_vectors"));
    rows.find(|row| row.is_called(name)).map_or("", |row| row.system)
}

/// Reads the records of one tracepoint of the table.
pub(crate) struct TracepointDecoder {
    row: &'static Tracepoint,
    name: String,
    arch: String,
    /// Where the fields of `row` lie in the bytes.
    places: Vec<Option<Field>>,
    labels: FxHashMap<i64, LabelId>,
}

impl TracepointDecoder {
    /// `None` for one that is not in the table. `arch`, as from `uname -m`, names system calls.
    pub fn new(system: &str, name: &str, arch: &str) -> Option<Self> {
        Some(Self {
            row: TABLE.iter().find(|row| row.system == system && row.is_called(name))?,
            name: name.to_owned(),
            arch: arch.to_owned(),
            places: Vec::new(),
            labels: FxHashMap::default(),
        })
    }

    pub(super) fn with_format(self, format: &TracepointFormat) -> Self {
        let places = self.row.fields.iter().map(|name| format.field(name).ok().cloned());
        Self { places: places.collect(), ..self }
    }

    /// `None` if `raw` is shorter than the format says.
    #[inline]
    pub(super) fn read_bytes(&mut self, model: &mut Model, raw: &[u8]) -> Option<Action> {
        let Self { row, name, arch, places, labels } = self;
        let labeler = &mut Labeler { model, tracepoint: name, arch, known: labels };
        let action = (row.read)(&fields::from_bytes(places, raw), labeler);
        action.or_else(|| places.contains(&None).then_some(Action::Instant))
    }

    /// `None` if `text` is not what the kernel, trace-cmd or perf prints for it.
    pub fn read_text(&mut self, model: &mut Model, text: &str) -> Option<Action> {
        let Self { row, name, arch, labels, .. } = self;
        let labeler = &mut Labeler { model, tracepoint: name, arch, known: labels };
        (row.read)(&fields::from_text(row.fields, row.layouts, text), labeler)
    }
}
