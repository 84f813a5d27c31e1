//! The tracepoints that have a program, and the schemas of their expanded records.
//!
//! The fields have the kernel's names. Their places are ours, and the same on every kernel.

use std::fmt::Write;

use ringscope_perf::{Schema, sys};
use ringscope_protocol::payload;

/// Above any id that the kernel gives a perf event.
const FIRST_EVENT_ID: u64 = 1 << 48;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fields {
    Switch,
    Wakeup,
    Migration,
    HandlerEntry,
    HandlerExit,
    SoftIrq,
    Vector,
}

/// In the order of `enum kind` in `programs/ring.h`.
const ALL: [(&str, Fields); 17] = [
    ("sched:sched_switch", Fields::Switch),
    ("sched:sched_waking", Fields::Wakeup),
    ("sched:sched_wakeup", Fields::Wakeup),
    ("sched:sched_wakeup_new", Fields::Wakeup),
    ("sched:sched_migrate_task", Fields::Migration),
    ("irq:irq_handler_entry", Fields::HandlerEntry),
    ("irq:irq_handler_exit", Fields::HandlerExit),
    ("irq:softirq_entry", Fields::SoftIrq),
    ("irq:softirq_exit", Fields::SoftIrq),
    ("irq_vectors:local_timer_entry", Fields::Vector),
    ("irq_vectors:local_timer_exit", Fields::Vector),
    ("irq_vectors:reschedule_entry", Fields::Vector),
    ("irq_vectors:reschedule_exit", Fields::Vector),
    ("irq_vectors:call_function_entry", Fields::Vector),
    ("irq_vectors:call_function_exit", Fields::Vector),
    ("irq_vectors:call_function_single_entry", Fields::Vector),
    ("irq_vectors:call_function_single_exit", Fields::Vector),
];

/// A field's declaration, and its size in bytes.
type Field = (&'static str, usize);

const COMMON: [Field; 4] = [
    ("unsigned short common_type", 2),
    ("unsigned char common_flags", 1),
    ("unsigned char common_preempt_count", 1),
    ("int common_pid", 4),
];

/// A tracepoint that has a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tracepoint(u8);

impl Tracepoint {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..ALL.len() as u8).map(Self)
    }

    pub(crate) fn of_kind(kind: u8) -> Option<Self> {
        (usize::from(kind) < ALL.len()).then_some(Self(kind))
    }

    pub(crate) fn kind(self) -> u8 {
        self.0
    }

    /// Such as `sched:sched_switch`.
    pub fn name(self) -> &'static str {
        ALL[usize::from(self.0)].0
    }

    /// Without its system.
    pub(crate) fn short_name(self) -> &'static str {
        self.name().split_once(':').map_or("", |(_, name)| name)
    }

    pub(crate) fn fields(self) -> Fields {
        ALL[usize::from(self.0)].1
    }

    pub(crate) fn event_id(self) -> u64 {
        FIRST_EVENT_ID + u64::from(self.0)
    }

    /// Describes its records as those of a perf event on all tasks.
    pub fn describe(self) -> payload::Schema {
        let mut schema = Schema::dummy(self.name());
        let attr = schema.attr_mut();
        (attr.type_, attr.config) = (sys::PERF_TYPE_TRACEPOINT, self.0.into());
        attr.sample_type |= u64::from(sys::PERF_SAMPLE_RAW);
        attr.set_exclude_kernel(0);
        attr.set_exclude_callchain_kernel(0);
        attr.set_exclude_hv(0);
        let mut described = schema.describe();
        (described.ids, described.all_tasks) = (vec![self.event_id()], true);
        described.format = Some(self.format());
        described
    }

    /// The text of a `format` file.
    fn format(self) -> String {
        let (fields, print) = self.fields().declare();
        let mut text = format!("name: {}\nID: {}\nformat:\n", self.short_name(), self.0);
        let mut offset = 0;
        for (declaration, size) in COMMON.iter().chain(fields) {
            let is_signed = !declaration.contains("unsigned") && !declaration.contains('[');
            let signed = u8::from(is_signed);
            let _ = writeln!(
                text,
                "\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{signed};"
            );
            offset += size;
        }
        text + "\nprint fmt: " + print + "\n"
    }
}

impl Fields {
    /// How many words of a record's body the program writes.
    pub fn body_words(self) -> usize {
        match self {
            Self::Switch | Self::HandlerEntry => 5,
            Self::Wakeup | Self::Migration => 4,
            Self::HandlerExit | Self::SoftIrq | Self::Vector => 1,
        }
    }

    /// The fields after the common ones, and how they are printed.
    fn declare(self) -> (&'static [Field], &'static str) {
        match self {
            Self::Switch => (
                &[
                    ("char prev_comm[16]", 16),
                    ("pid_t prev_pid", 4),
                    ("int prev_prio", 4),
                    ("int prev_state", 4),
                    ("char next_comm[16]", 16),
                    ("pid_t next_pid", 4),
                    ("int next_prio", 4),
                ],
                concat!(
                    r#""prev_comm=%s prev_pid=%d prev_prio=%d prev_state=%s%s ==> "#,
                    r#"next_comm=%s next_pid=%d next_prio=%d", "#,
                    r#"REC->prev_comm, REC->prev_pid, REC->prev_prio, "#,
                    r#"(REC->prev_state & 0xff) ? __print_flags(REC->prev_state & 0xff, "|", "#,
                    r#"{ 0x01, "S" }, { 0x02, "D" }, { 0x04, "T" }, { 0x08, "t" }, "#,
                    r#"{ 0x10, "X" }, { 0x20, "Z" }, { 0x40, "P" }, { 0x80, "I" }) : "R", "#,
                    r#"REC->prev_state & 0x100 ? "+" : "", "#,
                    r#"REC->next_comm, REC->next_pid, REC->next_prio"#,
                ),
            ),
            Self::Wakeup => (
                &[("char comm[16]", 16), ("pid_t pid", 4), ("int prio", 4), ("int target_cpu", 4)],
                concat!(
                    r#""comm=%s pid=%d prio=%d target_cpu=%03d", "#,
                    r#"REC->comm, REC->pid, REC->prio, REC->target_cpu"#,
                ),
            ),
            Self::Migration => (
                &[
                    ("char comm[16]", 16),
                    ("pid_t pid", 4),
                    ("int prio", 4),
                    ("int orig_cpu", 4),
                    ("int dest_cpu", 4),
                ],
                concat!(
                    r#""comm=%s pid=%d prio=%d orig_cpu=%d dest_cpu=%d", "#,
                    r#"REC->comm, REC->pid, REC->prio, REC->orig_cpu, REC->dest_cpu"#,
                ),
            ),
            Self::HandlerEntry => (
                &[("int irq", 4), ("char name[32]", 32)],
                r#""irq=%d name=%s", REC->irq, REC->name"#,
            ),
            Self::HandlerExit => (
                &[("int irq", 4), ("int ret", 4)],
                r#""irq=%d ret=%s", REC->irq, REC->ret ? "handled" : "unhandled""#,
            ),
            Self::SoftIrq => (
                &[("unsigned int vec", 4)],
                concat!(
                    r#""vec=%u [action=%s]", REC->vec, __print_symbolic(REC->vec, "#,
                    r#"{ 0, "HI" }, { 1, "TIMER" }, { 2, "NET_TX" }, { 3, "NET_RX" }, "#,
                    r#"{ 4, "BLOCK" }, { 5, "IRQ_POLL" }, { 6, "TASKLET" }, { 7, "SCHED" }, "#,
                    r#"{ 8, "HRTIMER" }, { 9, "RCU" })"#,
                ),
            ),
            Self::Vector => (&[("int vector", 4)], r#""vector=%d", REC->vector"#),
        }
    }
}
