//! What runs in the guest.

mod bpf;
mod hotplug;
mod kernel_functions;
mod kprobes;
mod numa;
mod paranoid;
mod schedstats;
mod stalls;
mod target;
mod waits;

use super::case::Case;

pub const ALL: &[(&str, Case)] = &[
    ("bpf", bpf::CASE),
    ("hotplug", hotplug::CASE),
    ("functions-of-a-command", kernel_functions::COMMAND),
    ("functions-of-all-tasks", kernel_functions::ALL_TASKS),
    ("functions-unhooked", kernel_functions::CLEAN_UP),
    ("kprobes", kprobes::CASE),
    ("numa", numa::CASE),
    ("paranoid", paranoid::CASE),
    ("schedstats", schedstats::CASE),
    ("stall-dirty-pages", stalls::DIRTY_PAGES),
    ("stall-memory", stalls::MEMORY),
    ("stall-quota", stalls::QUOTA),
    ("target", target::CASE),
    ("waits", waits::CASE),
];
