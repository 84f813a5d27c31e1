//! What interrupts and system calls are called.

use ringscope_model::{LabelId, LabelKind, Model};
use rustc_hash::FxHashMap;

/// Names what the records of one tracepoint are about.
pub(super) struct Labeler<'a> {
    pub model: &'a mut Model,
    /// Without its system.
    pub tracepoint: &'a str,
    /// As `uname -m` prints it.
    pub arch: &'a str,
    /// What was named before, by its number.
    pub known: &'a mut FxHashMap<i64, LabelId>,
}

impl Labeler<'_> {
    /// Several handlers may share one number.
    pub fn irq(&mut self, number: i64, handler: &[u8]) -> LabelId {
        let name = format!("{} (irq {number})", String::from_utf8_lossy(handler));
        self.model.label(LabelKind::HardIrq, "irq", &name)
    }

    /// An interrupt between CPUs on Arm, whose `reason` is such as `Rescheduling interrupts`.
    pub fn ipi(&mut self, reason: Option<&[u8]>) -> LabelId {
        let reason = String::from_utf8_lossy(reason.unwrap_or_default()).to_lowercase();
        let name = match reason.strip_suffix(" interrupts") {
            Some("timer broadcast") => "broadcast_timer".to_owned(),
            Some(purpose) => purpose.replace(' ', "_"),
            None => "ipi".to_owned(),
        };
        self.model.label(LabelKind::HardIrq, "irq", &name)
    }

    /// One of the interrupts of x86 that have a tracepoint each.
    pub fn vector(&mut self) -> LabelId {
        let add = || {
            let name = self.tracepoint.trim_end_matches("_entry");
            self.model.label(LabelKind::HardIrq, "irq", name)
        };
        *self.known.entry(0).or_insert_with(add)
    }

    pub fn softirq(&mut self, number: i64, name: impl FnOnce() -> Option<String>) -> LabelId {
        // Kernels that print the names through an enum leave no numbers in the format.
        const NAMES: [&str; 10] = [
            "HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL", "TASKLET", "SCHED", "HRTIMER",
            "RCU",
        ];
        *self.known.entry(number).or_insert_with(|| {
            let usual = || Some((*NAMES.get(usize::try_from(number).ok()?)?).to_owned());
            let name = name().or_else(usual).unwrap_or_else(|| format!("softirq {number}"));
            self.model.label(LabelKind::SoftIrq, "softirq", &name)
        })
    }

    pub fn numbered_syscall(&mut self, number: i64) -> LabelId {
        *self.known.entry(number).or_insert_with(|| {
            let name = syscall_name(self.arch, number);
            let name = name.map_or_else(|| format!("syscall {number}"), str::to_owned);
            self.model.label(LabelKind::Syscall, "syscall", &name)
        })
    }

    /// A system call that has a tracepoint of its own.
    pub fn named_syscall(&mut self) -> LabelId {
        let add = || {
            let name = self.tracepoint.trim_start_matches("sys_enter_");
            self.model.label(LabelKind::Syscall, "syscall", name)
        };
        *self.known.entry(0).or_insert_with(add)
    }
}

fn syscall_name(arch: &str, number: i64) -> Option<&'static str> {
    let name_from_number = match arch {
        "x86_64" => syscall_numbers::x86_64::sys_call_name,
        "aarch64" | "arm64" => syscall_numbers::aarch64::sys_call_name,
        "riscv64" => syscall_numbers::riscv64::sys_call_name,
        "i386" | "i586" | "i686" => syscall_numbers::x86::sys_call_name,
        _ if arch.starts_with("arm") => syscall_numbers::arm::sys_call_name,
        _ => return None,
    };
    name_from_number(u16::try_from(number).ok()?.into())
}
