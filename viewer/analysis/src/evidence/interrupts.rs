//! What an interrupt's name says about a sleep that it ends.

use ringscope_model::{LabelId, LabelKind, Model, ThreadId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Timer,
    /// It does nothing but complete block requests.
    Disk,
    /// Its purpose was not recorded, so it may well have been a timer.
    Unnamed,
    Other,
}

pub(crate) fn role(model: &Model, label: LabelId) -> Role {
    let name = model.label_name(label);
    let handler = name.split_once(" (irq ").map_or(name, |(handler, _)| handler);
    match (model.labels[label].kind, handler) {
        (LabelKind::SoftIrq, "TIMER" | "HRTIMER") => Role::Timer,
        (LabelKind::SoftIrq, "BLOCK") => Role::Disk,
        (LabelKind::SoftIrq, _) => Role::Other,
        (_, "an interrupt" | "ipi") => Role::Unnamed,
        _ if handler.ends_with("timer") || handler.starts_with("hpet") => Role::Timer,
        _ if handler.starts_with("nvme") || handler.starts_with("ahci") => Role::Disk,
        _ if handler.starts_with("virtio") && handler.contains("-req.") => Role::Disk,
        _ => Role::Other,
    }
}

/// The number under `/proc/irq` of a device's interrupt.
pub(crate) fn number(model: &Model, label: LabelId) -> Option<u32> {
    model.label_name(label).rsplit_once(" (irq ")?.1.strip_suffix(')')?.parse().ok()
}

/// The thread exists to do the work of interrupts, and competes like any other.
pub(crate) fn is_served_by(model: &Model, thread: ThreadId) -> bool {
    let name = model.thread_name(thread);
    ["ksoftirqd/", "irq/", "ktimers/", "rcuc/", "napi/"].iter().any(|it| name.starts_with(it))
}
