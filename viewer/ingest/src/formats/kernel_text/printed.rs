//! The text that the kernel, trace-cmd and perf print for a tracepoint, to what it means.

use ringscope_model::Model;
use ringscope_protocol::tracepoint::TaskState;

use crate::kernel::{Action, Subject, names};

const INTERRUPT_VECTORS: [&str; 7] = [
    "local_timer",
    "reschedule",
    "call_function",
    "call_function_single",
    "irq_work",
    "x86_platform_ipi",
    "thermal_apic",
];

#[derive(Clone, Copy)]
pub(super) enum Meaning {
    Switch,
    Waking,
    Wakeup { is_new: bool },
    Migrate,
    IoWait,
    IrqEnter,
    SoftIrqEnter,
    SyscallEnter,
    Always(Action),
}

/// ftrace leaves out the system. This gives it for the events that mean something.
pub(super) fn system_of(name: &str) -> &'static str {
    let stem = name.strip_suffix("_entry").or(name.strip_suffix("_exit")).unwrap_or("");
    match stem {
        _ if name.starts_with("sched_") => "sched",
        _ if name == "sys_enter" || name == "sys_exit" => "raw_syscalls",
        _ if name.starts_with("sys_e") => "syscalls",
        "irq_handler" | "softirq" => "irq",
        "ipi" => "ipi",
        _ if INTERRUPT_VECTORS.contains(&stem) => "irq_vectors",
        _ => "",
    }
}

impl Meaning {
    pub fn new(system: &str, name: &str, model: &mut Model) -> Self {
        match (system, name) {
            ("sched", "sched_switch") => Self::Switch,
            ("sched", "sched_waking") => Self::Waking,
            ("sched", "sched_wakeup") => Self::Wakeup { is_new: false },
            ("sched", "sched_wakeup_new") => Self::Wakeup { is_new: true },
            ("sched", "sched_migrate_task") => Self::Migrate,
            ("sched", "sched_stat_iowait") => Self::IoWait,
            ("irq", "irq_handler_entry") => Self::IrqEnter,
            ("irq", "softirq_entry") => Self::SoftIrqEnter,
            ("raw_syscalls", "sys_enter") => Self::SyscallEnter,
            _ => Self::Always(
                names::action_from_name(system, name, model).unwrap_or(Action::Instant),
            ),
        }
    }

    /// `None` if `body` is not what such an event prints. `arch` names the system calls.
    pub fn action(self, body: &str, arch: &str, model: &mut Model) -> Option<Action> {
        Some(match self {
            Self::Switch => switch(body)?,
            Self::Waking => Action::Waking(woken(body)?),
            Self::Wakeup { is_new } => {
                let cpu = word_after(body, "target_cpu=").or_else(|| word_after(body, "CPU:"));
                Action::Wakeup {
                    task: woken(body)?,
                    cpu: cpu.and_then(|it| it.parse().ok()),
                    is_new,
                }
            }
            Self::Migrate => Action::Migrate {
                task: woken(body)?,
                from: word_after(body, "orig_cpu=")?.parse().ok()?,
                to: word_after(body, "dest_cpu=")?.parse().ok()?,
            },
            Self::IoWait => Action::IoWait(woken(body)?),
            Self::IrqEnter => {
                let number = word_after(body, "irq=")?.parse().ok()?;
                Action::InterruptEnter(names::irq_label(number, body.split_once("name=")?.1, model))
            }
            Self::SoftIrqEnter => {
                let number = word_after(body, "vec=")?.parse().ok()?;
                Action::InterruptEnter(names::softirq_label(number, None, model))
            }
            Self::SyscallEnter => {
                let number = word_after(body, "NR ")?.parse().ok()?;
                Action::SyscallEnter(names::syscall_label(number, arch, model))
            }
            Self::Always(action) => action,
        })
    }
}

/// `prev_comm=a prev_pid=1 prev_prio=120 prev_state=S ==> next_comm=b next_pid=2 next_prio=120`,
/// or `a:1 [120] S ==> b:2 [120]`.
fn switch(body: &str) -> Option<Action> {
    let (before, after) = body.split_once(" ==> ")?;
    let (prev, state) = before.rsplit_once(' ')?;
    let state = state.strip_prefix("prev_state=").unwrap_or(state);
    let prev_state = match state.parse::<u32>() {
        Ok(bits) => {
            let set = b"SDTtXZPI".iter().enumerate().filter(|(bit, _)| bits >> bit & 1 != 0);
            TaskState::from_letters(set.map(|(_, &letter)| letter))
        }
        // trace-cmd's table predates the idle state, and prints its bit as `W`.
        Err(_) if state == "W" => TaskState::Sleeping,
        Err(_) => TaskState::from_letters(state.bytes()),
    };
    Some(Action::Switch {
        prev: subject(prev, ["prev_comm=", " prev_pid=", " prev_prio="])?,
        prev_state,
        next: subject(after, ["next_comm=", " next_pid=", " next_prio="])?,
    })
}

fn woken(body: &str) -> Option<Subject> {
    subject(body, ["comm=", " pid=", " prio="])
}

/// With these keys for its name, id and priority, or as `name:id [priority]`.
fn subject(text: &str, [name_key, id_key, priority_key]: [&str; 3]) -> Option<Subject> {
    let (name, id, priority) = match text.strip_prefix(name_key) {
        Some(rest) => {
            let (name, rest) = rest.rsplit_once(id_key)?;
            (name, rest.split(' ').next()?, word_after(rest, priority_key))
        }
        None => {
            let (task, rest) = text.rsplit_once(" [")?;
            let (name, id) = task.rsplit_once(':')?;
            (name, id, rest.split(']').next())
        }
    };
    Some(Subject::new(id.parse().ok()?, priority.and_then(|it| it.parse().ok()), name.as_bytes()))
}

fn word_after<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.split_once(key)?.1.split(' ').next()
}
