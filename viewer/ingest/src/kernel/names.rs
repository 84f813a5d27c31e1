//! What interrupts and system calls are called, and which tracepoints pair up around them.

use ringscope_model::{LabelId, LabelKind, Model};

use super::Action;

pub(crate) fn irq_label(number: i64, handler: &str, model: &mut Model) -> LabelId {
    model.label(LabelKind::HardIrq, "irq", &format!("{handler} (irq {number})"))
}

pub(crate) fn softirq_label(number: i64, name: Option<String>, model: &mut Model) -> LabelId {
    // Kernels that print the names through an enum leave no numbers in the format.
    const NAMES: [&str; 10] = [
        "HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL", "TASKLET", "SCHED", "HRTIMER",
        "RCU",
    ];
    let usual = || Some((*NAMES.get(usize::try_from(number).ok()?)?).to_owned());
    let name = name.or_else(usual).unwrap_or_else(|| format!("softirq {number}"));
    model.label(LabelKind::SoftIrq, "softirq", &name)
}

pub(crate) fn syscall_label(number: i64, arch: &str, model: &mut Model) -> LabelId {
    let name_from_number = match arch {
        "x86_64" => syscall_numbers::x86_64::sys_call_name,
        "aarch64" | "arm64" => syscall_numbers::aarch64::sys_call_name,
        "riscv64" => syscall_numbers::riscv64::sys_call_name,
        "i386" | "i586" | "i686" => syscall_numbers::x86::sys_call_name,
        _ if arch.starts_with("arm") => syscall_numbers::arm::sys_call_name,
        _ => |_| None,
    };
    let name = u16::try_from(number).ok().and_then(|number| name_from_number(number.into()));
    model.label(
        LabelKind::Syscall,
        "syscall",
        &name.map_or_else(|| format!("syscall {number}"), str::to_owned),
    )
}

/// The action of a tracepoint whose name says all that matters.
pub(crate) fn action_from_name(system: &str, name: &str, model: &mut Model) -> Option<Action> {
    let mut interrupt = |name| Action::InterruptEnter(model.label(LabelKind::HardIrq, "irq", name));
    Some(match (system, name) {
        ("irq", "irq_handler_exit") | ("ipi", "ipi_exit") => {
            Action::InterruptExit(LabelKind::HardIrq)
        }
        ("irq", "softirq_exit") => Action::InterruptExit(LabelKind::SoftIrq),
        ("ipi", "ipi_entry") => interrupt("ipi"),
        ("irq_vectors", _) if name.ends_with("_exit") => Action::InterruptExit(LabelKind::HardIrq),
        ("irq_vectors", _) => interrupt(name.strip_suffix("_entry")?),
        ("raw_syscalls", "sys_exit") => Action::SyscallExit,
        ("syscalls", _) if name.starts_with("sys_exit_") => Action::SyscallExit,
        ("syscalls", _) => Action::SyscallEnter(model.label(
            LabelKind::Syscall,
            "syscall",
            name.strip_prefix("sys_enter_")?,
        )),
        _ => return None,
    })
}

/// The other half of a tracepoint that opens or closes a span. Without it, it is an instant.
pub(crate) fn partner(event: &str) -> Option<String> {
    let pairs = [("sys_enter", "sys_exit"), ("_entry", "_exit")];
    let swaps = pairs.into_iter().flat_map(|(enter, exit)| [(enter, exit), (exit, enter)]);
    swaps
        .into_iter()
        .find(|(from, _)| event.contains(from))
        .map(|(from, to)| event.replacen(from, to, 1))
}
